"""OpenAI's Responses."""

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Any

from toolsift._json import Json, mapping, sequence
from toolsift.messages._choice import function_name
from toolsift.messages._fields import as_dict, text_field
from toolsift.messages._message import ToolCall
from toolsift.messages._reasoning import is_signed
from toolsift.messages._replies import Responses
from toolsift.messages.wire._base import (
    Answer,
    Declaration,
    Relaying,
    Rename,
    Shown,
    Splice,
    Wire,
    with_text,
    without,
)

_OPENING = ("response.created", "response.queued", "response.in_progress")
_ENDING = ("response.completed", "response.incomplete", "response.failed")
# Items, other than function calls, that the client has to answer.
FOR_THE_CLIENT = (
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "mcp_approval_request",
)


class ResponsesWire(Wire):
    name = "responses"
    provider = "responses"
    history_key = "input"
    system_key = "instructions"
    # No limit is documented, so Chat's is taken to hold.
    max_tools = 128

    def can_ask_again(self, request: Mapping[str, Any]) -> bool:
        return not request.get("background")

    def declarations(self, request: Mapping[str, Any]) -> list[Declaration]:
        declarations = []
        for outer in super().declarations(request):
            group = mapping(outer.definition)
            if group.get("type") != "namespace" or not sequence(group.get("tools")):
                declarations.append(outer)
                continue
            for tool in group["tools"]:
                name = function_name(mapping(tool))
                declarations.append(Declaration(tool, name, text_field(group, "name"), group))
        return declarations

    def write_tools(self, declarations: Sequence[Declaration]) -> list[Any]:
        tools = []
        namespaces: dict[str, Json] = {}
        for declaration in declarations:
            if declaration.group is None:
                tools.append(declaration.definition)
                continue
            if declaration.namespace not in namespaces:
                namespaces[declaration.namespace] = {**declaration.group, "tools": []}
                tools.append(namespaces[declaration.namespace])
            namespaces[declaration.namespace]["tools"].append(declaration.definition)
        return tools

    def with_ids(self, message: Any, rename: Rename) -> Any:
        call_id = text_field(message, "call_id")
        if rename(call_id) == call_id:
            return message
        return {**as_dict(message), "call_id": rename(call_id)}

    def with_relayed_calls(self, message: Any, relaying: Relaying) -> Any:
        item = as_dict(message)
        arguments = relaying.arguments_for(
            text_field(item, "name"), item.get("arguments"), text_field(item, "namespace")
        )
        if not (arguments and _is_call(item)):
            return message
        text = json.dumps(arguments, ensure_ascii=False)
        return {**without(item, "namespace"), "name": relaying.call_tool, "arguments": text}

    def with_note(self, message: Any, note: str) -> Json | None:
        item = as_dict(message)
        key = "content" if item.get("role") == "user" else "output"
        if key not in item:
            return None
        return {**item, key: with_text(item[key], note, "input_text")}

    def calls(self, reply: Json) -> list[ToolCall]:
        calls = []
        for item in filter(_is_call, _output(reply)):
            call = ToolCall(
                text_field(item, "call_id"),
                text_field(item, "name"),
                item.get("arguments"),
                text_field(item, "namespace"),
            )
            calls.append(call)
        return calls

    def is_signed(self, reply: Json) -> bool:
        return any(map(is_signed, _output(reply)))

    def must_end(self, reply: Json) -> bool:
        if reply.get("error") or reply.get("status") not in (None, "completed"):
            return True
        for item in _output(reply):
            if item.get("type") in FOR_THE_CLIENT or item.get("execution") == "client":
                return True
        return False

    def follow_up(self, request: Json, reply: Json, answers: Sequence[Answer]) -> list[Any]:
        read = Responses().read(copy.deepcopy(reply))
        items = read.items
        if request.get("store") is False and any(map(_is_only_a_reference, items)):
            # The server kept no reasoning for these ids to refer to.
            items = [without(item, "id") for item in items if not _is_only_a_reference(item)]
        for call, answer in zip(read.calls, answers, strict=True):
            items.append(Responses().answer(call, answer.text))
        return items

    def visible(self, reply: Json, calls: Shown, *, unsigned: bool) -> Json:
        shown = _visible_items(_output(reply), calls, unsigned)
        return {**reply, "output": list(shown.values())}

    def join_content(self, earlier: Json, later: Json) -> Json:
        return {**later, "output": [*_output(earlier), *_output(later)]}

    def splice(self) -> Splice:
        return ResponsesSplice()


class ResponsesSplice(Splice):
    """Reasoning waits for the item after it: a history is refused if it lacks that item."""

    def __init__(self) -> None:
        self._items_passed = 0
        self._events_passed = 0
        super().__init__()

    def start_round(self, *, unsigned: bool) -> None:
        super().start_round(unsigned=unsigned)
        self._items: dict[int, Json] = {}
        # The index that the client knows each of this round's items by.
        self._places: dict[int, int] = {}
        self._ending: Json = {}

    def open(self) -> list[Json]:
        opening = super().open()
        if opening:
            self.first_id = text_field(opening[0].get("response"), "id")
        return [self._numbered(event) for event in opening]

    def feed(self, event: Json) -> list[Json]:
        kind = event.get("type")
        if kind in _OPENING:
            self._opening.append(event)
            return []
        if kind in _ENDING:
            self._ending = event
            return []
        if "output_index" not in event and ("item" in event or "item_id" in event):
            event = {**event, "output_index": self._index_of(event)}
        if "output_index" not in event:
            return [*self.open(), self._numbered(event)]
        if "item" in event:
            self._items[event["output_index"]] = mapping(event["item"])
        self._held.append(event)
        item = self._items.get(event["output_index"], {})
        if item.get("type") == "reasoning" or any(map(_is_call, self._items.values())):
            return []
        return self._release(_visible_items(list(self._items.values()), (), self._unsigned))

    def whole(self, *, done: bool) -> Json | None:
        if not self._ending:
            return None
        response = mapping(self._ending.get("response"))
        return {**response, "output": response.get("output") or list(self._items.values())}

    def end_round(self, calls: Shown, reply: Json, *, final: bool) -> list[Json]:
        events = self._release(_visible_items(list(self._items.values()), calls, self._unsigned))
        if final:
            events += self.open()
            if self.first_id:
                # OpenAI's SDK raises if the id changes within a stream.
                reply = {**reply, "id": self.first_id}
            events.append(self._numbered({**self._ending, "response": reply}))
        return events

    def _index_of(self, event: Json) -> int:
        """The index of an event's item, which llama.cpp leaves out."""
        if event["type"] == "response.output_item.added":
            return len(self._items)
        item = mapping(event.get("item"))
        ids = {event.get("item_id"), item.get("id"), item.get("call_id")} - {None}
        for index, known in self._items.items():
            if ids & {known.get("id"), known.get("call_id")}:
                return index
        return max(len(self._items) - 1, 0)

    def _release(self, shown: dict[int, Json]) -> list[Json]:
        """The held events of the items that are shown, which `shown` gives by position."""
        positions = {index: position for position, index in enumerate(self._items)}
        events = []
        for event in self._held:
            index = event["output_index"]
            if index in positions and positions[index] not in shown:
                continue
            passed = [event]
            if _is_call(self._items.get(index, {})):
                passed = _call_events(event, self._items[index], shown[positions[index]])
            if index not in self._places:
                self._places[index] = self._items_passed
                self._items_passed += 1
            events += self.open()
            for each in passed:
                events.append(self._numbered({**each, "output_index": self._places[index]}))
        self._held = []
        return events

    def _numbered(self, event: Json) -> Json:
        self._events_passed += 1
        return {**event, "sequence_number": self._events_passed - 1}


def _visible_items(items: list[Json], calls: Shown, unsigned: bool) -> dict[int, Json]:
    shown_calls = iter(calls)
    shown = {}
    for position, item in enumerate(items):
        if _is_call(item):
            if call := next(shown_calls, None):
                shown[position] = _item_for(item, call)
        elif not (unsigned and is_signed(item)):
            shown[position] = item
    # Reasoning that led only to hidden calls goes with them.
    while None in calls and shown and shown[max(shown)].get("type") == "reasoning":
        del shown[max(shown)]
    return shown


def _item_for(item: Json, call: ToolCall) -> Json:
    item = {**item, "call_id": call.id}
    if call.name != item.get("name"):
        item |= {"name": call.name, "arguments": call.arguments_json}
    if call.namespace:
        item["namespace"] = call.namespace
    return item


def _call_events(event: Json, written: Json, shown: Json) -> list[Json]:
    """What the client gets for one event of a call. A relayed call's arguments are sent anew."""
    if shown.get("name") == written.get("name"):
        if "item" in event:
            return [{**event, "item": {**event["item"], "call_id": shown["call_id"]}}]
        return [event]
    kind = str(event.get("type"))
    if kind == "response.output_item.added":
        opened = {**shown, "arguments": "", "status": "in_progress"}
        delta = {
            "type": "response.function_call_arguments.delta",
            "output_index": event["output_index"],
            "item_id": shown.get("id"),
            "delta": shown["arguments"],
        }
        return [{**event, "item": opened}, delta]
    if "item" in event:
        return [{**event, "item": shown}]
    if kind.endswith(".done"):
        return [{**event, "name": shown["name"], "arguments": shown["arguments"]}]
    return []


def _output(reply: Json) -> list[Json]:
    return [mapping(item) for item in sequence(reply.get("output"))]


def _is_call(item: Json) -> bool:
    return item.get("type") == "function_call"


def _is_only_a_reference(item: Json) -> bool:
    is_reasoning = item.get("type") == "reasoning"
    return is_reasoning and not (item.get("encrypted_content") or item.get("content"))
