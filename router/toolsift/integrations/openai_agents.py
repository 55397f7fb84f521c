"""Models for the OpenAI Agents SDK that are shown the working set, and can search for the rest.

The SDK hands every model its history as Responses items, and takes its reply in that form too.
"""

import asyncio
import copy
from collections.abc import AsyncIterator
from contextlib import aclosing
from inspect import signature
from typing import Any, Unpack

from toolsift._errors import RequestError, needs_extra
from toolsift._json import Json
from toolsift.integrations._adapter import (
    SiftOptions,
    ToolList,
    definition,
    starter_for,
    written_choice,
)
from toolsift.integrations._sending import Starter
from toolsift.messages import EventReader, write_event
from toolsift.toolset import Recovery

with needs_extra("openai-agents"):
    from agents import FunctionTool, Model, ModelProvider, ModelResponse, MultiProvider, Usage
    from openai.types.responses import Response, ResponseFunctionCallArgumentsDeltaEvent

__all__ = ["ToolsiftProvider", "sift_model"]

_SIGNATURE = signature(Model.get_response)


def sift_model(model: Model, **options: Unpack[SiftOptions]) -> Model:
    """A copy of a model object, for `Agent(model=...)`. Handoffs and hosted tools always stay."""
    if not isinstance(model, Model):
        raise RequestError(
            f"sift_model takes a Model, not {model!r:.60}. "
            "For a model's name, use ToolsiftProvider."
        )
    return _sifting(model, starter_for(**options))


class ToolsiftProvider(ModelProvider):
    """For `RunConfig(model_provider=...)`, where agents give their models by name."""

    def __init__(
        self, provider: ModelProvider | None = None, **options: Unpack[SiftOptions]
    ) -> None:
        self._provider = provider or MultiProvider()
        self._starter = starter_for(**options)

    def get_model(self, model_name: str | None) -> Model:
        return _sifting(self._provider.get_model(model_name), self._starter)

    async def aclose(self) -> None:
        await self._provider.aclose()


def _sifting(model: Model, starter: Starter) -> Model:
    """A tool's `is_enabled` would not do, as it sees only a run's first input."""

    async def get_response(_: Model, *args: Any, **kwargs: Any) -> ModelResponse:
        call = _ModelCall(model, args, kwargs)
        recovery = await asyncio.to_thread(call.begin, starter)
        if recovery is None:
            return await model.get_response(*args, **kwargs)
        return await _whole_response(call, recovery)

    async def stream_response(_: Model, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        call = _ModelCall(model, args, kwargs)
        recovery = await asyncio.to_thread(call.begin, starter)
        events: Any
        if recovery is None:
            events = model.stream_response(*args, **kwargs)
        else:
            events = _streamed_response(call, recovery)
        async with aclosing(events):
            async for event in events:
                yield event

    # A subclass, since a wrapper would hide the model's own hooks from the runner.
    twin = copy.copy(model)
    methods = {"get_response": get_response, "stream_response": stream_response}
    twin.__class__ = type(type(model).__name__, (type(model),), methods)
    # They share one state, so closing the copy closes what the model opened.
    twin.__dict__ = model.__dict__
    return twin


class _ModelCall:
    """The arguments of one call to a model, as a Responses request and back."""

    def __init__(self, model: Model, args: tuple[Any, ...], kwargs: Json) -> None:
        self.model = model
        self._given = {**_SIGNATURE.bind_partial(model, *args).arguments, **kwargs}
        del self._given["self"]
        self._tools: ToolList[Any] = ToolList(_own_tool)

    def begin(self, starter: Starter) -> Recovery | None:
        given = self._given
        for tool in given["tools"]:
            self._declare(tool)
        for handoff in given["handoffs"]:
            self._tools.reserve(handoff.tool_name)
        body = {
            "model": str(getattr(self.model, "model", "")),
            "instructions": given["system_instructions"],
            "input": given["input"],
            "tools": self._tools.declarations,
            "tool_choice": written_choice(given["model_settings"].tool_choice),
            "store": given["model_settings"].store,
            "previous_response_id": given.get("previous_response_id"),
            "conversation": given.get("conversation_id"),
        }
        return starter.begin(body, "responses", host="")

    def arguments(self, request: Json) -> Json:
        changes = {"input": request["input"], "tools": self._tools.of(request)}
        if request.get("previous_response_id"):
            changes["previous_response_id"] = request["previous_response_id"]
        return self._given | changes

    def _declare(self, tool: Any) -> None:
        is_deferred = bool(getattr(tool, "defer_loading", False))
        is_plain = isinstance(tool, FunctionTool) and tool.qualified_name == tool.name
        if is_plain and not is_deferred:
            declaration = definition(tool.name, tool.description, tool.params_json_schema)
            self._tools.add_function(tool, declaration)
        else:
            self._tools.add_fixed(tool, tool.name, is_deferred=is_deferred)


async def _whole_response(call: _ModelCall, recovery: Recovery) -> ModelResponse:
    usage = Usage()
    reply = None
    while reply is None:
        try:
            response = await call.model.get_response(**call.arguments(recovery.request))
        except Exception as error:
            if not recovery.mend(str(error)):
                raise
            continue
        usage.add(response.usage)
        body = {"id": response.response_id, "output": list(map(_as_json, response.output))}
        if response.checkpoint_reason:
            body["status"] = "incomplete"
        reply = await asyncio.to_thread(recovery.read, body)
    if recovery.changed_reply:
        response.output = Response.construct(output=reply["output"]).output
        response.usage = usage
    return response


async def _streamed_response(call: _ModelCall, recovery: Recovery) -> AsyncIterator[Any]:
    events = _Events()
    while not recovery.is_done:
        stream: Any = call.model.stream_response(**call.arguments(recovery.request))
        try:
            async with aclosing(stream):
                async for event in stream:
                    passed = recovery.feed(events.written(event))
                    if recovery.rounds is None:
                        yield event
                        continue
                    for each in events.read(passed):
                        yield each
        except Exception as error:
            if not recovery.mend(str(error)):
                raise
            continue
        for each in events.read(await asyncio.to_thread(recovery.end_stream)):
            yield each


class _Events:
    """Turns the SDK's events into the stream that a Recovery reads, and what that passes back."""

    def __init__(self) -> None:
        self._reader = EventReader()
        self._latest: dict[str, Any] = {}

    def written(self, event: Any) -> bytes:
        self._latest[event.type] = event
        return write_event(_as_json(event))

    def read(self, passed: bytes) -> list[Any]:
        return [self._typed(event.data) for event in self._reader.feed(passed) if event.data]

    def _typed(self, data: Json) -> Any:
        written = self._latest.get(data["type"])
        if written is None:
            # A Recovery writes no other kind of its own: these are a relayed call's arguments.
            return ResponseFunctionCallArgumentsDeltaEvent.construct(**data)
        event = type(written).construct(**data)
        if "response" not in data:
            return event
        # The runner reads private fields of these, which only a copy keeps.
        response = written.response.model_copy(update=dict(event.response))
        changes = {"response": response, "sequence_number": event.sequence_number}
        return written.model_copy(update=changes)


def _as_json(item: Any) -> Json:
    if isinstance(item, dict):
        return item
    dumped: Json = item.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    return dumped


def _own_tool(function: Json) -> FunctionTool:
    return FunctionTool(
        name=function["name"],
        description=function["description"],
        params_json_schema=function["parameters"],
        on_invoke_tool=_never_run,
        strict_json_schema=False,
    )


async def _never_run(context: object, arguments: str) -> None:
    raise AssertionError("Only the model is given this tool, and the runner never sees its calls.")
