"""A recorded run: a conversation in which an agent called tools. This is their one reader."""

import json
import os
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from toolsift._errors import SuiteError
from toolsift._json import Json, mapping, sequence
from toolsift.catalog import Exporter, ToolId
from toolsift.examples._rows import Row, read_rows, row_of
from toolsift.examples._stamp import Stamped, digest, stamp_in
from toolsift.messages import Message, ToolCall, read_messages

# Unix time in seconds stays below this until the year 5138, so a larger one is in milliseconds.
_MILLISECONDS_FROM = 1e11


@dataclass(frozen=True)
class Turn:
    """What the user said, and the names of the tools that were then called, in order."""

    text: str
    calls: tuple[str, ...]


@dataclass(frozen=True)
class Reply:
    """A reply of the model that called tools.

    Attributes:
        history: The messages that the model had been sent.
        calls: The names as it wrote them.
        turn: How many times the user had spoken.
    """

    history: Sequence[Message]
    calls: tuple[str, ...]
    turn: int


@dataclass(frozen=True, kw_only=True, eq=False)
class RecordedRun(Stamped):
    """`messages` are in any form that `select` reads.

    Two runs are equal if they have the same id, user turns and calls. The id alone would not do,
    as two logs may both count from 1.

    Attributes:
        tools: The tools that it called, as the catalog that learned it knew them. They tell the
            catalogs that share a file whose run it is.
    """

    messages: Sequence[Any] = field(repr=False)
    tags: tuple[str, ...] = ()
    tools: tuple[ToolId, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not self.id:
            object.__setattr__(self, "id", self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RecordedRun) and (self.id, self.key) == (other.id, other.key)

    def __hash__(self) -> int:
        return hash((self.id, self.key))

    @cached_property
    def key(self) -> str:
        """The same for the same user turns and calls, in whichever form they are written."""
        return digest(json.dumps([(turn.text, turn.calls) for turn in self.turns()]))

    def turns(self, catalog_names: Container[str] = ()) -> list[Turn]:
        """A call through `call_tool` counts as a direct one, and a search as none."""
        turns: list[Turn] = []
        for message in self._read:
            if message.is_user_turn:
                turns.append(Turn(message.text, ()))
            targets = _targets(message, catalog_names)
            if turns and targets:
                turns[-1] = Turn(turns[-1].text, turns[-1].calls + targets)
        return turns

    def calls(self, catalog_names: Container[str] = ()) -> tuple[str, ...]:
        """The names of the tools that were called, in order."""
        return tuple(name for turn in self.turns(catalog_names) for name in turn.calls)

    def replies(self, catalog_names: Container[str] = ()) -> list[Reply]:
        """Each reply that called tools, in order."""
        calls_by_start: dict[int, tuple[str, ...]] = defaultdict(tuple)
        first_of_assistant = 0
        for index, message in enumerate(self._read):
            if message.role != "assistant":
                first_of_assistant = index + 1
                continue
            # Responses writes one reply as several items: reasoning, text, and one for each call.
            start = first_of_assistant if _is_call_item(self.messages[index]) else index
            calls_by_start[start] += _targets(message, catalog_names)
        replies = []
        for start, calls in calls_by_start.items():
            history = self._read[:start]
            if calls:
                replies.append(Reply(history, calls, sum(each.is_user_turn for each in history)))
        return replies

    def tied_to(self, exporter: Exporter, catalog_names: Container[str]) -> "RecordedRun":
        """This run, with `tools` set to those of a catalog that it called."""
        found = map(exporter.find, dict.fromkeys(self.calls(catalog_names)))
        tools = tuple(tool.id for tool in found if tool is not None)
        return replace(self, tools=tools)

    def to_row(self) -> Json:
        """Its line in a file of examples: the user's turns, and the names of the tools called.

        Learning needs no more. Prompts, arguments and results often hold secrets and personal
        data, and the file is meant to be committed, so they are left out.
        """
        messages: list[Json] = []
        for message in self._read:
            if message.is_user_turn:
                messages.append({"role": "user", "content": message.text})
            if message.calls:
                calls = [_bare_call(call) for call in message.calls]
                messages.append({"role": "assistant", "tool_calls": calls})
        row: Json = {**self.stamp(), "messages": messages}
        if self.tags:
            row["tags"] = list(self.tags)
        for source, name in self.tools:
            row.setdefault("sources", {}).setdefault(source, []).append(name)
        return row

    @cached_property
    def _read(self) -> list[Message]:
        return read_messages(self.messages)


Runs = str | os.PathLike[str] | Iterable[Mapping[str, Any] | RecordedRun]


def read_runs(given: Runs) -> list[RecordedRun]:
    """The runs in a file, in a folder's runs.jsonl, or in a list of dicts with `messages`."""
    if isinstance(given, str | os.PathLike):
        return [run_in(row) for row in read_rows(runs_file(Path(given)))]
    runs = []
    for number, item in enumerate(given, 1):
        if not isinstance(item, RecordedRun):
            item = run_in(row_of(f"Run {number}", item))
        runs.append(item)
    return runs


def runs_file(path: Path) -> Path:
    """A folder stands for its runs.jsonl."""
    if path.is_dir():
        return path / "runs.jsonl"
    return path


def is_run(row: Row) -> bool:
    """A row with messages is an example if it says which tools they need, and otherwise a run."""
    return "messages" in row.fields and not row.is_labelled


def run_in(row: Row) -> RecordedRun:
    messages = row.request()
    if isinstance(messages, str) or not is_run(row):
        raise row.wrong("a recorded run has `messages`, and neither `query` nor `expected`.")
    for index, message in enumerate(read_messages(messages)):
        # Such a call would drop out of the steps unseen.
        if not all(call.name for call in message.calls):
            raise row.wrong(f"Message {index} has a call with no name. Add the tool's name.")
    tools = []
    for source, names in mapping(row.fields.get("sources")).items():
        tools += [(source, str(name)) for name in sequence(names)]
    tags = tuple(row.texts("tags"))
    return RecordedRun(messages=messages, tags=tags, tools=tuple(tools), **stamp_in(row))


def oldest_first(runs: Sequence[RecordedRun]) -> list[RecordedRun]:
    """In the order of their times. If none has a time, they are taken to be in order already."""
    if not any(run.time for run in runs):
        return list(runs)
    return sorted(runs, key=_seconds)


def _seconds(run: RecordedRun) -> float:
    """The Unix time of a run. A time with no zone is in UTC."""
    if run.time.replace(".", "", 1).isdecimal():
        number = float(run.time)
        return number / 1000 if number >= _MILLISECONDS_FROM else number
    try:
        moment = datetime.fromisoformat(run.time)
    except ValueError as error:
        raise SuiteError(
            f"Run {run.id!r:.80} has the time {run.time!r:.60}, so it cannot be put in order. "
            "Give every run a `time` like 2027-01-04T09:30:00Z, or give none."
        ) from error
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _targets(message: Message, catalog_names: Container[str]) -> tuple[str, ...]:
    names = [call.target(catalog_names) for call in message.calls]
    return tuple(name for name in names if name)


def _is_call_item(item: object) -> bool:
    kind = item.get("type") if isinstance(item, Mapping) else getattr(item, "type", None)
    return kind in ("function_call", "custom_tool_call")


def _bare_call(call: ToolCall) -> Json:
    function = {"name": call.name}
    if call.is_relayed(()):
        function["arguments"] = json.dumps({"name": call.target(())}, ensure_ascii=False)
    return {"function": function}
