"""Put a streamed reply together into the body that an unstreamed one would have."""

import json
from typing import Any

from toolsift._errors import AgentError
from toolsift._json import Json, mapping, sequence

# Fields whose text comes in pieces. Other text that comes twice, such as a role, is a repeat.
_PROSE = frozenset(
    ("content", "refusal", "reasoning", "reasoning_content", "thinking", "text", "summary", "data")
)
_REASONING_BLOCKS = ("thinking", "reasoning.text", "reasoning.summary")
_UNFINISHED = "the stream ended before the reply did"


class ChatStream:
    """The SDK's own accumulator fails without `index`, and fuses calls that share one."""

    def __init__(self) -> None:
        self._message: Json = {}
        self._calls: list[Json] = []
        self._finish_reason = None
        self._usage = None

    @property
    def is_finished(self) -> bool:
        return self._finish_reason is not None

    def feed(self, chunk: Json) -> str:
        """Take a chunk, and return the text that it adds."""
        self._usage = chunk.get("usage") or self._usage
        choice = _first_choice(chunk)
        self._finish_reason = choice.get("finish_reason") or self._finish_reason
        delta = dict(mapping(choice.get("delta")))
        for fragment in sequence(delta.pop("tool_calls", None)):
            self._add_fragment(fragment)
        _merge(self._message, delta)
        content = delta.get("content")
        if isinstance(content, str):
            return content
        return ""

    def whole(self) -> Json:
        if not self.is_finished:
            raise AgentError(_UNFINISHED)
        calls = []
        for call in self._calls:
            calls.append({key: value for key, value in call.items() if key != "index"})
        message = {**self._message, "tool_calls": calls}
        choice = {"message": message, "finish_reason": self._finish_reason}
        return {"choices": [choice], "usage": self._usage}

    def _add_fragment(self, fragment: Json) -> None:
        function = dict(mapping(fragment.get("function")))
        text = _as_text(function.pop("arguments", None))
        call = self._call_of(fragment.get("index"), fragment.get("id"), function.get("name"), text)
        if call is None:
            call = {"index": fragment.get("index"), "function": {"arguments": ""}}
            self._calls.append(call)
        call["id"] = call.get("id") or fragment.get("id")

        # Some servers open a call with "{}", and some end it by sending all its arguments again.
        so_far = call["function"]["arguments"]
        was_placeholder = so_far == "{}" and text.startswith("{")
        is_repeat = so_far == text and is_whole(so_far)
        if was_placeholder or is_repeat:
            call["function"]["arguments"] = text
        else:
            call["function"]["arguments"] += text
        _merge(call, {**fragment, "index": None, "id": None, "function": function})

    def _call_of(
        self, index: int | None, call_id: str | None, name: str | None, text: str
    ) -> Json | None:
        """The call that a fragment belongs to, or None if it starts one."""
        at_index = [call for call in self._calls if index is None or call["index"] in (None, index)]
        if not at_index:
            return None
        with_id = [call for call in at_index if call_id and call["id"] == call_id]
        call = (with_id or at_index)[-1]
        function = call["function"]
        if not name or not function.get("name"):
            return call
        if call_id and call["id"] and not with_id:
            return None
        if name != function["name"]:
            # The rest of a name comes bare, before any argument.
            is_rest_of_name = call["id"] and not call_id and not function["arguments"]
            return call if is_rest_of_name else None
        # The same name after whole arguments is a second call, unless it only repeats the first.
        is_repeat = call_id and text in ("", function["arguments"])
        if is_whole(function["arguments"]) and not is_repeat:
            return None
        return call


class ResponsesStream:
    def __init__(self) -> None:
        self._items: list[Json] = []
        self._response: Json | None = None

    def feed(self, event: Json) -> str:
        """Take an event, and return the text that it adds."""
        kind = event.get("type")
        if kind == "error":
            raise AgentError(str(event.get("message")))
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            return str(event["delta"])
        if kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._response = event["response"]
        return ""

    def whole(self) -> Json:
        if self._response is None:
            raise AgentError(_UNFINISHED)
        # Some servers leave the output out of the last event.
        return {**self._response, "output": self._response.get("output") or self._items}


def _first_choice(chunk: Json) -> Json:
    for choice in sequence(chunk.get("choices")):
        if not choice.get("index"):
            return mapping(choice)
    return {}


def _as_text(arguments: object) -> str:
    if arguments is None:
        return ""
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments)


def _merge(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        held: Any = whole.get(key)
        if value is None:
            continue
        if isinstance(value, dict):
            whole[key] = mapping(held)
            _merge(whole[key], value)
        elif isinstance(value, list):
            whole[key] = sequence(held)
            _merge_items(whole[key], value)
        elif isinstance(value, str) and isinstance(held, str):
            if key in _PROSE or value != held:
                whole[key] += value
        elif isinstance(value, str) and isinstance(held, list):
            # The content began as blocks of reasoning, and goes on as plain text.
            if value:
                held.append({"type": "text", "text": value})
        else:
            whole[key] = value


def _merge_items(held: list[Any], items: list[Any]) -> None:
    for item in items:
        if held and _continues(mapping(held[-1]), mapping(item)):
            _merge(held[-1], item)
        else:
            held.append(item)


def _continues(block: Json, item: Json) -> bool:
    """Whether this is more of a block of reasoning, which its signature ends."""
    if block.get("type") not in _REASONING_BLOCKS or block.get("signature"):
        return False
    return block["type"] == item.get("type") and block.get("index") == item.get("index")


def is_whole(text: str) -> bool:
    """Whether it is a complete JSON object."""
    try:
        return text.rstrip().endswith("}") and isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False
