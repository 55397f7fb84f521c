"""The tools that a model is offered: the working set, search, and trimming a request."""

from toolsift.toolset._access import ToolAccess
from toolsift.toolset._directory import directory, directory_of_sources, opening_of, with_directory
from toolsift.toolset._finding import SearchResult
from toolsift.toolset._late_tools import additional_tools
from toolsift.toolset._marks import own_id
from toolsift.toolset._outline import compact, note, search_result
from toolsift.toolset._recovery import Recovery, Trimmed, with_betas
from toolsift.toolset._replay import MAX_TOOLS, WHOLE_UP_TO, Growth
from toolsift.toolset._report import offered_in
from toolsift.toolset._rounds import MAX_ROUNDS, Rounds, Search, Verdict
from toolsift.toolset._routers import RouterCache
from toolsift.toolset._search import ToolSearch, pair_names
from toolsift.toolset._trim import Trimmer
from toolsift.toolset._working_set import WorkingSet, derive, working_set

__all__ = [
    "MAX_ROUNDS",
    "MAX_TOOLS",
    "WHOLE_UP_TO",
    "Growth",
    "Recovery",
    "Rounds",
    "RouterCache",
    "Search",
    "SearchResult",
    "ToolAccess",
    "ToolSearch",
    "Trimmed",
    "Trimmer",
    "Verdict",
    "WorkingSet",
    "additional_tools",
    "compact",
    "derive",
    "directory",
    "directory_of_sources",
    "note",
    "offered_in",
    "opening_of",
    "own_id",
    "pair_names",
    "search_result",
    "with_betas",
    "with_directory",
    "working_set",
]
