"""A message, whichever provider's form it was written in."""

import json
import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Literal

from toolsift._json import Json, mapping, sequence

# "other" is an item that nobody says, such as a reference to one that the provider has stored.
Role = Literal["system", "user", "assistant", "tool", "other"]

SEARCH_TOOL = "search_tools"
CALL_TOOL = "call_tool"
# toolsift's two tools take this prefix, as often as needed, where the catalog has their names.
OWN_TOOL_PREFIX = "toolsift_"
_OWN_TOOL = re.compile(f"(?:{OWN_TOOL_PREFIX})*({SEARCH_TOOL}|{CALL_TOOL})")


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call as the model wrote it. `arguments` is JSON text or a value, as it came."""

    id: str
    name: str
    arguments: object = None
    namespace: str = ""

    @property
    def arguments_json(self) -> str:
        if isinstance(self.arguments, str):
            return self.arguments
        return json.dumps(self.arguments or {}, ensure_ascii=False, default=str)

    def is_search(self, catalog_names: Container[str]) -> bool:
        """Whether this calls toolsift's `search_tools`, and not a catalog's tool of that name."""
        return self._own_tool(catalog_names) == SEARCH_TOOL

    def is_relayed(self, catalog_names: Container[str]) -> bool:
        """Whether this goes through toolsift's `call_tool`."""
        return self._own_tool(catalog_names) == CALL_TOOL

    def target(self, catalog_names: Container[str]) -> str:
        """The name of the tool that runs, directly or through `call_tool`. A search has none."""
        own_tool = self._own_tool(catalog_names)
        if own_tool is None:
            return self.name
        name = json_object(self.arguments).get("name")
        if own_tool == CALL_TOOL and isinstance(name, str):
            return name
        return ""

    def _own_tool(self, catalog_names: Container[str]) -> str | None:
        match = _OWN_TOOL.fullmatch(self.name)
        if match is None or self.name in catalog_names:
            return None
        return match[1]


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What a call gave back.

    Attributes:
        references: The tools that it points to with Anthropic's `tool_reference` blocks.
    """

    call_id: str
    text: str
    references: tuple[str, ...] = ()

    def found_tools(self) -> list[str]:
        """The names that it lists, if it answers a search."""
        names = []
        for tool in sequence(json_object(self.text).get("tools")):
            name = mapping(tool).get("name")
            if isinstance(name, str):
                names.append(name)
        return names


@dataclass(frozen=True, slots=True)
class Message:
    """One message, or one item of a Responses history.

    Attributes:
        role: A message that holds nothing but results has the role "tool" in every form.
        text: What its author says, without results and reasoning.
        signed: Whether it holds reasoning that the provider has bound to the tool list.
        loaded: The tools whose definitions the provider loads from it.
        declared: The tools that it adds or withdraws by name, which the request has to declare.
    """

    role: Role
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()
    signed: bool = False
    loaded: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()

    @property
    def is_user_turn(self) -> bool:
        return self.role == "user" and bool(self.text)

    def estimated_tokens(self) -> int:
        characters = len(self.text)
        for call in self.calls:
            characters += len(call.arguments_json)
        for result in self.results:
            characters += len(result.text)
        return characters // 4


def json_object(value: object) -> Json:
    """The object in a model's JSON, or an empty one: what a model writes may be anything."""
    if not isinstance(value, str):
        return mapping(value)
    try:
        return mapping(json.loads(value))
    except (ValueError, RecursionError):
        return {}
