"""From a request to the tools that it needs."""

from toolsift.examples import Example
from toolsift.messages import RequestLike
from toolsift.ranking._anchors import BACKGROUND_ANCHOR, NO_TOOL_ANCHOR
from toolsift.ranking._arrays import Positions
from toolsift.ranking._exact import exact_search, faiss_is_safe
from toolsift.ranking._indexed_tool import estimate_tokens
from toolsift.ranking._languages import is_english_catalog
from toolsift.ranking._negation import split_boundary
from toolsift.ranking._options import Options, check_options
from toolsift.ranking._prepare import prepare_cache
from toolsift.ranking._report import offered_as
from toolsift.ranking._router import Router
from toolsift.ranking._selection import Pick, Selection
from toolsift.ranking._sentences import PASSAGE_WIDTH, clauses_of
from toolsift.ranking._terms import TERM_BUCKETS, term_weights, terms_of
from toolsift.ranking._tool_text import tool_text

__all__ = [
    "BACKGROUND_ANCHOR",
    "NO_TOOL_ANCHOR",
    "PASSAGE_WIDTH",
    "TERM_BUCKETS",
    "Example",
    "Options",
    "Pick",
    "Positions",
    "RequestLike",
    "Router",
    "Selection",
    "check_options",
    "clauses_of",
    "estimate_tokens",
    "exact_search",
    "faiss_is_safe",
    "is_english_catalog",
    "offered_as",
    "prepare_cache",
    "split_boundary",
    "term_weights",
    "terms_of",
    "tool_text",
]
