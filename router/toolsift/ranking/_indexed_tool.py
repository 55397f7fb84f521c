"""What the indexes need of one tool."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import islice

from toolsift._text import clip, width, words_of
from toolsift.catalog import Effect, Tool, effect_of, parameter_texts
from toolsift.encoding import drop_stray_script
from toolsift.ranking._arrays import Positions, digest_of
from toolsift.ranking._identifiers import identifiers_in
from toolsift.ranking._lexical import occurrences
from toolsift.ranking._negation import split_boundary
from toolsift.ranking._sentences import PASSAGE_WIDTH
from toolsift.ranking._tool_text import text_from

_PARAMETERS_READ = 60
_BOUNDARY_WIDTH = 200
_FEW_WORDS = 7
_SERVER_PREFIX = re.compile(r"(.+?)(?:__|[./:])")
# A name that opens with one of these says what the tool does, and not where it belongs.
_COMMON_VERBS = frozenset(
    """add cancel check create delete describe edit fetch find get list modify patch post put query
    read remove run search send set start stop update write""".split()  # noqa: SIM905
)
_compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


@dataclass(frozen=True, slots=True)
class IndexedTool:
    """One tool, with the examples that it has learned. Its texts are worked out on each use."""

    tool: Tool
    learned: tuple[str, ...]

    @property
    def examples(self) -> tuple[str, ...]:
        examples = dict.fromkeys((*self.tool.examples, *self.learned))
        return tuple(clip(example, PASSAGE_WIDTH) for example in examples)

    @property
    def boundary(self) -> str:
        """What its description says that it is not for."""
        _, boundary = split_boundary(self.tool.description)
        return clip(boundary, _BOUNDARY_WIDTH)

    @property
    def refers_to(self) -> Collection[str]:
        """The names in its boundary."""
        _, boundary = split_boundary(self.tool.description)
        return identifiers_in(boundary)


@dataclass(frozen=True, slots=True)
class ToolAnalysis:
    """What a ToolTable keeps of one tool.

    Attributes:
        terms: Its occurrences, for the lexical index.
        width: Of the text that the encoder reads.
        prefix: The server or area that its name opens with, if it has one.
        readable: Whether the main encoder can read it.
        is_jargon: It is not readable, but may be a few words of English, as "Unstar a gist" is.
        tokens: The size of its schema.
        digest: Its part of the router's revision.
    """

    terms: Positions
    width: int
    source: str
    prefix: str
    effect: Effect
    has_boundary: bool
    has_examples: bool
    readable: bool
    is_jargon: bool
    tokens: int
    digest: int


def analyse(
    indexed: IndexedTool, *, reads: Callable[[str], bool], count_tokens: Callable[[str], int]
) -> ToolAnalysis:
    """Whatever this reads of a Tool must be in the key of `_analysis_cache.py`."""
    tool = indexed.tool
    examples = indexed.examples
    purpose, boundary = split_boundary(tool.description)
    parameters = list(islice(parameter_texts(tool.parameters), _PARAMETERS_READ))
    text = text_from(tool.original_name, purpose, parameters)

    # The purpose is checked alone too: English names would outvote a short foreign one.
    opening = purpose[:400]
    readable = reads(text) and reads(drop_stray_script(opening, within=opening))
    is_brief = len(purpose.split()) <= _FEW_WORDS

    about = " ".join([purpose, str(tool.annotations.get("title", "")), *tool.tags, tool.source])
    parameter_words = " ".join(
        f"{name} {description[:200]} {' '.join(values[:50])}"
        for name, description, values in parameters
    )
    fields = [tool.original_name, about, parameter_words, " ".join(examples), boundary]
    shown = {
        "name": tool.name,
        "description": tool.description,
        "parameters": dict(tool.parameters),
    }
    definition = _compact_json(shown)
    return ToolAnalysis(
        terms=occurrences(fields),
        width=width(text),
        source=tool.source,
        prefix=_prefix(tool.original_name),
        effect=effect_of(tool),
        has_boundary=bool(clip(boundary, _BOUNDARY_WIDTH)),
        has_examples=bool(examples),
        readable=readable,
        is_jargon=not readable and text.isascii() and is_brief,
        tokens=count_tokens(definition),
        digest=digest_of(ascii((tool.id, tool.requires, examples)) + definition),
    )


def estimate_tokens(text: str) -> int:
    """Four bytes a token, rounded up."""
    return (len(text.encode(errors="replace")) + 3) // 4


def _prefix(name: str) -> str:
    server = _SERVER_PREFIX.match(name)
    if server:
        return server[1]
    first, _, rest = words_of(name).partition(" ")
    if not rest or first in _COMMON_VERBS:
        return ""
    return first
