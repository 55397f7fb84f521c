"""Models for the OpenAI Agents SDK that are shown only the working set. Handoffs and hosted tools always stay."""

import asyncio
import copy
from collections.abc import AsyncIterator
from contextlib import aclosing
from inspect import signature
from typing import Any, Unpack

from toolsift._errors import RequestError, needs_extra
from toolsift.integrations._shared import Sifter, SiftOptions, definition
from toolsift.messages import without_outdated

with needs_extra("openai-agents"):
    from agents import FunctionTool, Model, ModelProvider, MultiProvider

__all__ = ["ToolsiftProvider", "sift_model"]

_CALL = signature(Model.get_response)


def sift_model(model: Model, **options: Unpack[SiftOptions]) -> Model:
    """A copy of a model object, for `Agent(model=...)`."""
    if not isinstance(model, Model):
        raise RequestError(
            f"sift_model takes a Model, not {model!r:.60}. For a model's name, use ToolsiftProvider."
        )
    return _sifting(model, Sifter(**options))


class ToolsiftProvider(ModelProvider):
    """For `RunConfig(model_provider=...)`, where agents give their models by name."""

    def __init__(
        self, provider: ModelProvider | None = None, **options: Unpack[SiftOptions]
    ) -> None:
        self._provider, self._sifter = provider or MultiProvider(), Sifter(**options)

    def get_model(self, model_name: str | None) -> Model:
        return _sifting(self._provider.get_model(model_name), self._sifter)

    async def aclose(self) -> None:
        await self._provider.aclose()


def _sifting(model: Model, sifter: Sifter) -> Model:
    # `is_enabled` sees only a run's first input, and a wrapper would hide the model's own hooks from the runner.
    def sifted(*args: Any, **kwargs: Any) -> dict[str, Any]:
        call = dict(_CALL.bind_partial(model, *args).arguments, **kwargs)
        del call["self"]
        if not (
            call.get("previous_response_id") or call.get("conversation_id")
        ):  # Else the history is not here.
            definitions = [
                definition(tool.name, tool.description, tool.params_json_schema)
                if isinstance(tool, FunctionTool)
                and not tool.defer_loading
                and tool.qualified_name == tool.name
                else None
                for tool in call["tools"]
            ]
            choice = call["model_settings"].tool_choice
            call["tools"], outdated = sifter.sift(call["tools"], definitions, call["input"], choice)
            if outdated:
                call["input"] = [*without_outdated(call["input"], outdated).values()]
        return call

    async def get_response(_: Model, *args: Any, **kwargs: Any) -> Any:
        return await model.get_response(**await asyncio.to_thread(sifted, *args, **kwargs))

    async def stream_response(_: Model, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        stream: Any = model.stream_response(**await asyncio.to_thread(sifted, *args, **kwargs))
        async with aclosing(stream):
            async for event in stream:
                yield event

    twin = copy.copy(model)
    methods = {"get_response": get_response, "stream_response": stream_response}
    twin.__class__ = type(type(model).__name__, (type(model),), methods)
    twin.__dict__ = model.__dict__  # One state, so closing the copy closes what the model opened.
    return twin
