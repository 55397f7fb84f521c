"""A capability for Pydantic AI, and a strategy for its tool search."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, Unpack

from toolsift._arguments import require_count
from toolsift._errors import needs_extra
from toolsift._json import Json
from toolsift.integrations._shared import Sifter, SiftOptions, definition, search
from toolsift.toolset import RouterCache

with needs_extra("pydantic-ai"):
    from pydantic_ai import RunContext
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.messages import (
        ModelMessage,
        ModelResponse,
        TextPart,
        ThinkingPart,
        ToolCallPart,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.tools import ToolDefinition

__all__ = ["Toolsift", "search_strategy"]


class Toolsift(AbstractCapability[Any]):
    """Shows the model only the working set of the agent's function tools. Output tools always stay."""

    def __init__(self, **options: Unpack[SiftOptions]) -> None:
        self._sifter = Sifter(**options)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: Callable[[ModelRequestContext], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        return await handler(await asyncio.to_thread(self._sifted, request_context))

    def _sifted(self, request: ModelRequestContext) -> ModelRequestContext:
        parameters = request.model_request_parameters
        # Deferred tools, and the search for them, are the framework's own to manage.
        definitions = [
            None if tool.defer_loading or tool.tool_kind else _definition(tool)
            for tool in parameters.function_tools
        ]
        history, choice = (
            [*map(_message, request.messages)],
            (request.model_settings or {}).get("tool_choice"),
        )
        tools, outdated = self._sifter.sift(parameters.function_tools, definitions, history, choice)
        messages = [
            replace(message, parts=[part for part in message.parts if not _is_signed(part)])
            if index in outdated and isinstance(message, ModelResponse)
            else message
            for index, message in enumerate(request.messages)
        ]
        return replace(
            request,
            messages=messages,
            model_request_parameters=replace(parameters, function_tools=tools),
        )


def search_strategy(
    *, k: int = 5, routers: RouterCache | None = None
) -> Callable[[RunContext[Any], Sequence[str], Sequence[ToolDefinition]], Awaitable[list[str]]]:
    """For `ToolSearch(strategy=...)`. It returns the best `k` tools for each query, with the best of each first."""
    require_count("k", k)
    cache = RouterCache() if routers is None else routers

    async def strategy(
        _: RunContext[Any], queries: Sequence[str], tools: Sequence[ToolDefinition]
    ) -> list[str]:
        definitions = [*map(_definition, tools)]
        found = [await asyncio.to_thread(search, cache, definitions, query, k) for query in queries]
        return list(dict.fromkeys(name for rank in zip_longest(*found) for name in rank if name))

    return strategy


def _definition(tool: ToolDefinition) -> Json:
    return definition(tool.name, tool.description, tool.parameters_json_schema)


def _is_signed(part: object) -> bool:
    if not (isinstance(part, ThinkingPart) and part.signature):
        return False
    relayed = str((part.provider_details or {}).get("format")).startswith(
        "anthropic"
    )  # As OpenRouter marks it.
    return relayed or part.provider_name in ("anthropic", "bedrock")


def _message(message: ModelMessage) -> Json:
    blocks: list[Json] = []
    for part in message.parts:
        if isinstance(part, UserPromptPart | TextPart):
            pieces = [part.content] if isinstance(part.content, str) else part.content
            blocks += (
                {"type": "text", "text": getattr(piece, "content", piece)} for piece in pieces
            )
        elif isinstance(part, ToolCallPart):
            blocks.append({"type": "tool_use", "name": part.tool_name})
        elif _is_signed(part) or part.part_kind == "tool-return":
            blocks.append({"type": "thinking" if _is_signed(part) else "tool_result"})
    return {
        "role": "assistant" if isinstance(message, ModelResponse) else "user",
        "content": blocks,
    }
