"""Find what makes tools hard to tell apart or to call, with no labelled cases."""

from collections import Counter

from toolsift.eval._lookalikes import Lookalikes
from toolsift.eval.linting._finding import Finding
from toolsift.eval.linting._lookalikes import lookalike_findings
from toolsift.eval.linting._tools import tool_findings
from toolsift.ranking import Router

_REPEAT = 0.93


def lint(router: Router) -> list[Finding]:
    """The findings, weightiest first. Each repeat of a kind ranks lower, so that no one kind fills the top."""
    findings = [*lookalike_findings(Lookalikes(router)), *tool_findings(router.catalog)]
    repeats = Counter[str]()
    ranks = {}
    for finding in sorted(findings, key=lambda each: (-each.weight, each.tools)):
        ranks[finding] = finding.weight * _REPEAT ** repeats[finding.kind]
        repeats[finding.kind] += 1
    return sorted(ranks, key=lambda finding: -ranks[finding])
