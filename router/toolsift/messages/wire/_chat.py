"""OpenAI's Chat Completions, and the many servers that copy it."""

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Any

from toolsift._json import Json, mapping, sequence
from toolsift.messages._fields import as_dict, as_list, field, text_field
from toolsift.messages._message import ToolCall
from toolsift.messages._reasoning import THINKING_FIELDS, is_signed
from toolsift.messages._replies import Chat
from toolsift.messages._stream import ChatStream
from toolsift.messages.wire._base import (
    Answer,
    Relaying,
    Rename,
    Shown,
    Splice,
    Wire,
    with_text,
    without,
)

_BETWEEN_ROUNDS = "\n\n"


class ChatWire(Wire):
    name = "chat"
    provider = "openai"
    max_tools = 128

    def can_ask_again(self, request: Mapping[str, Any]) -> bool:
        return request.get("n") in (None, 1)

    def with_ids(self, message: Any, rename: Rename) -> Any:
        answered = text_field(message, "tool_call_id")
        if rename(answered) != answered:
            return {**as_dict(message), "tool_call_id": rename(answered)}
        ids = [text_field(call, "id") for call in as_list(field(message, "tool_calls"))]
        renamed = [rename(call_id) for call_id in ids]
        if renamed == ids:
            return message
        message = as_dict(message)
        calls = []
        for call, call_id in zip(message["tool_calls"], renamed, strict=True):
            calls.append({**as_dict(call), "id": call_id})
        return {**message, "tool_calls": calls}

    def with_relayed_calls(self, message: Any, relaying: Relaying) -> Any:
        message = as_dict(message)
        calls = []
        for call in map(as_dict, as_list(message.get("tool_calls"))):
            function = mapping(call.get("function"))
            name = text_field(function, "name")
            if arguments := relaying.arguments_for(name, function.get("arguments")):
                text = json.dumps(arguments, ensure_ascii=False)
                call = {**call, "function": {"name": relaying.call_tool, "arguments": text}}
            calls.append(call)
        return {**message, "tool_calls": calls}

    def with_note(self, message: Any, note: str) -> Json | None:
        message = as_dict(message)
        return {**message, "content": with_text(message.get("content"), note, "text")}

    def calls(self, reply: Json) -> list[ToolCall]:
        calls = []
        for call in filter(_is_function_call, _tool_calls(reply)):
            function = call["function"]
            name = text_field(function, "name")
            calls.append(ToolCall(text_field(call, "id"), name, function.get("arguments")))
        return calls

    def is_signed(self, reply: Json) -> bool:
        return is_signed(_message(reply))

    def must_end(self, reply: Json) -> bool:
        if _choice(reply).get("finish_reason") in ("length", "content_filter"):
            return True
        return not all(map(_is_function_call, _tool_calls(reply)))

    def follow_up(self, request: Json, reply: Json, answers: Sequence[Answer]) -> list[Any]:
        # Reading mends the ids and arguments that a server would refuse to take back.
        read = Chat().read(copy.deepcopy(reply))
        message = {key: value for key, value in read.items[0].items() if value not in (None, [])}
        messages = [{"content": None, **message}]
        for call, answer in zip(read.calls, answers, strict=True):
            messages.append(Chat().answer(call, answer.text))
        return messages

    def visible(self, reply: Json, calls: Shown, *, unsigned: bool) -> Json:
        if not _choice(reply):
            return reply
        message = without(_message(reply), "tool_calls")
        if unsigned and is_signed(message):
            message = without(message, *THINKING_FIELDS)
        choice = {**_choice(reply), "message": message}
        kept = _visible_calls(_tool_calls(reply), calls)
        if kept:
            message["tool_calls"] = kept
        elif calls:
            message["content"] = message.get("content") or ""
            if choice.get("finish_reason") == "tool_calls":
                choice["finish_reason"] = "stop"
        return {**reply, "choices": [choice]}

    def join_content(self, earlier: Json, later: Json) -> Json:
        before = _message(earlier)
        message = dict(_message(later))
        for key in ("content", "reasoning_content", "reasoning"):
            if text_field(before, key) and isinstance(message.get(key), str | None):
                message[key] = _BETWEEN_ROUNDS.join(filter(None, (before[key], message.get(key))))
        if is_signed(before):
            message |= {key: before[key] for key in THINKING_FIELDS if key in before}
        return {**later, "choices": [{**_choice(later), "message": message}]}

    def splice(self) -> Splice:
        return ChatSplice()


class ChatSplice(Splice):
    def __init__(self) -> None:
        # Every chunk carries the id of the first that the client saw.
        self._head: Json = {}
        self._has_text = False
        super().__init__()

    def start_round(self, *, unsigned: bool) -> None:
        super().start_round(unsigned=unsigned)
        self._stream = ChatStream()
        self._follows_text = self._has_text
        self._is_continuation = self.is_open

    def feed(self, event: Json) -> list[Json]:
        self._stream.feed(copy.deepcopy(event))
        if not self.is_open:
            self._head = without(event, "choices", "usage")
        choice = _choice(event)
        delta = without(mapping(choice.get("delta")), "tool_calls")
        if self._unsigned and is_signed(delta):
            delta = without(delta, *THINKING_FIELDS)
        if self._is_continuation:
            # OpenAI's SDK joins every `role` that it sees into one word.
            delta.pop("role", None)
        says_something = any(without(delta, "role").values())
        if choice.get("finish_reason") or event.get("usage"):
            self._held.append(event)
        if not says_something:
            is_annotation = not choice.get("delta") and event not in self._held[-1:]
            if is_annotation and self.is_open:
                return [event]  # Such as the verdict of Azure's content filter.
            if is_annotation:
                self._opening.append(event)
            elif delta.get("role") and not self._opening_has_role():
                self._opening.append(self._chunk(event, delta))
            return []
        if self._opening_has_role():
            delta.pop("role", None)
        if text_field(delta, "content"):
            if self._follows_text:
                delta["content"] = _BETWEEN_ROUNDS + delta["content"]
            self._follows_text = False
            self._has_text = True
        return [*self.open(), self._chunk(event, delta)]

    def whole(self, *, done: bool) -> Json | None:
        if done and not self._stream.is_finished:
            # Some servers give no reason for finishing.
            self._stream.feed({"choices": [{"finish_reason": "stop"}]})
        if not self._stream.is_finished:
            return None
        return self._stream.whole()

    def end_round(self, calls: Shown, reply: Json, *, final: bool) -> list[Json]:
        if not final:
            return []
        events = list(self.open())
        for index, call in enumerate(_tool_calls(reply)):
            delta = {"tool_calls": [{**call, "index": index}]}
            events.append(self._chunk(self._head, delta))
        ending: Json = {
            "index": 0,
            "delta": {},
            "finish_reason": _choice(reply).get("finish_reason"),
        }
        finishing = [event for event in self._held if _choice(event).get("finish_reason")]
        last = finishing[-1] if finishing else self._head
        if finishing or _tool_calls(reply):
            events.append({**self._chunk(last, {}), "choices": [{**_choice(last), **ending}]})
        counted = [event for event in self._held if event.get("usage")]
        if counted and finishing and _choice(counted[-1]):
            events[-1]["usage"] = reply["usage"]
        elif counted:
            events.append({**self._chunk(counted[-1], {}), "choices": [], "usage": reply["usage"]})
        return events

    def _opening_has_role(self) -> bool:
        return any(field(_choice(event).get("delta"), "role") for event in self._opening)

    def _chunk(self, event: Json, delta: Json) -> Json:
        choice = {"index": 0, **_choice(event), "delta": delta, "finish_reason": None}
        chunk = {**without(event, "usage"), "choices": [choice]}
        if "id" in self._head:
            chunk["id"] = self._head["id"]
        return chunk


def _choice(reply: Json) -> Json:
    return mapping(next(iter(sequence(reply.get("choices"))), None))


def _message(reply: Json) -> Json:
    return mapping(_choice(reply).get("message"))


def _tool_calls(reply: Json) -> list[Json]:
    return [mapping(call) for call in sequence(_message(reply).get("tool_calls"))]


def _is_function_call(call: Json) -> bool:
    return isinstance(call.get("function"), dict) and "custom" not in call


def _visible_calls(written: list[Json], calls: Shown) -> list[Json]:
    shown_calls = iter(calls)
    kept = []
    for call in written:
        if not _is_function_call(call):
            kept.append(without(call, "function"))
            continue
        shown = next(shown_calls)
        if shown is None:
            continue
        function = call["function"]
        if shown.name != function.get("name"):
            function = {"name": shown.name, "arguments": shown.arguments_json}
        kept.append({**call, "id": shown.id or call.get("id"), "function": function})
    # Gemini signs only the first call of a reply, and refuses a first call with no signature.
    if kept and "extra_content" in written[0]:
        kept[0] = {"extra_content": written[0]["extra_content"], **kept[0]}
    return kept
