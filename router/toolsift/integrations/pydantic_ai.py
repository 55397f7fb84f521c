"""A capability for Pydantic AI, and a strategy for its tool search."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import zip_longest
from typing import Any, Unpack

from toolsift._arguments import require_count
from toolsift._errors import needs_extra
from toolsift.integrations._adapter import SiftOptions, best_names, starter_for
from toolsift.toolset import RouterCache

with needs_extra("pydantic-ai"):
    from pydantic_ai import RunContext
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models import Model
    from pydantic_ai.tools import ToolDefinition

    from toolsift.integrations._pydantic_ai_model import SiftingModel, definition_of

__all__ = ["Toolsift", "search_strategy"]

Strategy = Callable[
    [RunContext[Any], Sequence[str], Sequence[ToolDefinition]], Awaitable[list[str]]
]


class Toolsift(AbstractCapability[Any]):
    """Shows the model the working set of the agent's tools, and answers its searches for others.

    Output tools always stay.
    """

    def __init__(self, **options: Unpack[SiftOptions]) -> None:
        self._starter = starter_for(**options)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_wrapper_model(self, model: Model) -> Model:
        # `wrap_model_request` would not do, as it may ask the model only once.
        return SiftingModel(model, self._starter)


def search_strategy(*, k: int = 5, routers: RouterCache | None = None) -> Strategy:
    """For `ToolSearch(strategy=...)`. It returns the best `k` tools for each query."""
    require_count("k", k)
    cache = RouterCache() if routers is None else routers

    async def strategy(
        _: RunContext[Any], queries: Sequence[str], tools: Sequence[ToolDefinition]
    ) -> list[str]:
        definitions = [definition_of(tool) for tool in tools]
        rankings = []
        for query in queries:
            rankings.append(await asyncio.to_thread(best_names, cache, definitions, query, k))
        # The framework may cut the list, so each query's best comes before any query's second.
        names: list[str] = []
        for same_rank in zip_longest(*rankings):
            names += filter(None, same_rank)
        return list(dict.fromkeys(names))

    return strategy
