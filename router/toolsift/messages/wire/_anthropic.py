"""Anthropic's Messages."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from toolsift._json import Json, mapping, sequence
from toolsift.messages._fields import as_dict, as_list, field, text_field
from toolsift.messages._message import ToolCall
from toolsift.messages._reasoning import is_thinking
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

_ID_KEYS = {"tool_use": "id", "tool_result": "tool_use_id"}


class AnthropicWire(Wire):
    name = "anthropic"
    provider = "anthropic"
    system_key = "system"

    def with_ids(self, message: Any, rename: Rename) -> Any:
        blocks = list(as_list(field(message, "content")))
        changed = False
        for position, block in enumerate(blocks):
            key = _ID_KEYS.get(text_field(block, "type"), "")
            call_id = text_field(block, key)
            if rename(call_id) != call_id:
                blocks[position] = {**as_dict(block), key: rename(call_id)}
                changed = True
        if not changed:
            return message
        return {**as_dict(message), "content": blocks}

    def with_relayed_calls(self, message: Any, relaying: Relaying) -> Any:
        message = as_dict(message)
        blocks = []
        for block in map(as_dict, message["content"]):
            arguments = relaying.arguments_for(text_field(block, "name"), block.get("input"))
            if arguments and _is_call(block):
                block = {**block, "name": relaying.call_tool, "input": arguments}
            blocks.append(block)
        return {**message, "content": blocks}

    def with_note(self, message: Any, note: str) -> Json | None:
        message = as_dict(message)
        content = message.get("content")
        last = next(reversed(as_list(content)), None)
        if field(last, "type") != "tool_result":
            return {**message, "content": with_text(content, note, "text")}
        # Text after the results would start a new turn.
        result = {**as_dict(last), "content": with_text(field(last, "content"), note, "text")}
        return {**message, "content": [*as_list(content)[:-1], result]}

    def calls(self, reply: Json) -> list[ToolCall]:
        calls = []
        for block in filter(_is_call, _content(reply)):
            name = text_field(block, "name")
            calls.append(ToolCall(text_field(block, "id"), name, block.get("input")))
        return calls

    def is_signed(self, reply: Json) -> bool:
        return any(map(is_thinking, _content(reply)))

    def must_end(self, reply: Json) -> bool:
        return reply.get("stop_reason") not in ("tool_use", "end_turn", None)

    def follow_up(self, request: Json, reply: Json, answers: Sequence[Answer]) -> list[Any]:
        # The API writes empty text blocks, and refuses to read them.
        said = [block for block in _content(reply) if block.get("text") != ""]
        results = [tool_result(answer) for answer in answers]
        return [{"role": "assistant", "content": said}, {"role": "user", "content": results}]

    def visible(self, reply: Json, calls: Shown, *, unsigned: bool) -> Json:
        shown_calls = iter(calls)
        content = []
        for block in _content(reply):
            if _is_call(block):
                if call := next(shown_calls):
                    content.append(
                        {**block, "id": call.id, "name": call.name, "input": call.arguments}
                    )
            elif not (unsigned and is_thinking(block)):
                content.append(block)
        shown = {**reply, "content": content}
        if reply.get("stop_reason") == "tool_use" and not any(map(_is_call, content)):
            shown["stop_reason"] = "end_turn"
        return shown

    def join_content(self, earlier: Json, later: Json) -> Json:
        return {**later, "content": [*_content(earlier), *_content(later)]}

    def splice(self) -> Splice:
        return AnthropicSplice()


class AnthropicSplice(Splice):
    def __init__(self) -> None:
        self._blocks_passed = 0
        super().__init__()

    def start_round(self, *, unsigned: bool) -> None:
        super().start_round(unsigned=unsigned)
        self._message: Json = {}
        self._blocks: dict[int, Json] = {}
        self._inputs: dict[int, str] = {}
        # The index that the client knows each of this round's blocks by.
        self._places: dict[int, int] = {}
        self._ending: list[Json] = []

    def feed(self, event: Json) -> list[Json]:
        kind = event.get("type")
        if kind == "message_start":
            self._message = dict(mapping(event.get("message")))
            self._opening.append(event)
            return []
        if kind in ("message_delta", "message_stop"):
            self._read_ending(event)
            return []
        if "index" not in event:
            return [event] if self.is_open else []
        block = self._read_block_event(event)
        if self._unsigned and is_thinking(block):
            return []
        if self._held or _is_call(block):
            self._held.append(event)
            return []
        return [*self.open(), self._placed(event)]

    def whole(self, *, done: bool) -> Json | None:
        if not self._message.get("stop_reason"):
            return None
        for index, text in self._inputs.items():
            # Input that was cut off stays as the block opened.
            with suppress(ValueError, RecursionError):
                self._blocks[index]["input"] = json.loads(text)
        return {**self._message, "content": list(self._blocks.values())}

    def end_round(self, calls: Shown, reply: Json, *, final: bool) -> list[Json]:
        indexes = [index for index, block in self._blocks.items() if _is_call(block)]
        shown = dict(zip(indexes, calls, strict=True))
        events = []
        for event in self._held:
            if event["index"] not in shown:
                events.append(self._placed(event))
            elif call := shown[event["index"]]:
                events += map(self._placed, self._call_events(event, call))
        if final:
            events += [self._with_totals(event, reply) for event in self._ending]
        if not events:
            return []
        return [*self.open(), *events]

    def _call_events(self, event: Json, call: ToolCall) -> list[Json]:
        """What the client gets for one event of a call. A relayed call's input is sent anew."""
        is_relayed = call.name != self._blocks[event["index"]].get("name")
        if "content_block" not in event:
            return [] if is_relayed and "delta" in event else [event]
        block = {**event["content_block"], "id": call.id, "name": call.name}
        if not is_relayed:
            return [{**event, "content_block": block}]
        delta = {"type": "input_json_delta", "partial_json": call.arguments_json}
        return [
            {**event, "content_block": {**block, "input": {}}},
            {"type": "content_block_delta", "index": event["index"], "delta": delta},
        ]

    def _read_ending(self, event: Json) -> None:
        self._ending.append(event)
        self._message |= mapping(event.get("delta"))
        # The counts of a `message_delta` are totals, which replace those of `message_start`.
        counts = mapping(event.get("usage"))
        known = {key: value for key, value in counts.items() if value is not None}
        self._message["usage"] = mapping(self._message.get("usage")) | known

    def _read_block_event(self, event: Json) -> Json:
        index = event["index"]
        block = self._blocks.setdefault(index, dict(mapping(event.get("content_block"))))
        for key, piece in without(mapping(event.get("delta")), "type").items():
            if key == "partial_json":
                self._inputs[index] = self._inputs.get(index, "") + piece
            elif key == "citation":
                block["citations"] = [*sequence(block.get("citations")), piece]
            elif key in ("text", "thinking"):
                block[key] = text_field(block, key) + piece
            elif key in block or key == "signature":
                block[key] = piece
        return block

    def _placed(self, event: Json) -> Json:
        if event["index"] not in self._places:
            self._places[event["index"]] = self._blocks_passed
            self._blocks_passed += 1
        return {**event, "index": self._places[event["index"]]}

    def _with_totals(self, event: Json, reply: Json) -> Json:
        if event["type"] != "message_delta":
            return event
        delta = {**mapping(event.get("delta")), "stop_reason": reply["stop_reason"]}
        return {**event, "delta": delta, "usage": reply["usage"]}


def tool_result(answer: Answer) -> Json:
    content: object = answer.text
    if answer.references:
        content = [{"type": "tool_reference", "tool_name": name} for name in answer.references]
    return {"type": "tool_result", "tool_use_id": answer.call.id, "content": content}


def _content(reply: Json) -> list[Json]:
    return [mapping(block) for block in sequence(reply.get("content"))]


def _is_call(block: Json) -> bool:
    return block.get("type") == "tool_use"
