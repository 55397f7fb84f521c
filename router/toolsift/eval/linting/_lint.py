"""Find what makes tools hard to tell apart or to call, with no labelled cases."""

from collections import Counter
from dataclasses import replace

from toolsift._errors import RequestError
from toolsift.catalog import Catalog, Rules
from toolsift.eval._lookalikes import Lookalikes, permitted_names
from toolsift.eval.linting._finding import Finding
from toolsift.eval.linting._lookalikes import lookalike_findings
from toolsift.eval.linting._tools import tool_findings
from toolsift.ranking import Router

# Each repeat of a kind ranks this much lower, so that no one kind fills the top.
_REPEAT_DISCOUNT = 0.93


def lint(router: Router, *, allow: Rules = None, deny: Rules = None) -> list[Finding]:
    """The findings, weightiest first.

    Args:
        allow: With `deny`, as in `Router.select`. A tool that they leave out competes with no
            other, so it is in no finding.
    """
    if allow is not None or deny is not None:
        router = _only(router, permitted_names(router.catalog, allow, deny))
    findings = [*lookalike_findings(Lookalikes(router)), *tool_findings(router.catalog)]
    repeats = Counter[str]()
    ranks = {}
    for finding in sorted(findings, key=lambda each: (-each.weight, each.tools)):
        ranks[finding] = finding.weight * _REPEAT_DISCOUNT ** repeats[finding.kind]
        repeats[finding.kind] += 1
    return sorted(ranks, key=lambda finding: -ranks[finding])


def _only(router: Router, names: list[str]) -> Router:
    if not names:
        raise RequestError("No tool passes the allow and deny rules, so none can be checked.")
    # A prerequisite may be among those left out.
    tools = [replace(router.catalog[name], requires=()) for name in names]
    narrowed = router.frozen()
    narrowed.reload(Catalog(tools))
    return narrowed
