"""From a command's arguments to a Catalog and a Router."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolsift._errors import RequestError
from toolsift.cli._options import DEFAULT_EXAMPLES, Api
from toolsift.cli._output import warn

if TYPE_CHECKING:
    from openai import OpenAI

    from toolsift import Catalog, Router
    from toolsift.eval import ChatModel
    from toolsift.examples import Matched
    from toolsift.tuning import Tuned

_NOTES_SHOWN = 3


def load_catalog(sources: Sequence[str], *, report: bool = False) -> "Catalog":
    """Load the sources, and say on stderr what was repaired."""
    from toolsift.catalog import Catalog

    catalog = Catalog.load(*sources)
    show_notes(catalog.report, report=report)
    return catalog


def show_notes(notes: Sequence[object], *, report: bool) -> None:
    shown = notes if report else notes[:_NOTES_SHOWN]
    for note in shown:
        warn(f"Note: {note}")
    more = len(notes) - len(shown)
    if more:
        warn(f"There are {more:,} more notes on loading. --report lists them all.")


def load_router(
    catalog: "Catalog",
    *,
    encoder: str | None = None,
    examples: Path | None = None,
    no_examples: bool = False,
    encoding: str | None = None,
) -> "Router":
    """A Router as the options --encoder, --examples and --no-examples describe it."""
    from toolsift.ranking import Router

    learned = load_examples(catalog, examples, no_examples=no_examples, encoding=encoding)
    router = Router(catalog, **encoders(encoder))
    if learned.items:
        router.learn(learned.items)
    return router


def load_examples(
    catalog: "Catalog",
    path: Path | None,
    *,
    no_examples: bool = False,
    with_runs: bool = True,
    encoding: str | None = None,
) -> "Matched":
    """A catalog's examples and runs in the file named, or in the default file if it is there."""
    from toolsift.examples import ExampleFile, Matched, described

    if path and no_examples:
        raise RequestError(
            "--no-examples contradicts the file of examples that is named. Leave one out."
        )
    if no_examples or not (path or DEFAULT_EXAMPLES.exists()):
        return Matched()
    file = ExampleFile(path or DEFAULT_EXAMPLES, encoding=encoding)
    matched = file.matched(catalog, named=path is not None)
    if not with_runs:
        matched = replace(matched, runs=())
    if matched.items:
        warn(f"Using {described(matched.items)} from {file.path}.")
    elif path and not matched.stray:
        warn(f"Nothing in {file.path} is for these tools.")
    if matched.stray:
        warn(matched.stray_warning(file.path))
    return matched


def encoders(name: str | None) -> dict[str, Any]:
    """The Router's keyword arguments for --encoder."""
    if name and name.startswith("openai:"):
        from toolsift.encoding import OpenAIEncoder

        return {"encoder": OpenAIEncoder(name.removeprefix("openai:"))}
    tuned = load_tuned(name)
    if tuned:
        return dict(tuned.encoders)
    return {"encoder": name}


def load_tuned(name: str | None) -> "Tuned | None":
    """What --encoder names, if that is a folder from toolsift tune."""
    if not name:
        return None
    from toolsift.tuning import Tuned

    return Tuned.load(name) if Tuned.is_at(name) else None


def load_client(base_url: str | None) -> "OpenAI":
    import openai

    url = base_url or os.environ.get("OPENAI_BASE_URL") or None
    if url and not url.lower().startswith(("http://", "https://")):
        raise RequestError(
            f"{url!r:.100} is not a base URL. Write it like http://localhost:11434/v1."
        )
    if not (url or os.environ.get("OPENAI_API_KEY")):
        raise RequestError(
            "There is no model to call. "
            "Set OPENAI_API_KEY, or give --base-url for another endpoint."
        )
    # A local server wants no key, but the SDK does.
    return openai.OpenAI(
        base_url=url, api_key=os.environ.get("OPENAI_API_KEY") or "none", max_retries=4
    )


def load_model(
    name: str, base_url: str | None, api: Api, concurrency: int, refresh: bool
) -> "ChatModel":
    from toolsift.eval import ChatModel

    return ChatModel(
        name, client=load_client(base_url), api=api.value, concurrency=concurrency, refresh=refresh
    )
