"""toolsift learn"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from toolsift._display import Table, counted, some
from toolsift._errors import RequestError, SuiteError
from toolsift.cli import _options as shared
from toolsift.cli._load import load_catalog
from toolsift.cli._output import say, say_json, show

if TYPE_CHECKING:
    from toolsift import Catalog, Example
    from toolsift.examples import ExampleFile


def command(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="[SOURCE...]", help="Files or folders of tools. Needed to add."),
    ] = None,
    tools: Annotated[
        list[str] | None, Option("--tool", "-t", metavar="NAME", help="The tool. Repeatable.")
    ] = None,
    queries: Annotated[
        list[str] | None,
        Option("--query", "-q", metavar="TEXT", help="A request that it serves. Repeatable."),
    ] = None,
    given: Annotated[
        Path | None,
        Option(
            "--from", metavar="FILE", help="Add the examples in a JSON Lines, YAML or CSV file."
        ),
    ] = None,
    listing: Annotated[
        bool, Option("--list", help="List the examples, or those of --tool.")
    ] = False,
    remove: Annotated[
        bool, Option("--remove", help="Remove the examples that fit --tool and --query.")
    ] = False,
    examples: shared.Examples = None,
    encoding: shared.Encoding = None,
    as_json: shared.Json = False,
    report: shared.Report = False,
) -> None:
    """Add, list or remove example requests, which select then uses."""
    from toolsift.examples import ExampleFile

    file = ExampleFile(examples or shared.DEFAULT_EXAMPLES)
    if listing + remove + bool(given) > 1:
        raise RequestError("--from, --list and --remove each do one thing. Give one of them.")
    catalog = load_catalog(sources, report=report) if sources else None
    if listing or remove:
        if remove and not (tools or queries):
            raise RequestError(
                f"Say what to remove with --tool or --query. To remove all, delete {file.path}."
            )
        found = (
            _found(file, catalog, tools or [], queries or [])
            if examples or file.path.exists()
            else []
        )
        if listing:
            return _list(found, file, as_json)
        if not found:
            raise SuiteError(
                f"{file.path} has no such example. See what it has with: toolsift learn --list"
            )
        if len(owners := sorted({each.source for each in found} - {""})) > 1 and not catalog:
            raise SuiteError(
                f"That fits examples of {some(owners)}. Name the SOURCE, or write --tool source/name."
            )
        count = file.remove(set(found).__contains__)
        return (
            say_json({"removed": count})
            if as_json
            else say(f"Removed {counted(count, 'example')}.")
        )
    if catalog is None or bool(tools) != bool(queries) or not (given or tools):
        raise RequestError(
            'Give the tools and an example: toolsift learn tools.json -t search_wiki -q "PTO policy?"'
        )
    from toolsift.examples import read_examples

    new = read_examples([{"query": query, "expected": tools} for query in queries or ()], catalog)
    new += ExampleFile(given, encoding=encoding).checked(catalog) if given else []
    count = file.add(new)
    held = f" It had {len(set(new)) - count:,} already." if count < len(set(new)) else ""
    return (
        say_json({"added": count})
        if as_json
        else say(f"Added {counted(count, 'example')} to {file.path}.{held}")
    )


def _found(
    file: "ExampleFile", catalog: "Catalog | None", tools: list[str], queries: list[str]
) -> "list[Example]":
    from toolsift.examples import tool_of

    texts = {query.strip() for query in queries}
    found = []
    for example in file.read():
        names = {example.tool, f"{example.source}/{example.tool}"}
        if catalog and (tool := tool_of(example, catalog)):
            names.add(tool.name)
        elif catalog and example.source not in {"", *(tool.source for tool in catalog)}:
            continue
        if (not tools or not names.isdisjoint(tools)) and (not texts or example.query in texts):
            found.append(example)
    return found


def _list(found: "list[Example]", file: "ExampleFile", as_json: bool) -> None:
    if as_json:
        say_json([example.to_dict() for example in found])
    elif found:
        show(
            [
                Table(
                    "",
                    ("Source", "Tool", "Request"),
                    [(each.source, each.tool, each.query) for each in found],
                )
            ]
        )
    else:
        say(f"{file.path} has no such examples.")
