"""Gemini's generateContent. A request may spell any key in camelCase or in snake_case."""

from collections.abc import Mapping, Sequence
from typing import Any

from toolsift._json import Json, camel, mapping, sequence
from toolsift.messages._fields import as_list, text_field, text_of
from toolsift.messages._message import ToolCall
from toolsift.messages.wire._base import (
    Answer,
    Declaration,
    Relaying,
    Rename,
    Shown,
    Splice,
    Wire,
    without,
)

_DECLARATIONS = ("functionDeclarations", "function_declarations")
_CALLS = ("functionCall", "function_call")
_RESPONSES = ("functionResponse", "function_response")


class GeminiWire(Wire):
    name = "gemini"
    provider = "gemini"
    history_key = "contents"
    usage_key = "usageMetadata"
    max_tools = 512
    needs_tools = ("tools", "toolConfig", "tool_config")

    def history(self, request: Mapping[str, Any]) -> Sequence[Any]:
        # The API takes one value wherever it takes a list.
        return as_list(request.get("contents"))

    def instructions(self, request: Mapping[str, Any]) -> str:
        return text_of(_value(request, "system_instruction", "parts"))

    def chosen(self, request: Mapping[str, Any]) -> tuple[str, ...]:
        names = _value(request, "tool_config", "function_calling_config", "allowed_function_names")
        return tuple(map(str, as_list(names)))

    def can_ask_again(self, request: Mapping[str, Any]) -> bool:
        return _value(request, "generation_config", "candidate_count") in (None, 1)

    def declarations(self, request: Mapping[str, Any]) -> list[Declaration]:
        declarations = []
        for tool in map(mapping, as_list(request.get("tools"))):
            if own_tools := without(tool, *_DECLARATIONS):
                declarations.append(Declaration(own_tools))
            for function in as_list(_value(tool, "function_declarations")):
                declarations.append(Declaration(function, text_field(function, "name")))
        return declarations

    def write_tools(self, declarations: Sequence[Declaration]) -> list[Any]:
        tools = [each.definition for each in declarations if not each.name]
        functions = [each.definition for each in declarations if each.name]
        if functions:
            tools.append({"functionDeclarations": functions})
        return tools

    def with_ids(self, message: Any, rename: Rename) -> Any:
        given = list(as_list(mapping(message).get("parts")))
        parts = [_part_with_id(part, rename) for part in given]
        if parts == given:
            return message
        return {**message, "parts": parts}

    def with_relayed_calls(self, message: Any, relaying: Relaying) -> Any:
        parts = [_relayed_part(mapping(part), relaying) for part in as_list(message["parts"])]
        return {**message, "parts": parts}

    def with_note(self, message: Any, note: str) -> Json | None:
        *earlier, last = as_list(message["parts"])
        for key in _RESPONSES:
            if key in last:
                # A reply to calls must have just as many parts as there were calls.
                response = {**mapping(last[key].get("response")), "note": note.strip()}
                return {
                    **message,
                    "parts": [*earlier, {**last, key: {**last[key], "response": response}}],
                }
        return {**message, "parts": [*earlier, last, {"text": note}]}

    def calls(self, reply: Json) -> list[ToolCall]:
        calls = []
        for part in filter(_is_call, _parts(reply)):
            call = part["functionCall"]
            name = text_field(call, "name")
            calls.append(ToolCall(text_field(call, "id"), name, call.get("args")))
        return calls

    def must_end(self, reply: Json) -> bool:
        return _candidate(reply).get("finishReason") not in (None, "STOP")

    def follow_up(self, request: Json, reply: Json, answers: Sequence[Answer]) -> list[Any]:
        results = []
        for answer in answers:
            result = {"name": answer.call.name, "response": {"output": answer.text}}
            results.append({"functionResponse": _with_id(result, answer.call.id)})
        said = [part for part in _parts(reply) if part != {"text": ""}]
        return [{"role": "model", "parts": said}, {"role": "user", "parts": results}]

    def visible(self, reply: Json, calls: Shown, *, unsigned: bool) -> Json:
        if not calls:
            return reply
        return _with_parts(reply, _visible_parts(_parts(reply), calls))

    def join_content(self, earlier: Json, later: Json) -> Json:
        said = [part for part in _parts(earlier) if part != {"text": ""}]
        if not said:
            return later
        return _with_parts(later, [*said, *_parts(later)])

    def splice(self) -> Splice:
        return GeminiSplice()


class GeminiSplice(Splice):
    """Each event is a small reply. Calls come whole."""

    def start_round(self, *, unsigned: bool) -> None:
        super().start_round(unsigned=unsigned)
        self._parts: list[Json] = []
        self._held_parts: list[Json] = []
        self._last: Json = {}
        self._is_finished = False

    def feed(self, event: Json) -> list[Json]:
        parts = _parts(event)
        self._parts += parts
        candidate = {**_candidate(self._last), **_candidate(event)}
        self._last = {**self._last, **event, "candidates": [candidate] if candidate else []}
        is_blocked = mapping(event.get("promptFeedback")).get("blockReason")
        if candidate.get("finishReason") or is_blocked:
            self._is_finished = True
        if self._held_parts or self._is_finished or any(map(_is_call, parts)):
            self._held_parts += parts
            return []
        self.open()
        return [event]

    def whole(self, *, done: bool) -> Json | None:
        if not self._is_finished:
            return None
        return _with_parts(self._last, self._parts)

    def end_round(self, calls: Shown, reply: Json, *, final: bool) -> list[Json]:
        parts = _visible_parts(self._held_parts, calls)
        if final:
            return [_with_parts(reply, parts)]
        if not text_of(parts):
            return []
        self.open()
        candidate = without(_candidate(reply), "finishReason")
        return [_with_parts({**reply, "candidates": [candidate]}, parts)]


def _value(holder: Any, *path: str) -> Any:
    for key in path:
        holder = mapping(holder).get(key, mapping(holder).get(camel(key)))
    return holder


def _candidate(reply: Json) -> Json:
    return mapping(next(iter(sequence(reply.get("candidates"))), None))


def _parts(reply: Json) -> list[Json]:
    content = mapping(_candidate(reply).get("content"))
    return [mapping(part) for part in sequence(content.get("parts"))]


def _with_parts(reply: Json, parts: list[Json]) -> Json:
    if not _candidate(reply):
        return without(reply, "candidates")
    content = {"role": "model", "parts": parts or [{"text": ""}]}
    return {**reply, "candidates": [{**_candidate(reply), "content": content}]}


def _is_call(part: Json) -> bool:
    return isinstance(part.get("functionCall"), dict)


def _with_id(call_or_response: Json, call_id: str) -> Json:
    """Ids are optional, and Vertex AI refuses the key."""
    if call_id:
        return {**call_or_response, "id": call_id}
    return without(call_or_response, "id")


def _part_with_id(part: Any, rename: Rename) -> Any:
    for key in (*_CALLS, *_RESPONSES):
        call_id = text_field(mapping(part).get(key), "id")
        if rename(call_id) != call_id:
            return {**part, key: _with_id(part[key], rename(call_id))}
    return part


def _relayed_part(part: Json, relaying: Relaying) -> Json:
    """A response carries the name of its call, so it changes too."""
    for key in (*_CALLS, *_RESPONSES):
        holder = mapping(part.get(key))
        arguments = relaying.arguments_for(text_field(holder, "name"), holder.get("args"))
        if arguments and key in _CALLS:
            return {**part, key: {**holder, "name": relaying.call_tool, "args": arguments}}
        if arguments:
            return {**part, key: {**holder, "name": relaying.call_tool}}
    return part


def _visible_parts(parts: list[Json], calls: Shown) -> list[Json]:
    shown_calls = iter(calls)
    shown = []
    # Only the first call of a reply is signed, and a first call with no signature is refused.
    signature: Json = {}
    for part in parts:
        if not _is_call(part):
            shown.append(part)
            continue
        if call := next(shown_calls):
            written = {**part["functionCall"], "name": call.name, "args": call.arguments or {}}
            shown.append({**signature, **part, "functionCall": _with_id(written, call.id)})
            signature = {}
        elif "thoughtSignature" in part:
            signature = {"thoughtSignature": part["thoughtSignature"]}
    return shown
