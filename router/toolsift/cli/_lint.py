"""toolsift lint"""

import shutil
import sys
import textwrap
from collections import Counter
from enum import StrEnum
from typing import Annotated

from typer import Exit, Option

from toolsift._display import counted, some
from toolsift.cli import _options as shared
from toolsift.cli._load import load_catalog, load_router
from toolsift.cli._output import say, say_json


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


def command(
    sources: shared.Sources,
    kinds: Annotated[
        list[Kind] | None, Option("--kind", metavar="KIND", help="Only this kind. Repeatable.")
    ] = None,
    fail_on: Annotated[
        Severity | None, Option(help="Exit with 1 on a finding this severe or worse.")
    ] = None,
    top: shared.Top = 8,
    as_json: shared.Json = False,
    encoder: shared.EncoderName = None,
    report: shared.Report = False,
) -> None:
    """Find look-alikes, weak descriptions and schema problems, with no labelled cases."""
    from toolsift.eval import SEVERITIES, lint

    catalog = load_catalog(sources, report=report)
    router = load_router(catalog, encoder=encoder, no_examples=True)
    findings = [finding for finding in lint(router) if not kinds or finding.kind in kinds]
    if as_json:
        say_json({"tools": len(catalog), "findings": [finding.to_dict() for finding in findings]})
    else:
        for rank, finding in enumerate(findings[: top or None], 1):
            fitting = 4 if len("".join(finding.tools[:4])) < 80 else 2
            names = some(finding.tools, fitting if top else len(finding.tools))
            _wrapped(f"{rank}. {finding.kind} ({finding.severity}): {names}", "")
            _wrapped(finding.problem)
            _wrapped(f"Fix: {finding.fix}")
            say()
        tally = ", ".join(
            f"{count:,} {kind}"
            for kind, count in Counter(each.kind for each in findings).most_common()
        )
        more = " --top 0 shows them all." if 0 < top < len(findings) else ""
        total = f"{counted(len(findings), 'finding')} in {counted(len(catalog), 'tool')}"
        _wrapped(f"{total}{': ' if tally else ''}{tally}.{more}", "")
    raise Exit(
        fail_on is not None and any(finding.weight >= SEVERITIES[fail_on] for finding in findings)
    )


def _wrapped(text: str, indent: str = "   ") -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 120
    say(
        textwrap.fill(
            text,
            width,
            initial_indent=indent,
            subsequent_indent="   ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    )
