"""Claude's own way to load tools late, for a loop of your own.

It never changes `tools`, so caches and thinking blocks stay valid.
"""

import json
from itertools import takewhile
from typing import Any, Unpack

from toolsift._errors import ToolError
from toolsift.catalog import Tool
from toolsift.messages import (
    Answer,
    RequestLike,
    ToolCall,
    as_dict,
    read_messages,
    tool_result,
)
from toolsift.ranking import Options, Router
from toolsift.toolset import Growth, ToolAccess, ToolSearch, derive, directory, with_directory

__all__ = ["DeferredTools"]


class DeferredTools:
    """Loads the first turn's selection and `search_tools`, and defers the rest.

    Later changes to the router are unseen. The options are those of `Router.select`.
    """

    def __init__(self, router: Router, **options: Unpack[Options]) -> None:
        self._access = ToolAccess(router, options)
        self._pair = ToolSearch(self._access, provider="anthropic")

    def tools(self, messages: RequestLike) -> list[Any]:
        """The value of `tools=`. It is the same for every request of a conversation."""
        access = self._access
        history = read_messages(messages)
        opening = list(takewhile(lambda message: message.role != "assistant", history))
        working = derive(access, opening, Growth())
        definitions = access.exporter.export([*working.tools, *access.tools], "anthropic")
        if working.whole:
            return definitions
        for definition in definitions:
            definition.pop("defer_loading", None)
        for definition in definitions[len(working.tools) :]:
            definition.pop("cache_control", None)  # A deferred tool cannot carry it.
            definition["defer_loading"] = True

        names = self._names(directory(access, opening, working.tools))
        search_tool = with_directory(self._pair.search_tool, names, "anthropic")
        return [*self._pair.definitions([search_tool]), *definitions]

    def answer(self, block: object) -> dict[str, Any] | None:
        """The `tool_result` for a block that calls `search_tools`, or None for any other block."""
        given = as_dict(block)
        if given.get("type") != "tool_use" or given.get("name") != self._pair.search_name:
            return None
        call = ToolCall(given["id"], given["name"], given.get("input"))
        try:
            found = self._pair.search(call.arguments)
        except ToolError as error:
            text = json.dumps(error.to_dict(), ensure_ascii=False)
            return {**tool_result(Answer(call, text)), "is_error": True}
        # The note is sent only if nothing was found.
        return tool_result(Answer(call, self._pair.poor_fit_note, tuple(self._names(found))))

    def resolve(self, block: object) -> tuple[Tool, dict[str, Any]]:
        """The tool and arguments of any other call. Raises ToolError for one outside the filter."""
        call = as_dict(block)
        return self._pair.resolve(str(call.get("name")), call.get("input"))

    def _names(self, tools: list[Tool]) -> list[str]:
        return [self._access.exporter.name(tool, "anthropic") for tool in tools]
