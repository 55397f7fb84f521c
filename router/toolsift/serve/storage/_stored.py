"""What the database holds of one catalog: a JSON text for each tool, example and run, in order."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from toolsift.catalog import Effect, Tool, effect_of, read_object
from toolsift.examples import Example, RecordedRun
from toolsift.messages import Message, ToolCall

# JSON texts, by a digest of what identifies each.
Rows = Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Stored:
    """`revision` is 0 for a catalog that the database does not have."""

    revision: int = 0
    tools: Rows = field(default_factory=dict)
    examples: Rows = field(default_factory=dict)
    runs: Rows = field(default_factory=dict)


def tool_key(tool: Tool) -> str:
    return _digest(*tool.id)


def tool_rows(tools: Iterable[Tool]) -> dict[str, str]:
    return {tool_key(tool): json.dumps(_tool_row(tool)) for tool in tools}


def read_tool(body: str) -> Tool:
    row = json.loads(body)
    items = read_object([row["definition"]], row["source"], "Stored tool")
    tool = next(item for item in items if isinstance(item, Tool))
    if "format" in row:
        # It was stored in the plain form, which is not how it was sent.
        return replace(tool, format=row["format"], definition=None)
    return tool


def example_key(example: Example) -> str:
    return _digest(example.source, example.tool, example.query)


def example_rows(examples: Iterable[Example]) -> dict[str, str]:
    rows = {}
    for example in examples:
        row = {"source": example.source, "tool": example.tool, "query": example.query}
        rows[example_key(example)] = json.dumps(row | example.stamp())
    return rows


def read_example(body: str) -> Example:
    row = json.loads(body)
    return Example(row["query"], row["tool"], row["source"], **_stamp_in(row))


def run_of_calls(names: Sequence[str], stamp: Mapping[str, str]) -> RecordedRun:
    """A run with no text. Users' words would outlive the limits of the traffic log here."""
    calls = tuple(ToolCall("", name) for name in names)
    messages = [Message("user", "(not kept)"), Message("assistant", calls=calls)]
    return RecordedRun(messages=messages, tags=(), tools=(), **stamp)


def run_rows(runs: Iterable[RecordedRun], learned: str) -> dict[str, str]:
    """`learned` is the time of this write. A run's own time is when it was recorded."""
    rows = {}
    for run in runs:
        calls = [call.name for message in run.messages for call in message.calls]
        row = {**run.stamp(), "learned": learned, "calls": calls}
        rows[_digest(run.id, *calls)] = json.dumps(row)
    return rows


def read_run(body: str) -> RecordedRun:
    row = json.loads(body)
    return run_of_calls(row["calls"], _stamp_in(row))


def _stamp_in(row: Mapping[str, str]) -> dict[str, str]:
    return {name: row[name] for name in ("id", "time", "origin", "batch") if name in row}


def _tool_row(tool: Tool) -> object:
    """A tool in a form that `Catalog` reads: as it was sent, unless it is an API's operation."""
    if tool.definition is None or tool.http is not None:
        plain = {
            "name": tool.original_name,
            "description": tool.description,
            "parameters": tool.parameters,
            "annotations": _hints_in_place_of_method(tool),
            "tags": tool.tags,
            "examples": tool.examples,
            "requires": tool.requires,
        }
        return {"source": tool.source, "definition": plain, "format": tool.format}
    if tool.format == "gemini":
        # Only the wrapper says that its schema is in Gemini's dialect.
        return {"source": tool.source, "definition": {"functionDeclarations": [tool.definition]}}
    return {"source": tool.source, "definition": tool.definition}


def _hints_in_place_of_method(tool: Tool) -> Mapping[str, object]:
    """The method is not stored, so where only it shows that a tool acts, a hint must say so."""
    effect = effect_of(tool)
    without_method = effect_of(replace(tool, http=None))
    if effect is Effect.DESTROYS and without_method is not Effect.DESTROYS:
        return {**tool.annotations, "readOnlyHint": False, "destructiveHint": True}
    if effect is not Effect.READS and without_method is Effect.READS:
        return {**tool.annotations, "readOnlyHint": False}
    return tool.annotations


def _digest(*parts: str) -> str:
    # Names and requests can be longer than an index entry, and hold characters that a text column
    # refuses.
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
