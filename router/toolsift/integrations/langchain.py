"""Middleware for LangChain's and LangGraph's `create_agent`, and a retriever for its tool search."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Unpack

from toolsift._arguments import require_count
from toolsift._errors import needs_extra
from toolsift._json import Json
from toolsift._lru import LRUCache
from toolsift.integrations._shared import Sifter, SiftOptions, definition, search
from toolsift.messages import without_outdated
from toolsift.toolset import RouterCache

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest
    from langchain.agents.middleware.tool_search import SearchHit
    from langchain_core.tools import BaseTool
    from langchain_core.utils.function_calling import convert_to_openai_tool

__all__ = ["ToolsiftMiddleware", "ToolsiftRetriever"]

_definitions: LRUCache[int, tuple[BaseTool, Json]] = LRUCache(10_000)


class ToolsiftMiddleware(AgentMiddleware[Any, Any]):
    """Shows the model only the working set of the agent's tools."""

    def __init__(self, **options: Unpack[SiftOptions]) -> None:
        self._sifter = Sifter(**options)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]
    ) -> Any:
        return handler(self._sifted(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        return await handler(await asyncio.to_thread(self._sifted, request))

    def _sifted(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        definitions = [
            _definition(tool) if isinstance(tool, BaseTool) else None for tool in request.tools
        ]
        tools, outdated = self._sifter.sift(
            request.tools, definitions, request.messages, request.tool_choice
        )
        messages = []
        for index, kept in without_outdated(request.messages, outdated).items():
            if index in outdated:
                kept = request.messages[index].model_copy(update={"content": kept["content"]})
            messages.append(kept)
        return request.override(tools=tools, messages=messages)


class ToolsiftRetriever:
    """For `ToolSearchMiddleware(retriever=...)`. It returns the best `k` tools."""

    def __init__(self, *, k: int = 5, routers: RouterCache | None = None) -> None:
        require_count("k", k)
        self._k, self._routers = k, RouterCache() if routers is None else routers

    def retrieve(
        self, query: str, tools: Sequence[BaseTool], runtime: object = None
    ) -> list[SearchHit]:
        named = {tool.name: tool for tool in tools}
        return [
            SearchHit(named[name])
            for name in search(self._routers, [*map(_definition, tools)], query, self._k)
        ]


def _definition(tool: BaseTool) -> Json:
    """Making a schema takes LangChain about as long as a selection takes, so each is made once."""
    held = _definitions.get(id(tool))  # The tool is kept with it, so its id is not reused.
    if held is None or (held[1]["name"], held[1]["description"]) != (tool.name, tool.description):
        schema = convert_to_openai_tool(tool).get("function", {}).get("parameters")
        held = _definitions.put(id(tool), (tool, definition(tool.name, tool.description, schema)))
    return held[1]
