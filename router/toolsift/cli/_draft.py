"""toolsift enrich and toolsift generate"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from toolsift._display import counted, some
from toolsift._errors import ModelError, RequestError
from toolsift.cli import _options as shared
from toolsift.cli._load import load_catalog, load_examples, load_model, load_router
from toolsift.cli._output import say

if TYPE_CHECKING:
    from toolsift.tuning import Drafted

_DEFAULT_CASES = Path("cases.jsonl")

Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="Where they go.")]
Count = Annotated[
    int, Option("--count", "-n", metavar="N", min=1, max=50, help="How many for each tool.")
]
Language = Annotated[
    str,
    Option(metavar="TEXT", help='Such as "English and Chinese". The default is each tool\'s own.'),
]
Tools = Annotated[
    list[str] | None,
    Option("--tool", "-t", metavar="RULE", help="Only these tools. As select's --allow."),
]


def enrich(
    sources: shared.Sources,
    model: shared.Model,
    output: Output = shared.DEFAULT_EXAMPLES,
    count: Count = 8,
    language: Language = "",
    tools: Tools = None,
    base_url: shared.BaseUrl = None,
    api: shared.ModelApi = shared.Api.CHAT,
    concurrency: shared.Concurrency = 4,
    refresh: shared.Refresh = False,
    report: shared.Report = False,
) -> None:
    """Have your LLM write example requests for each tool that is new or changed."""
    from toolsift import tuning

    writer = load_model(model, base_url, api, concurrency, refresh)
    router = load_router(load_catalog(sources, report=report), no_examples=True)
    drafted = tuning.enrich(
        router, writer, output, count=count, language=language, only=tools or None
    )
    _report(drafted, "example", output)


def generate(
    sources: shared.Sources,
    model: shared.Model,
    output: Output = _DEFAULT_CASES,
    count: Count = 3,
    language: Language = "",
    tools: Tools = None,
    examples: shared.Examples = None,
    base_url: shared.BaseUrl = None,
    api: shared.ModelApi = shared.Api.CHAT,
    concurrency: shared.Concurrency = 4,
    refresh: shared.Refresh = False,
    report: shared.Report = False,
) -> None:
    """Have your LLM draft model-labelled eval cases for each tool that is new or changed."""
    from toolsift import tuning

    if output.resolve() == (examples or shared.DEFAULT_EXAMPLES).resolve():
        raise RequestError(
            f"{output} is the file of examples, and cases must stay apart from those. "
            "Choose another."
        )
    writer = load_model(model, base_url, api, concurrency, refresh)
    catalog = load_catalog(sources, report=report)
    taught = load_examples(catalog, examples, with_runs=False).examples
    known = [example.query for example in taught]
    router = load_router(catalog, no_examples=True)
    drafted = tuning.generate(
        router, writer, output, count=count, language=language, only=tools or None, avoid=known
    )
    _report(drafted, "model-labelled case", output)


def _report(drafted: "Drafted", noun: str, output: Path) -> None:
    tools = counted(len(drafted.written), "tool")
    say(f"Wrote {counted(drafted.requests, noun)} for {tools} to {output}.")
    if drafted.unchanged:
        say(f"Up to date already: {counted(len(drafted.unchanged), 'tool')}.")
    if drafted.removed:
        removed = counted(drafted.removed, noun)
        say(f"Removed {removed} that the model wrote for tools since changed or gone.")
    if drafted.failed:
        why = next(iter(drafted.failed.values()))
        raise ModelError(
            f"Nothing was written for {some([*drafted.failed])}: {why}. "
            "Run this again to retry those."
        )
