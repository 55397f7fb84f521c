"""Recovery for a framework that has message objects of its own.

The Trimmer is given an outline of the conversation in Chat's form. What it changes in the outline
is then done to the framework's messages, which so keep all that the outline leaves out: images,
signatures and each provider's own fields.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from toolsift._json import Json, sequence
from toolsift.integrations._sending import Starter
from toolsift.messages import Answer, Message, ToolCall
from toolsift.toolset import Recovery

Native = TypeVar("Native")

BETWEEN_ROUNDS = "\n\n"
# Keys of ours in the outline: which message an entry stands for, and which of its calls.
_SOURCE = "toolsift_source"
_PLACE = "toolsift_place"


@dataclass(frozen=True, kw_only=True)
class Edit:
    """What to change in one message.

    Attributes:
        calls: For each of its calls, the call to put in its place, or None to take it out.
        result_ids: The new call id for each result that is to have another.
        note: Text to add to its last result, or to what the user says.
        unsigned: Whether to take out its signed thinking.
    """

    calls: Sequence[ToolCall | None] = ()
    result_ids: Mapping[str, str] = field(default_factory=dict)
    note: str = ""
    unsigned: bool = False


class Form(Protocol[Native]):
    """One framework's messages. No method changes the message that it is given."""

    def read(self, message: Native) -> Message: ...

    def edited(self, message: Native, edit: Edit) -> Native: ...

    def results(self, answers: Sequence[Answer]) -> list[Native]:
        """The messages that answer a reply's calls."""

    def must_end(self, reply: Native) -> bool:
        """Whether a reply was cut off, or has something that only the framework can answer."""

    def joined(self, earlier: Native, later: Native) -> Native:
        """The later reply, with the earlier one's text and signed thinking, and both usages."""


class Exchange(Generic[Native]):
    """The rounds of one request to a model. Make one with `begin`.

    Send `messages()` with the tools of `recovery.request`, and pass the reply to `read`, until
    that returns the reply for the framework. Both `begin` and `read` may rank, so keep them off an
    event loop.

    Attributes:
        shown: What the framework may see of the latest round's reply.
    """

    def __init__(
        self,
        form: Form[Native],
        recovery: Recovery,
        history: Sequence[Native],
        outlines: list[list[Json]],
    ) -> None:
        self.recovery = recovery
        self.shown: Native | None = None
        self._form = form
        # Each round's reply is added to these two.
        self._messages = list(history)
        self._outlines = outlines
        self._reply: Native | None = None

    @classmethod
    def begin(
        cls,
        starter: Starter,
        form: Form[Native],
        history: Sequence[Native],
        request: Json,
        *,
        instructions: str,
        host: str,
    ) -> "Exchange[Native] | None":
        """None if the request is to go on as it is. `request` is Chat's, with no messages."""
        outlines = [_outline(form.read(each), index) for index, each in enumerate(history)]
        entries = [{"role": "system", "content": instructions}]
        for outline in outlines:
            entries += outline
        recovery = starter.begin({**request, "messages": entries}, "chat", host)
        if recovery is None:
            return None
        return cls(form, recovery, history, outlines)

    @property
    def may_search(self) -> bool:
        return self.recovery.rounds is not None

    @property
    def hides_thinking(self) -> bool:
        """Whether the round that is under way is to lose its signed thinking."""
        return self.recovery.rounds is not None and self.recovery.rounds.hides_thinking

    def messages(self) -> list[Native]:
        """The history for the next round, with the earlier rounds at its end."""
        entries_of: dict[int, list[Json]] = {}
        answers_to: dict[int, list[Json]] = {}
        source = -1
        # The first entry is the instructions, which the framework sends itself.
        for entry in self.recovery.request["messages"][1:]:
            if _SOURCE in entry:
                source = entry[_SOURCE]
                entries_of.setdefault(source, []).append(entry)
            else:
                answers_to.setdefault(source, []).append(entry)

        messages = []
        for index, message in enumerate(self._messages):
            if index in entries_of:
                messages.append(self._as_outlined(index, entries_of[index]))
            elif not self._outlines[index]:
                # It says nothing that the Trimmer reads.
                messages.append(message)
            if index in answers_to:
                [reply] = entries_of[index]
                messages += self._form.results(_answers(reply, answers_to[index]))
        return messages

    def read(self, reply: Native) -> Native | None:
        """Take a round's reply, and return the framework's, or None if there is another round."""
        [entry] = _outline(self._form.read(reply), len(self._messages))
        self._messages.append(reply)
        self._outlines.append([entry])
        unsigned = self.hides_thinking and "thinking_blocks" in entry
        ending = "length" if self._form.must_end(reply) else "stop"
        final = self.recovery.read({"choices": [{"message": entry, "finish_reason": ending}]})

        shown_entry = final["choices"][0]["message"] if final else {}
        self.shown = reply
        if unsigned or shown_entry.get("tool_calls") != entry.get("tool_calls"):
            edit = Edit(calls=_calls_by_place(entry, shown_entry), unsigned=unsigned)
            self.shown = self._form.edited(reply, edit)
        if self._reply is None:
            self._reply = self.shown
        else:
            self._reply = self._form.joined(self._reply, self.shown)
        return self._reply if final else None

    def _as_outlined(self, index: int, entries: list[Json]) -> Native:
        """A message, changed as its entries in the outline were."""
        message = self._messages[index]
        given = self._outlines[index]
        if entries == given:
            return message
        result_ids = {}
        note = ""
        for before, after in zip(given, entries, strict=True):
            if before.get("tool_call_id") != after.get("tool_call_id"):
                result_ids[before["tool_call_id"]] = after["tool_call_id"]
            note += after["content"].removeprefix(before["content"])
        edit = Edit(
            calls=_calls_by_place(given[-1], entries[-1]),
            result_ids=result_ids,
            note=note,
            unsigned="thinking_blocks" in given[-1] and "thinking_blocks" not in entries[-1],
        )
        return self._form.edited(message, edit)


def _outline(message: Message, source: int) -> list[Json]:
    """A message as Chat's entries: one for each result, and then one for the rest."""
    entries: list[Json] = []
    for result in message.results:
        entry: Json = {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
        entries.append({**entry, _SOURCE: source})
    if message.role in ("tool", "other"):
        return entries

    entry = {"role": message.role, "content": message.text, _SOURCE: source}
    for place, call in enumerate(message.calls):
        function = {"name": call.name, "arguments": call.arguments_json}
        written = {"id": call.id, "type": "function", "function": function, _PLACE: place}
        entry.setdefault("tool_calls", []).append(written)
    if message.signed:
        entry["thinking_blocks"] = [{"type": "thinking"}]
    return [*entries, entry]


def _calls_by_place(given: Json, changed: Json) -> list[ToolCall | None]:
    calls: list[ToolCall | None] = [None] * len(sequence(given.get("tool_calls")))
    for call in sequence(changed.get("tool_calls")):
        calls[call[_PLACE]] = _read_call(call)
    return calls


def _answers(reply: Json, results: list[Json]) -> list[Answer]:
    answers = []
    for call, result in zip(reply["tool_calls"], results, strict=True):
        answers.append(Answer(_read_call(call), result["content"]))
    return answers


def _read_call(call: Json) -> ToolCall:
    return ToolCall(call["id"], call["function"]["name"], call["function"]["arguments"])
