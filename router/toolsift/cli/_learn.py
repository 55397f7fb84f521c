"""toolsift learn"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from toolsift._display import Table, counted, shortened, some
from toolsift._errors import RequestError, SuiteError
from toolsift.cli import _options as shared
from toolsift.cli._load import load_catalog, load_router
from toolsift.cli._output import say, say_json, say_text_or_json, show, warn

if TYPE_CHECKING:
    from toolsift import Catalog, Router
    from toolsift.examples import Batch, ExampleFile, Learnable
    from toolsift.ranking import Options

Sources = Annotated[
    list[str] | None,
    Argument(metavar="[SOURCE...]", help="Files or folders of tools. Needed to add."),
]
Tools = Annotated[
    list[str] | None, Option("--tool", "-t", metavar="NAME", help="The tool. Repeatable.")
]
Queries = Annotated[
    list[str] | None,
    Option("--query", "-q", metavar="TEXT", help="A request that it serves. Repeatable."),
]
Given = Annotated[
    Path | None,
    Option("--from", metavar="FILE", help="Add the examples or recorded runs in this file."),
]
Prove = Annotated[
    bool,
    Option(
        "--prove",
        help="Learn the earlier runs of --from, test on the later ones, and keep them only if "
        "that helps. Exits with 1 if not.",
    ),
]
TestShare = Annotated[str, Option(metavar="SHARE", help="The runs that --prove tests on.")]
Listing = Annotated[bool, Option("--list", help="List what fits --tool, --query and --id.")]
Remove = Annotated[bool, Option("--remove", help="Remove what fits --tool, --query and --id.")]
Ids = Annotated[
    list[str] | None, Option("--id", metavar="ID", help="An example's or run's id. Repeatable.")
]
Batches = Annotated[bool, Option("--batches", help="List what each step added.")]
Undo = Annotated[bool, Option("--undo", help="Remove the newest batch, or that of --batch.")]
BatchId = Annotated[str | None, Option("--batch", metavar="ID", help="The batch to undo.")]


def command(
    sources: Sources = None,
    tools: Tools = None,
    queries: Queries = None,
    given: Given = None,
    prove: Prove = False,
    test_share: TestShare = "50%",
    listing: Listing = False,
    remove: Remove = False,
    ids: Ids = None,
    batches: Batches = False,
    undo: Undo = False,
    batch: BatchId = None,
    examples: shared.Examples = None,
    encoder: shared.EncoderName = None,
    always: shared.Always = None,
    allow: shared.Allow = None,
    deny: shared.Deny = None,
    encoding: shared.Encoding = None,
    as_json: shared.Json = False,
    report: shared.Report = False,
) -> None:
    """Add, list or remove example requests and recorded runs, which select then uses."""
    from toolsift.examples import ExampleFile

    if sum([bool(given), listing, remove, batches, undo]) > 1:
        raise RequestError(
            "--from, --list, --remove, --batches and --undo each do one thing. Give one of them."
        )
    # An option that was ignored would widen what is removed or added.
    if batch and not undo:
        raise RequestError("--batch goes with --undo.")
    if ids and not (listing or remove):
        raise RequestError("--id goes with --list or --remove.")
    if (undo or batches or prove) and (tools or queries):
        raise RequestError("--tool and --query do not go with --undo, --batches or --prove.")
    if (encoder or always or allow or deny) and not prove:
        raise RequestError("--encoder, --always, --allow and --deny go with --prove.")
    if remove and not (tools or queries or ids):
        raise RequestError("Say what to remove with --tool, --query or --id.")

    file = ExampleFile(examples or shared.DEFAULT_EXAMPLES)
    # The default file need not be there yet, but a file that was named must.
    is_readable = examples is not None or file.path.exists()
    catalog = load_catalog(sources, report=report) if sources else None
    if undo:
        _undo(file, batch, catalog, as_json)
    elif batches:
        _list_batches(file.batches(catalog) if is_readable else [], file, as_json)
    elif listing or remove:
        found = []
        if is_readable:
            found = file.find(catalog, tools=tools or (), queries=queries or (), ids=ids or ())
        if listing:
            _list(found, file, as_json)
        else:
            _remove(found, file, as_json, has_catalog=catalog is not None)
    elif prove:
        if catalog is None or given is None:
            raise RequestError(
                "Give the tools and the runs: toolsift learn tools.json --from runs.jsonl --prove"
            )
        # A file that cannot be saved is refused before the slow part.
        file.add([])
        known = examples if file.path.exists() else None
        is_new = examples is not None and known is None
        router = load_router(catalog, encoder=encoder, examples=known, no_examples=is_new)
        options = shared.selection_options(None, None, always, allow, deny)
        _prove(router, given, file, test_share, options, as_json)
    else:
        if catalog is None or bool(tools) != bool(queries) or not (given or tools):
            raise RequestError(
                "Give the tools and an example: "
                'toolsift learn tools.json -t search_wiki -q "PTO policy?"'
            )
        _add(catalog, tools or [], queries or [], given, encoding, file, as_json)


def _add(
    catalog: "Catalog",
    tools: list[str],
    queries: list[str],
    given: Path | None,
    encoding: str | None,
    file: "ExampleFile",
    as_json: bool,
) -> None:
    from toolsift.examples import ExampleFile, described, read_examples, runs_file

    typed = read_examples([{"query": query, "expected": tools} for query in queries], catalog)
    items: list[Learnable] = [replace(example, origin="command line") for example in typed]
    origin = ""
    if given:
        source = ExampleFile(runs_file(given), encoding=encoding)
        origin = source.path.name
        items += source.checked(catalog, on_unused=warn)
    added = file.add_batch(items, origin=origin).items
    text = f"Added {described(added)} to {file.path}."
    repeats = len(set(items)) - len(added)
    if repeats:
        text += f" It had {repeats:,} already."
    say_text_or_json(text, {"added": len(added)}, as_json)


def _prove(
    router: "Router",
    given: Path,
    file: "ExampleFile",
    test_share: str,
    options: "Options",
    as_json: bool,
) -> None:
    from toolsift.eval import amount, metric_changes, prove
    from toolsift.examples import described, runs_file

    proof = prove(router, given, test_share=amount(test_share), keep=False, **options)
    batch = None
    outcome = "Nothing was added."
    if proof.helps:
        batch = file.add_batch(proof.learned, origin=runs_file(given).name)
        outcome = f"Added {described(batch.items)} to {file.path}."
    if as_json:
        say_json(proof.to_dict() | {"batch": batch.id if batch else None})
    else:
        show([metric_changes(proof.comparison)])
        say(f"{proof.verdict} {outcome}")
    raise Exit(0 if proof.helps else 1)


def _undo(
    file: "ExampleFile", batch_id: str | None, catalog: "Catalog | None", as_json: bool
) -> None:
    from toolsift.examples import described

    batch = file.undo(batch_id, catalog)
    text = f"Removed {described(batch.items)}: batch {batch.id}, from {some(batch.origins)}."
    say_text_or_json(text, {"removed": len(batch.items), "batch": batch.id}, as_json)


def _remove(
    found: "Sequence[Learnable]", file: "ExampleFile", as_json: bool, *, has_catalog: bool
) -> None:
    from toolsift.examples import described, split

    if not found:
        raise SuiteError(
            f"{file.path} has no such example. See what it has with: toolsift learn --list"
        )
    examples, _ = split(found)
    sources = sorted({example.source for example in examples if example.source})
    if len(sources) > 1 and not has_catalog:
        raise SuiteError(
            f"That fits examples of {some(sources)}. Name the SOURCE, or write --tool source/name."
        )
    count = file.remove(set(found).__contains__)
    say_text_or_json(f"Removed {described(found)}.", {"removed": count}, as_json)


def _list(found: "Sequence[Learnable]", file: "ExampleFile", as_json: bool) -> None:
    from toolsift.examples import split

    if as_json:
        say_json([item.to_row() for item in found])
        return
    if not found:
        say(f"{file.path} has no such examples.")
    examples, runs = split(found)
    example_rows = []
    for each in examples:
        example_rows.append((each.id, each.source, each.tool, each.origin, each.query))
    run_rows = []
    for run in runs:
        request = shortened(run.turns()[0].text, 50)
        run_rows.append((run.id, run.time, run.origin, counted(len(run.calls()), "call"), request))
    show(
        [
            Table("", ("Id", "Source", "Tool", "Origin", "Request"), example_rows),
            Table("Runs", ("Id", "Time", "Origin", "Calls", "Request"), run_rows),
        ]
    )


def _list_batches(batches: "Sequence[Batch]", file: "ExampleFile", as_json: bool) -> None:
    from toolsift.examples import described

    if as_json:
        say_json([batch.to_dict() for batch in batches])
    elif batches:
        rows = [(batch.id, described(batch.items), some(batch.origins)) for batch in batches]
        show([Table("", ("Batch", "Added", "From"), rows)])
    else:
        say(f"{file.path} has no batches.")
