"""toolsift prepare"""

from pathlib import Path
from typing import Annotated

from typer import Option

from toolsift._display import counted
from toolsift.cli import _options as shared
from toolsift.cli._load import load_catalog, load_router
from toolsift.cli._output import say, warn


def command(
    sources: shared.Sources,
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder to make, or to add to.")
    ] = Path("toolsift.cache"),
    others: Annotated[
        list[str] | None,
        Option("--catalog", metavar="SOURCE", help="A catalog that is used apart. Repeatable."),
    ] = None,
    multilingual: Annotated[
        bool, Option(help="Prepare English catalogs for requests in other languages too.")
    ] = True,
    encoder: shared.EncoderName = None,
    examples: shared.Examples = None,
    no_examples: shared.NoExamples = False,
    report: shared.Report = False,
) -> None:
    """Fetch the models and index the tools into a folder, for a start with no network."""
    from toolsift.encoding import OnnxEncoder
    from toolsift.ranking import prepare_cache

    catalogs = [load_catalog(sources, report=report)]
    catalogs += [load_catalog([source], report=report) for source in others or ()]
    routers = [
        load_router(catalog, encoder=encoder, examples=examples, no_examples=no_examples)
        for catalog in catalogs
    ]
    for used in prepare_cache(routers, output, multilingual=multilingual):
        if not isinstance(used, OnnxEncoder):
            warn(f"The folder has the vectors of {encoder}, but not that model itself.")
    tools = counted(sum(map(len, catalogs)), "tool")
    say(f"Prepared {tools}. To use the folder, set TOOLSIFT_CACHE={output}")
