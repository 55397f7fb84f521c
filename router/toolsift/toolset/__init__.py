"""The tools that a model is offered: the working set, search, and trimming a request."""

from toolsift.toolset._access import ToolAccess
from toolsift.toolset._finding import SearchResult
from toolsift.toolset._outline import compact, note, search_result
from toolsift.toolset._replay import MAX_TOOLS, WHOLE_UP_TO, Growth
from toolsift.toolset._routers import RouterCache
from toolsift.toolset._search import ToolSearch, pair_names
from toolsift.toolset._trim import Trimmed, Trimmer, additional_tools
from toolsift.toolset._working_set import WorkingSet, derive, working_set

__all__ = [
    "MAX_TOOLS",
    "WHOLE_UP_TO",
    "Growth",
    "RouterCache",
    "SearchResult",
    "ToolAccess",
    "ToolSearch",
    "Trimmed",
    "Trimmer",
    "WorkingSet",
    "additional_tools",
    "compact",
    "derive",
    "note",
    "pair_names",
    "search_result",
    "working_set",
]
