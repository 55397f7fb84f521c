"""Middleware for LangChain's and LangGraph's `create_agent`, and a retriever for its search."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Unpack
from urllib.parse import urlsplit

from toolsift._arguments import require_count
from toolsift._errors import needs_extra
from toolsift._json import Json, mapping
from toolsift._lru import LRUCache
from toolsift.integrations._adapter import (
    SiftOptions,
    ToolList,
    best_names,
    definition,
    starter_for,
    written_choice,
)
from toolsift.integrations._exchange import Edit, Exchange
from toolsift.messages import without
from toolsift.toolset import RouterCache, own_id

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.agents.middleware.tool_search import SearchHit
    from langchain_core.messages import AIMessage
    from langchain_core.tools import BaseTool
    from langchain_core.utils.function_calling import convert_to_openai_tool

    from toolsift.integrations._langchain_messages import LangChainForm
    from toolsift.integrations._langchain_stream import StreamFilter

__all__ = ["ToolsiftMiddleware", "ToolsiftRetriever"]

# Each provider's package has its own words for these.
_MODEL_FIELDS = ("model_name", "model", "model_id")
_URL_FIELDS = ("openai_api_base", "anthropic_api_url", "base_url")

_FORM = LangChainForm()
_definitions: LRUCache[int, tuple[BaseTool, Json]] = LRUCache(
    10_000, max_bytes=32 * 2**20, size_of=lambda held: len(json.dumps(held[1], default=str))
)


class ToolsiftMiddleware(AgentMiddleware[Any, Any]):
    """Shows the model the working set of the agent's tools, and answers its searches for others."""

    def __init__(self, **options: Unpack[SiftOptions]) -> None:
        self._starter = starter_for(**options)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]
    ) -> Any:
        call = self._begin(request)
        if call is None:
            return handler(request)
        response = None
        while response is None:
            try:
                with call.filtering():
                    answer = handler(call.next_request())
            except Exception as error:
                if not call.exchange.recovery.mend(str(error)):
                    raise
            else:
                response = call.read(answer)
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        call = await asyncio.to_thread(self._begin, request)
        if call is None:
            return await handler(request)
        response = None
        while response is None:
            try:
                with call.filtering():
                    answer = await handler(call.next_request())
            except Exception as error:
                if not call.exchange.recovery.mend(str(error)):
                    raise
            else:
                response = await asyncio.to_thread(call.read, answer)
        return response

    def _begin(self, request: ModelRequest[Any]) -> "_ModelCall | None":
        tools = _tool_list(request)
        body = {
            "model": _first_field(request.model, _MODEL_FIELDS),
            "tools": tools.declarations,
            "tool_choice": written_choice(request.tool_choice),
        }
        exchange = Exchange.begin(
            self._starter,
            _FORM,
            request.messages,
            body,
            instructions=str(request.system_message.text) if request.system_message else "",
            host=urlsplit(_first_field(request.model, _URL_FIELDS)).hostname or "",
        )
        if exchange is None:
            return None
        return _ModelCall(request, tools, exchange)


class _ModelCall:
    """The rounds of one call to the model."""

    def __init__(
        self, request: ModelRequest[Any], tools: ToolList[Any], exchange: Exchange[Any]
    ) -> None:
        self.exchange = exchange
        self._request = request
        self._tools = tools
        self._stream = StreamFilter()
        self.filtering = self._stream.filtering if exchange.may_search else nullcontext

    def next_request(self) -> ModelRequest[Any]:
        tools = self._tools.of(self.exchange.recovery.request)
        return self._request.override(tools=tools, messages=self.exchange.messages())

    def read(self, response: ModelResponse[Any]) -> ModelResponse[Any] | None:
        """The response for the agent, or None if there is another round."""
        if not (response.result and isinstance(response.result[0], AIMessage)):
            # A later middleware has answered in the model's place.
            self.exchange.recovery.end_unseen()
            return response
        messages: list[Any] = response.result
        written, *results = messages
        reply = self.exchange.read(written)
        shown: Any = self.exchange.shown
        self._stream.end_round(written, shown, reply)
        if reply is None:
            return None
        # LangChain has already answered a call of a structured output's tool, by its first id.
        ids = {own_id(call["id"] or ""): call["id"] for call in reply.tool_calls}
        results = [_FORM.edited(result, Edit(result_ids=ids)) for result in results]
        return replace(response, result=[reply, *results])


class ToolsiftRetriever:
    """For `ToolSearchMiddleware(retriever=...)`. It returns the best `k` tools."""

    def __init__(self, *, k: int = 5, routers: RouterCache | None = None) -> None:
        require_count("k", k)
        self._k = k
        self._routers = RouterCache() if routers is None else routers

    def retrieve(
        self, query: str, tools: Sequence[BaseTool], runtime: object = None
    ) -> list[SearchHit]:
        by_name = {tool.name: tool for tool in tools}
        definitions = [_definition(tool) for tool in tools]
        names = best_names(self._routers, definitions, query, self._k)
        return [SearchHit(by_name[name]) for name in names]


def _tool_list(request: ModelRequest[Any]) -> ToolList[Any]:
    is_structured = request.response_format is not None
    tools: ToolList[Any] = ToolList(partial(_own_tool, may_be_strict=is_structured))
    for tool in request.tools:
        if not isinstance(tool, BaseTool):
            # A provider's own tool, or a function that the agent does not run.
            function = mapping(tool.get("function")) or tool
            tools.add_fixed(tool, str(function.get("name", "")))
        elif mapping(tool.extras).get("defer_loading"):
            # The provider or another middleware loads it, and has to be given it for that.
            tools.add_fixed(tool, tool.name, is_deferred=True)
        else:
            tools.add_function(tool, _definition(tool))
    if is_structured:
        tools.reserve("")
    return tools


def _own_tool(function: Json, *, may_be_strict: bool) -> Json:
    """LangChain takes a dict for a tool that the agent is not to run."""
    parameters = function["parameters"]
    if may_be_strict:
        # With structured output, LangChain makes every tool strict. Then each parameter is
        # required, and no object may be open, so a relayed call's arguments go as text.
        properties = without(parameters["properties"], "limit")
        if "arguments" in properties:
            properties["arguments"] = {"type": "string", "description": "A JSON object."}
        parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {
        "name": function["name"],
        "description": function["description"],
        "parameters": parameters,
    }


def _definition(tool: BaseTool) -> Json:
    """Making a schema takes LangChain about as long as a selection takes, so each is made once."""
    held = _definitions.get(id(tool))
    if held is not None:
        _, made = held
        if made["name"] == tool.name and made["description"] == tool.description:
            return made
    schema = convert_to_openai_tool(tool).get("function", {}).get("parameters")
    made = definition(tool.name, tool.description, schema)
    # The tool is kept with it, so that no other object gets its id.
    _definitions.put(id(tool), (tool, made))
    return made


def _first_field(model: object, names: Sequence[str]) -> str:
    for name in names:
        value = getattr(model, name, None)
        if value and isinstance(value, str):
            return value
    return ""
