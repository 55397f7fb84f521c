"""A Pydantic AI model that makes one response of the rounds of a request, streamed or not."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from pydantic_ai import RunContext
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    ToolCallPart,
)
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from toolsift._json import Json
from toolsift.integrations._adapter import ToolList, definition, written_choice
from toolsift.integrations._exchange import Exchange
from toolsift.integrations._pydantic_ai_messages import (
    PydanticAiForm,
    is_from_claude,
    system_prompt,
)
from toolsift.integrations._sending import Starter

_Arguments = tuple[list[ModelMessage], ModelSettings | None, ModelRequestParameters]


class SiftingModel(WrapperModel):
    def __init__(self, wrapped: Model, starter: Starter) -> None:
        super().__init__(wrapped)
        self._starter = starter

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        given = (messages, model_settings, model_request_parameters)
        call = await asyncio.to_thread(self._begin, *given)
        if call is None:
            return await self.wrapped.request(*given)
        reply = None
        while reply is None:
            try:
                response = await self.wrapped.request(*call.arguments())
            except Exception as error:
                if not call.exchange.recovery.mend(str(error)):
                    raise
            else:
                reply = await call.read(response)
        return reply

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        given = (messages, model_settings, model_request_parameters)
        call = await asyncio.to_thread(self._begin, *given)
        if call is None:
            async with self.wrapped.request_stream(*given, run_context) as stream:
                yield stream
            return
        async with AsyncExitStack() as open_round:
            joined = _JoinedStream(self.wrapped, call, run_context, open_round)
            await joined.start_round()
            if call.exchange.may_search:
                yield joined
            else:
                yield joined.current
                await call.read(joined.current.get())

    async def count_tokens(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> RequestUsage:
        given = (messages, model_settings, model_request_parameters)
        call = await asyncio.to_thread(self._begin, *given)
        return await self.wrapped.count_tokens(*(call.arguments() if call else given))

    def _begin(
        self,
        messages: list[ModelMessage],
        settings: ModelSettings | None,
        parameters: ModelRequestParameters,
    ) -> "_ModelCall | None":
        tools = _tool_list(parameters)
        options: Json = dict(settings or {})
        follows_on = options.get("openai_previous_response_id") not in (None, "auto")
        body = {
            "model": self.model_name,
            "tools": tools.declarations,
            "tool_choice": written_choice(options.get("tool_choice")),
            # With either, the provider holds a part of the history.
            "conversation": follows_on or options.get("openai_conversation_id"),
        }
        instructions = system_prompt(messages)
        instructions += [part.content for part in parameters.instruction_parts or ()]
        exchange = Exchange.begin(
            self._starter,
            PydanticAiForm(),
            messages,
            body,
            instructions="\n".join(instructions),
            host=urlsplit(self.base_url or "").hostname or "",
        )
        if exchange is None:
            return None
        return _ModelCall(exchange, tools, settings, parameters)


class _ModelCall:
    """The rounds of one call to the model."""

    def __init__(
        self,
        exchange: Exchange[ModelMessage],
        tools: ToolList[ToolDefinition],
        settings: ModelSettings | None,
        parameters: ModelRequestParameters,
    ) -> None:
        self.exchange = exchange
        self.parameters = parameters
        self._tools = tools
        self._settings = settings

    def arguments(self) -> _Arguments:
        tools = self._tools.of(self.exchange.recovery.request)
        parameters = replace(self.parameters, function_tools=tools)
        return self.exchange.messages(), self._settings, parameters

    async def read(self, response: ModelResponse) -> ModelResponse | None:
        reply = await asyncio.to_thread(self.exchange.read, response)
        assert reply is None or isinstance(reply, ModelResponse)
        return reply


class _JoinedStream(StreamedResponse):
    """Text and output tools pass as they come. Other calls wait for the end of their round.

    Attributes:
        current: The stream of the round that is under way.
    """

    current: StreamedResponse

    def __init__(
        self,
        model: Model,
        call: _ModelCall,
        run_context: RunContext[Any] | None,
        open_round: AsyncExitStack,
    ) -> None:
        super().__init__(call.parameters)
        self._model = model
        self._call = call
        self._run_context = run_context
        self._open_round = open_round
        self._output_tools = {tool.name for tool in call.parameters.output_tools}
        self._rounds = 0
        self._earlier_usage = RequestUsage()
        self._reply: ModelResponse | None = None

    async def start_round(self) -> None:
        await self._open_round.aclose()
        while True:
            opening = self._model.request_stream(*self._call.arguments(), self._run_context)
            try:
                self.current = await self._open_round.enter_async_context(opening)
            except Exception as error:
                if not self._call.exchange.recovery.mend(str(error)):
                    raise
            else:
                self._rounds += 1
                return

    def get(self) -> ModelResponse:
        return self._reply or super().get()

    @property
    def usage(self) -> RequestUsage:
        return self._earlier_usage + self.current.usage

    @property
    def model_name(self) -> str:
        return self.current.model_name

    @property
    def provider_name(self) -> str | None:
        return self.current.provider_name

    @property
    def provider_url(self) -> str | None:
        return self.current.provider_url

    @property
    def timestamp(self) -> datetime:
        return self.current.timestamp

    async def close_stream(self) -> None:
        await self.current.cancel()

    def get_stream_cancel_errors(self) -> tuple[type[BaseException], ...]:
        return self.current.get_stream_cancel_errors()

    async def _get_event_iterator(self) -> AsyncIterator[ModelResponseStreamEvent]:
        reply = None
        while reply is None:
            async for event in self._passed_events():
                yield event
            if self.cancelled:
                return
            reply = await self._call.read(self.current.get())
            if reply is None:
                spent = self.usage
                await self.start_round()
                self._earlier_usage = spent
        for part in reply.parts:
            if self._is_held(part):
                yield self._parts_manager.handle_part(vendor_part_id=None, part=part)
        self._reply = reply

    async def _passed_events(self) -> AsyncIterator[ModelResponseStreamEvent]:
        """The round's events, numbered as parts of the whole. The base class adds their ends."""
        # By their index in the round, the parts that are being passed on.
        parts: dict[int, Any] = {}
        async for event in self.current:
            if isinstance(event, PartStartEvent) and self._passes(event.part):
                parts[event.index] = event.part
                yield self._put(event.index, event.part)
            elif isinstance(event, PartDeltaEvent) and event.index in parts:
                parts[event.index] = event.delta.apply(parts[event.index])
                start = self._put(event.index, parts[event.index])
                yield replace(event, index=start.index)

    def _put(self, index: int, part: Any) -> Any:
        return self._parts_manager.handle_part(vendor_part_id=(self._rounds, index), part=part)

    def _passes(self, part: object) -> bool:
        is_hidden = self._call.exchange.hides_thinking and is_from_claude(part)
        return not (is_hidden or self._is_held(part))

    def _is_held(self, part: object) -> bool:
        return isinstance(part, ToolCallPart) and part.tool_name not in self._output_tools


def definition_of(tool: ToolDefinition) -> Json:
    return definition(tool.name, tool.description, tool.parameters_json_schema)


def _tool_list(parameters: ModelRequestParameters) -> ToolList[ToolDefinition]:
    tools = ToolList(_own_tool)
    for tool in parameters.function_tools:
        # Deferred tools, and the search for them, are the framework's own to manage.
        if tool.defer_loading or tool.tool_kind:
            tools.add_fixed(tool, tool.name, is_deferred=bool(tool.defer_loading))
        else:
            tools.add_function(tool, definition_of(tool))
    for tool in parameters.output_tools:
        tools.reserve(tool.name)
    return tools


def _own_tool(function: Json) -> ToolDefinition:
    return ToolDefinition(
        name=function["name"],
        description=function["description"],
        parameters_json_schema=function["parameters"],
        strict=False,
    )
