"""Put a streamed reply together into the body that an unstreamed one would have."""

import json
from typing import Any

from toolsift._errors import AgentError
from toolsift._json import Json, mapping, sequence

_PROSE = frozenset(
    ("content", "refusal", "reasoning", "reasoning_content", "thinking", "text", "summary", "data")
)
_UNFINISHED = "the stream ended before the reply did"


class ChatStream:
    """The SDK's own accumulator fails without `index`, and fuses calls that share one."""

    def __init__(self) -> None:
        self._message: Json = {}
        self._calls: list[Json] = []
        self._finish = self._usage = None

    def feed(self, chunk: Json) -> str:
        """Take a chunk, and return the text that it adds."""
        self._usage = chunk.get("usage") or self._usage
        choice: Json = next(
            (each for each in sequence(chunk.get("choices")) if not each.get("index")), {}
        )
        self._finish = choice.get("finish_reason") or self._finish
        delta = dict(mapping(choice.get("delta")))
        for fragment in sequence(delta.pop("tool_calls", None)):
            self._add(fragment)
        _merge(self._message, delta)
        return content if isinstance(content := delta.get("content"), str) else ""

    @property
    def is_finished(self) -> bool:
        return self._finish is not None

    def whole(self) -> Json:
        if not self.is_finished:
            raise AgentError(_UNFINISHED)
        calls = [
            {key: value for key, value in call.items() if key != "index"} for call in self._calls
        ]
        choice = {"message": {**self._message, "tool_calls": calls}, "finish_reason": self._finish}
        return {"choices": [choice], "usage": self._usage}

    def _add(self, fragment: Json) -> None:
        function = dict(mapping(fragment.get("function")))
        arguments = function.pop("arguments", None)
        text = (
            ""
            if arguments is None
            else arguments
            if isinstance(arguments, str)
            else json.dumps(arguments)
        )
        call = self._owner(fragment.get("index"), fragment.get("id"), function.get("name"), text)
        if call is None:
            call = {"index": fragment.get("index"), "function": {"arguments": ""}}
            self._calls.append(call)
        call["id"] = call.get("id") or fragment.get("id")
        held = call["function"]["arguments"]
        # Some servers open a call with "{}", and some end it by sending all its arguments again.
        replaces = (held == "{}" and text.startswith("{")) or (held == text and is_whole(held))
        call["function"]["arguments"] = text if replaces else held + text
        _merge(call, {**fragment, "index": None, "id": None, "function": function})

    def _owner(self, index: int | None, id: str | None, name: str | None, text: str) -> Json | None:
        """The call that a fragment belongs to, or None if it starts one."""
        placed = [call for call in self._calls if index is None or call["index"] in (None, index)]
        if not placed:
            return None
        same = [call for call in placed if id and call["id"] == id]
        call = (same or placed)[-1]
        before = call["function"]
        if not name or not before.get("name"):
            return call
        if id and call["id"] and not same:
            return None
        if name != before["name"]:
            # The rest of a name comes bare, before any argument.
            return call if call["id"] and not id and not before["arguments"] else None
        return (
            None
            if (not id or text not in ("", before["arguments"])) and is_whole(before["arguments"])
            else call
        )


class ResponsesStream:
    def __init__(self) -> None:
        self._items: list[Json] = []
        self._response: Json | None = None

    def feed(self, event: Json) -> str:
        """Take an event, and return the text that it adds."""
        kind = event.get("type")
        if kind == "error":
            raise AgentError(str(event.get("message")))
        if kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._response = event["response"]
        return (
            str(event["delta"])
            if kind in ("response.output_text.delta", "response.refusal.delta")
            else ""
        )

    def whole(self) -> Json:
        if self._response is None:
            raise AgentError(_UNFINISHED)
        return {**self._response, "output": self._response.get("output") or self._items}


def _merge(whole: Json, delta: Json) -> None:
    """Prose comes in pieces. Any other text that comes again unchanged, such as a role, is a repeat."""
    for key, value in delta.items():
        held: Any = whole.get(key)
        if value is None:
            continue
        if isinstance(value, dict):
            whole[key] = held = mapping(held)
            _merge(held, value)
        elif isinstance(value, list):
            whole[key] = held = sequence(held)
            for item in value:
                if held and _continues(mapping(held[-1]), mapping(item)):
                    _merge(held[-1], item)
                else:
                    held.append(item)
        elif isinstance(value, str) and isinstance(held, str):
            whole[key] += value if key in _PROSE or value != held else ""
        elif isinstance(value, str) and isinstance(held, list):
            held += [{"type": "text", "text": value}] if value else []
        else:
            whole[key] = value


def _continues(block: Json, item: Json) -> bool:
    """Whether this is more of a block of reasoning, which its signature ends."""
    is_prose = block.get("type") in (
        "thinking",
        "reasoning.text",
        "reasoning.summary",
    ) and not block.get("signature")
    return is_prose and (block["type"], block.get("index")) == (item.get("type"), item.get("index"))


def is_whole(text: str) -> bool:
    """Whether it is a complete JSON object."""
    try:
        return text.rstrip().endswith("}") and isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False
