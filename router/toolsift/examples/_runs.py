"""A recorded run: a conversation in which an agent called tools."""

import hashlib
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolsift.examples._rows import Row
from toolsift.messages import read_messages


@dataclass(frozen=True)
class Turn:
    """What the user said, and the names of the tools that were then called, in order."""

    text: str
    calls: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class RecordedRun:
    """`messages` are in any form that `select` reads."""

    id: str
    messages: Sequence[Any] = field(repr=False, hash=False)
    tags: tuple[str, ...] = ()

    def turns(self, catalog_names: Container[str] = ()) -> list[Turn]:
        """A call through `call_tool` counts as a direct one, and a search as none."""
        turns: list[Turn] = []
        for message in read_messages(self.messages):
            if message.is_user_turn:
                turns.append(Turn(message.text, ()))
            targets = [call.target(catalog_names) for call in message.calls]
            if turns and any(targets):
                turns[-1] = Turn(turns[-1].text, (*turns[-1].calls, *filter(None, targets)))
        return turns


def is_run(row: Row) -> bool:
    """A row with messages is an example if it says which tools they need, and otherwise a run."""
    return "messages" in row.fields and row.fields.keys().isdisjoint(("expected", "any_of"))


def run_in(row: Row) -> RecordedRun:
    """A run with no `id` gets one from what it holds, so that it is the same run when read again."""
    messages = row.request()
    if isinstance(messages, str):
        raise row.wrong("a recorded run has `messages`, and no `query`.")
    content = repr(read_messages(messages)).encode(errors="backslashreplace")
    run_id = row.text("id") or hashlib.sha256(content).hexdigest()[:16]
    return RecordedRun(id=run_id, messages=messages, tags=tuple(row.texts("tags")))
