"""Give a model more tools inside the conversation, so that `tools` and its cache stay the same."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any

from toolsift._json import Json, mapping
from toolsift.messages import Answer, Declaration, Message, ToolCall, Wire, as_dict, tool_result


class Loading(Enum):
    """How a tool reaches the model after the first request."""

    GROW = "The list changes."
    RELAY = "The list changes at first. Later, a note defines it and `call_tool` calls it."
    DEFER = "Claude gets every tool as deferred, and a search's result refers to it."
    ADD = "A message defines it: Responses' `additional_tools`, or Anthropic's `tool_addition`."


def additional_tools(definitions: list[Json]) -> Json:
    return {"type": "additional_tools", "role": "developer", "tools": definitions}


def deferred(declaration: Declaration) -> Declaration:
    return replace(declaration, definition={**_unmarked(declaration), "defer_loading": True})


def addition(wire: Wire, declarations: Sequence[Declaration]) -> Json:
    """The message that defines these tools."""
    if wire.name == "responses":
        return additional_tools(wire.write_tools(declarations))
    blocks = []
    for declaration in declarations:
        tool = {"type": "tool_definition", "definition": _unmarked(declaration)}
        blocks.append({"type": "tool_addition", "tool": tool})
    return {"role": "system", "content": blocks}


class LateTools:
    """Writes late tools into a history, always in the same places for the same messages.

    Attributes:
        loaded: The tools that the history now loads.
    """

    def __init__(
        self,
        wire: Wire,
        loading: Loading,
        search_name: str,
        note_for: Callable[[list[Declaration]], str],
    ) -> None:
        self._note_for = note_for
        self._wire = wire
        self._loading = loading
        self._search_name = search_name
        self.loaded: list[Declaration] = []

    def write(
        self,
        messages: Mapping[int, Any],
        history: Sequence[Message],
        needed: Mapping[int, Sequence[Declaration]],
    ) -> list[Any]:
        """`needed` gives, by a message's index, the tools to load before the model next replies."""
        groups = {index: [message] for index, message in messages.items()}
        waiting: dict[Declaration, None] = {}
        last_reply = None
        last_input = None
        has_thought = False
        for index, message in enumerate(history):
            waiting |= dict.fromkeys(needed.get(index, ()))
            has_thought = has_thought or message.signed
            if message.role == "assistant":
                last_reply = index
                last_input = None
                continue
            if message.role in ("user", "tool"):
                last_input = index
            # Anthropic takes a system message only last, or just before a reply.
            is_models_turn = index + 1 == len(history) or history[index + 1].role == "assistant"
            if not (waiting and is_models_turn and index in groups):
                continue
            tools = list(waiting)
            if self._loading is Loading.ADD:
                groups[index].append(addition(self._wire, tools))
            elif self._loading is Loading.RELAY:
                if last_input is None or not self._add_note(groups[last_input], tools):
                    continue
            elif last_reply is not None and history[last_reply + 1].results:
                self._join_step(groups[last_reply], groups[last_reply + 1], index, tools)
            elif message.role == "user" and not has_thought:
                call, result = self._search(index, tools)
                groups[index].append({"role": "assistant", "content": [call]})
                groups[index].append({"role": "user", "content": [result]})
            else:
                # A reply of ours would lack the thinking that Claude's must start with.
                continue
            self.loaded += tools
            waiting = {}
        return [message for group in groups.values() for message in group]

    def _add_note(self, group: list[Any], tools: list[Declaration]) -> bool:
        # Many chat templates refuse a second system message, or two user messages in a row.
        noted = self._wire.with_note(group[0], self._note_for(tools))
        if noted is not None:
            group[0] = noted
        return noted is not None

    def _join_step(
        self, reply: list[Any], results: list[Any], index: int, tools: list[Declaration]
    ) -> None:
        """Add a search to the calls that the model has just made."""
        call, result = self._search(index, tools)
        said = as_dict(reply[0])
        reply[0] = {**said, "content": [*said["content"], call]}
        heard = as_dict(results[0])
        # Results come before any text. Being first, ours is also within the client's cache mark.
        results[0] = {**heard, "content": [result, *heard["content"]]}

    def _search(self, index: int, tools: list[Declaration]) -> tuple[Json, Json]:
        names = tuple(tool.name for tool in tools)
        call = ToolCall(f"toolu_toolsift_{index}", self._search_name)
        arguments = {"query": " ".join(names)}
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
        return block, tool_result(Answer(call, "", references=names))


def _unmarked(declaration: Declaration) -> Json:
    """Only a tool that is loaded from the start can carry a cache mark."""
    definition = dict(mapping(declaration.definition))
    definition.pop("cache_control", None)
    return definition
