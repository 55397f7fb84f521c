"""toolsift lint"""

import textwrap
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from toolsift._display import counted, some
from toolsift.cli import _options as shared
from toolsift.cli._load import load_catalog, load_router
from toolsift.cli._output import line_width, say, say_json

if TYPE_CHECKING:
    from toolsift.eval import Finding


class Severity(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Kind(StrEnum):
    NEAR_DUPLICATE = "near-duplicate"
    NO_BOUNDARY = "no-boundary"
    NO_DESCRIPTION = "no-description"
    VAGUE_DESCRIPTION = "vague-description"
    DEPRECATED = "deprecated"
    UNDESCRIBED_PARAMETER = "undescribed-parameter"
    SHOULD_BE_ENUM = "should-be-enum"
    OVERSIZED_SCHEMA = "oversized-schema"
    PROVIDER_REFUSAL = "provider-refusal"


Kinds = Annotated[
    list[Kind] | None, Option("--kind", metavar="KIND", help="Only this kind. Repeatable.")
]
FailOn = Annotated[Severity | None, Option(help="Exit with 1 on a finding this severe or worse.")]
Save = Annotated[Path | None, Option(metavar="FILE", help="Save the findings, for --baseline.")]
Baseline = Annotated[
    Path | None,
    Option(metavar="FILE", help="Show only findings that this file lacks, and exit with 1 on any."),
]


def command(
    sources: shared.Sources,
    kinds: Kinds = None,
    allow: shared.Allow = None,
    deny: shared.Deny = None,
    fail_on: FailOn = None,
    save: Save = None,
    baseline: Baseline = None,
    top: shared.Top = 8,
    as_json: shared.Json = False,
    encoder: shared.EncoderName = None,
    report: shared.Report = False,
) -> None:
    """Find look-alikes, weak descriptions and schema problems, with no labelled cases."""
    from toolsift.eval import check_outputs, lint, new_findings, permitted_names, save_findings

    check_outputs([save], [*sources, baseline])
    catalog = load_catalog(sources, report=report)
    tools = len(permitted_names(catalog, allow or None, deny or None))
    router = load_router(catalog, encoder=encoder, no_examples=True)
    findings = lint(router, allow=allow or None, deny=deny or None)
    if kinds:
        findings = [finding for finding in findings if finding.kind in kinds]
    if save:
        save_findings(save, findings)
    if baseline:
        findings = new_findings(findings, baseline)
        fail_on = fail_on or Severity.LOW

    if as_json:
        say_json({"tools": tools, "findings": [finding.to_dict() for finding in findings]})
    else:
        _print(findings, top, "new finding" if baseline else "finding", tools)
    if fail_on and any(finding.is_at_least(fail_on) for finding in findings):
        raise Exit(1)


def _print(findings: "Sequence[Finding]", top: int, noun: str, tools: int) -> None:
    for rank, finding in enumerate(findings[: top or None], 1):
        names = some(finding.tools, _names_shown(finding.tools, top))
        _say_wrapped(f"{rank}. {finding.kind} ({finding.severity}): {names}")
        _say_wrapped(f"   {finding.problem}")
        _say_wrapped(f"   Fix: {finding.fix}")
        say()
    total = f"{counted(len(findings), noun)} in {counted(tools, 'tool')}"
    by_kind = Counter(finding.kind for finding in findings).most_common()
    if by_kind:
        total += ": " + ", ".join(f"{count:,} {kind}" for kind, count in by_kind)
    total += "."
    if 0 < top < len(findings):
        total += " --top 0 shows them all."
    _say_wrapped(total)


def _names_shown(names: Sequence[str], top: int) -> int:
    """All of them for --top 0, and otherwise about a line's worth."""
    if not top:
        return len(names)
    return 4 if len("".join(names[:4])) < 80 else 2


def _say_wrapped(text: str) -> None:
    # Names stay whole, so that they can be copied.
    lines = textwrap.fill(
        text, line_width(), subsequent_indent="   ", break_long_words=False, break_on_hyphens=False
    )
    say(lines)
