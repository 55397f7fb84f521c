"""Claude's own way to load tools late, which never changes `tools`, so caches and thinking blocks stay valid."""

import json
from itertools import takewhile
from typing import Any, Unpack

from toolsift._errors import ToolError
from toolsift.catalog import Tool
from toolsift.messages import RequestLike, as_dict, read_messages
from toolsift.ranking import Options, Router
from toolsift.toolset import Growth, ToolAccess, ToolSearch, derive

__all__ = ["DeferredTools"]


class DeferredTools:
    """Loads the first turn's selection and `search_tools`, and defers the rest. Later changes to the router are unseen.

    The options are those of `Router.select`.
    """

    def __init__(self, router: Router, **options: Unpack[Options]) -> None:
        self._access = ToolAccess(router, options)
        self._pair = ToolSearch(self._access, provider="anthropic")

    def tools(self, messages: RequestLike) -> list[Any]:
        """The value of `tools=`. It is the same for every request of a conversation."""
        access = self._access
        opening = list(
            takewhile(lambda message: message.role != "assistant", read_messages(messages))
        )
        working = derive(access, opening, Growth())
        loaded = access.exporter.export([*working.tools, *access.tools], "anthropic")
        if working.whole:
            return loaded
        for tool in loaded:
            tool.pop("defer_loading", None)
        for tool in loaded[len(working.tools) :]:
            tool.pop("cache_control", None)  # A deferred tool cannot carry it.
            tool["defer_loading"] = True
        return [*self._pair.definitions([self._pair.search_tool]), *loaded]

    def answer(self, block: object) -> dict[str, Any] | None:
        """The `tool_result` for a `tool_use` block that calls `search_tools`, or None for any other block."""
        call = as_dict(block)
        if call.get("type") != "tool_use" or call.get("name") != self._pair.search_name:
            return None
        result = {"type": "tool_result", "tool_use_id": call["id"]}
        try:
            names = [
                self._access.exporter.name(tool, "anthropic")
                for tool in self._pair.search(call.get("input"))
            ]
        except ToolError as error:
            return result | {
                "is_error": True,
                "content": json.dumps(error.to_dict(), ensure_ascii=False),
            }
        return result | {
            "content": [{"type": "tool_reference", "tool_name": name} for name in names]
        }

    def resolve(self, block: object) -> tuple[Tool, dict[str, Any]]:
        """The tool and arguments of any other `tool_use` block. Raises ToolError for a tool outside the filter."""
        call = as_dict(block)
        return self._pair.resolve(str(call.get("name")), call.get("input"))
