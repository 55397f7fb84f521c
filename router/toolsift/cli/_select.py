"""toolsift select"""

import io
import json
import sys
from enum import StrEnum
from os.path import lexists  # Unlike Path.exists, it bears a request that is too long for a path.
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from toolsift._display import Table
from toolsift._errors import RequestError
from toolsift.cli import _options as shared
from toolsift.cli._load import load_catalog, load_router
from toolsift.cli._output import say_json, show

if TYPE_CHECKING:
    from toolsift import Selection


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    OPENAI = "openai"
    RESPONSES = "responses"
    ANTHROPIC = "anthropic"
    GEMINI = "gemini"
    MCP = "mcp"


def command(
    arguments: Annotated[
        list[str],
        Argument(
            metavar="SOURCE... REQUEST",
            help="Files or folders of tools, then the request, or - for stdin.",
        ),
    ],
    messages: Annotated[
        str | None,
        Option(metavar="FILE", help="A JSON conversation in place of REQUEST, or - for stdin."),
    ] = None,
    k: shared.K = None,
    budget: shared.Budget = None,
    always: shared.Always = None,
    allow: shared.Allow = None,
    deny: shared.Deny = None,
    as_json: shared.Json = False,
    form: Annotated[
        Format | None, Option("--format", help="A table, JSON, or a provider's tools array.")
    ] = None,
    strict: Annotated[
        bool | None, Option("--strict/--no-strict", help="Add or remove the provider's flag.")
    ] = None,
    examples: shared.Examples = None,
    no_examples: shared.NoExamples = False,
    encoder: shared.EncoderName = None,
    report: shared.Report = False,
) -> None:
    """Pick the tools that a request needs."""
    from toolsift.messages import read_request

    if as_json and form not in (None, Format.JSON):
        raise RequestError(
            f"--json contradicts --format {form}, which is JSON already. Leave --json out."
        )
    if form is None:
        form = Format.JSON if as_json else Format.TABLE
    if strict is not None and form not in (Format.OPENAI, Format.RESPONSES, Format.ANTHROPIC):
        raise RequestError("--strict and --no-strict need --format openai, responses or anthropic.")
    request: str | list[Any]
    if messages:
        sources = arguments
        request = _conversation(messages)
    else:
        sources, request = _split(arguments)
    # A bad request is refused before the slow part.
    read_request(request)

    catalog = load_catalog(sources, report=report)
    router = load_router(catalog, encoder=encoder, examples=examples, no_examples=no_examples)
    picked = router.select(request, **shared.selection_options(k, budget, always, allow, deny))
    if form is Format.TABLE and not picked:
        raise RequestError(
            "No tool fits the filters and the budget. Loosen --allow, --deny or --budget."
        )
    if form is Format.TABLE:
        show([_table(picked, len(catalog))])
    elif form is Format.JSON:
        say_json(picked.to_dict())
    else:
        say_json(picked.export(form.value, strict=strict))


def _split(arguments: list[str]) -> tuple[list[str], str | list[Any]]:
    *sources, request = arguments
    # With the request left out, `select tools/*.json` would rank by the last file's name.
    is_file = request.lower().endswith((".json", ".jsonl", ".yaml", ".yml")) and lexists(request)
    if not sources or is_file:
        raise RequestError(
            "Give the tools and then the request, as in: "
            'toolsift select tools.json "find the runbook"'
        )
    if len(sources) > 1 and not lexists(sources[-1]) and sources[-1].isalnum():
        raise RequestError(
            f"{sources[-1]!r} is not a file. "
            "If it is part of the request, put the request in quotes."
        )
    if request != "-":
        return sources, request
    text = _stdin()
    try:
        return sources, _messages_in(text, "stdin")
    except RequestError:
        return sources, text


def _conversation(file: str) -> list[Any]:
    from toolsift.catalog import read_text

    if file == "-":
        return _messages_in(_stdin(), "stdin")
    return _messages_in(read_text(file), file)


def _messages_in(text: str, place: str) -> list[Any]:
    """A list of messages, or those of a whole request body."""
    from toolsift.examples import conversation_in

    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RequestError(
            f"{place} is not valid JSON: {error}. Give a list of messages."
        ) from error
    if isinstance(value, dict):
        value = conversation_in(value)
    if not isinstance(value, list) or not any(map(_is_message, value)):
        raise RequestError(
            f"{place} holds no conversation. "
            'Give a list like [{"role": "user", "content": "..."}].'
        )
    return value


def _is_message(item: object) -> bool:
    return isinstance(item, dict) and ("role" in item or "parts" in item)


def _stdin() -> str:
    from toolsift.catalog import MAX_FILE_BYTES

    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise RequestError(
            f"stdin is over the limit of {MAX_FILE_BYTES // 2**20} MiB. Pass the last few turns."
        )
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeError as error:
        raise RequestError("stdin is not Unicode text. Send it as UTF-8.") from error


def _table(picked: "Selection", size: int) -> Table:
    about = "about " if picked.tokens_estimated else ""
    rows = []
    for rank, pick in enumerate(picked, 1):
        rows.append((str(rank), pick.name, f"{pick.score:.2f}", pick.reason))
    note = (
        f"{len(picked)} of {size:,} tools: {about}{picked.tokens:,} tokens, "
        f"{about}{picked.tokens_saved:,} saved. "
        f"Confidence that any tool fits: {picked.confidence:.2f}."
    )
    return Table("", ("#", "Tool", "Score", "Why"), rows, figures=(0, 2), note=note)
