"""Find the tools for a search that a model wrote."""

import re
from dataclasses import dataclass

from toolsift.catalog import Effect, Tool, effect_of
from toolsift.messages import (
    RequestLike,
    read_messages,
    read_request,
    request_after,
)
from toolsift.ranking import Selection
from toolsift.toolset._access import ToolAccess

_MOST_NAMED = 50
_SHORTLIST = 24
_CONTEXT_DEPTH = 80
# The query decides, and the conversation settles between tools that fit it about equally.
_CONTEXT_POWER = 0.5
_CONTEXT_FLOOR = 0.0005
_SOURCE_IN_USE = 5.0
_FITS_WELL = 0.5
_NEAREST_SHOWN = 3
_BETWEEN_NAMES = re.compile(r"[\s,;，、；|`'\"\[\]]+")


@dataclass(frozen=True)
class SearchResult:
    """Where nothing fits well, `tools` has only the nearest few, and none that destroys."""

    tools: list[Tool]
    fits_well: bool


def find_tools(access: ToolAccess, query: str, count: int, context: RequestLike) -> SearchResult:
    named = _named_in(access, query)
    if len(named) >= count:
        return SearchResult(named, True)
    selection = access.ranked(read_request(query), max(count, _SHORTLIST))
    ranked = _in_context(access, selection, context)
    if named or selection.confidence >= _FITS_WELL:
        return SearchResult(list(dict.fromkeys([*named, *ranked]))[:count], True)
    harmless = [tool for tool in ranked if effect_of(tool) is not Effect.DESTROYS]
    # A model that asks in so many words to delete something should still see the best try.
    if ranked and ranked[0] not in harmless and _asks_to_destroy(query):
        harmless.insert(0, ranked[0])
    return SearchResult(harmless[: min(count, _NEAREST_SHOWN)], False)


def _named_in(access: ToolAccess, query: str) -> list[Tool]:
    """Plain words count as names only in a query that holds nothing but names."""
    whole = access.find(query.strip())
    if whole is not None:
        return [whole]
    # Claude's own tool search is asked for names with this prefix.
    words = filter(None, _BETWEEN_NAMES.split(query.removeprefix("select:")))
    found = {word: access.find(word) for word in words}
    named = [tool for tool in found.values() if tool is not None]
    if len(named) < len(found):
        named = [tool for word, tool in found.items() if tool and not word.isalpha()]
        named += filter(access.permits, access.router.named_in(query))
    return list(dict.fromkeys(named))[:_MOST_NAMED]


def _in_context(access: ToolAccess, selection: Selection, context: RequestLike) -> list[Tool]:
    """The query's tools, reordered by how likely the conversation's next step is to need each."""
    request = request_after(read_messages(context), access.catalog)
    if not request.latest:
        return selection.tools
    expected = {pick.tool: pick.score for pick in access.ranked(request, _CONTEXT_DEPTH)}
    sources_in_use = {tool.source for tool in map(access.find, request.used) if tool}
    scores = {}
    for pick in selection:
        in_context = expected.get(pick.tool, 0.0) + _CONTEXT_FLOOR
        scores[pick.tool] = pick.score * in_context**_CONTEXT_POWER
        if pick.tool.source in sources_in_use:
            scores[pick.tool] *= _SOURCE_IN_USE
    return sorted(scores, key=lambda tool: -scores[tool])


def _asks_to_destroy(query: str) -> bool:
    return effect_of(Tool(name=query)) is Effect.DESTROYS
