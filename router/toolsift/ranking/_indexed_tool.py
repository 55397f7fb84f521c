"""What the indexes need of one tool. It is worked out once, and kept while the tool is the same."""

import json
import re
from collections.abc import Callable
from itertools import islice

from toolsift._text import clip, width, words_of
from toolsift.catalog import Tool, effect_of, parameter_texts
from toolsift.encoding import drop_stray_script
from toolsift.ranking._identifiers import identifiers_in
from toolsift.ranking._lexical import occurrences
from toolsift.ranking._negation import split_boundary
from toolsift.ranking._sentences import PASSAGE_WIDTH
from toolsift.ranking._tool_text import text_from

_PARAMETERS_READ = 60
_FEW_WORDS = 7
_SERVER_PREFIX = re.compile(r"(.+?)(?:__|[./:])")
# A name that opens with one of these says what the tool does, and not where it belongs.
_COMMON_VERBS = frozenset(
    """add cancel check create delete describe edit fetch find get list modify patch post put query
    read remove run search send set start stop update write""".split()  # noqa: SIM905
)
_compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


class IndexedTool:
    """One tool, with the examples that it has learned.

    Attributes:
        text: What the encoder reads of it.
        terms: Its occurrences, for the lexical index.
        boundary: What its description says that it is not for.
        refers_to: The names in that boundary.
        prefix: The server or area that its name opens with, if it has one.
        readable: Whether the main encoder can read it.
        is_jargon: It is not readable, but may be a few words of English, as "Unstar a gist" is.
        tokens: The size of its schema.
    """

    __slots__ = (
        "boundary",
        "effect",
        "examples",
        "is_jargon",
        "learned",
        "prefix",
        "readable",
        "refers_to",
        "terms",
        "text",
        "tokens",
        "tool",
        "width",
    )

    def __init__(
        self,
        tool: Tool,
        learned: tuple[str, ...],
        reads: Callable[[str], bool],
        count_tokens: Callable[[str], int],
    ) -> None:
        self.tool = tool
        self.learned = learned
        self.effect = effect_of(tool)
        self.prefix = _prefix(tool.original_name)
        examples = dict.fromkeys((*tool.examples, *learned))
        self.examples = tuple(clip(example, PASSAGE_WIDTH) for example in examples)

        purpose, boundary = split_boundary(tool.description)
        self.boundary = clip(boundary, 200)
        self.refers_to = identifiers_in(boundary)
        parameters = list(islice(parameter_texts(tool.parameters), _PARAMETERS_READ))
        self.text = text_from(tool.original_name, purpose, parameters)
        self.width = width(self.text)

        # The purpose is checked alone too: English names would outvote a short foreign one.
        opening = purpose[:400]
        self.readable = reads(self.text) and reads(drop_stray_script(opening, within=opening))
        is_brief = len(purpose.split()) <= _FEW_WORDS
        self.is_jargon = not self.readable and self.text.isascii() and is_brief

        about = " ".join([purpose, str(tool.annotations.get("title", "")), *tool.tags, tool.source])
        parameter_words = " ".join(
            f"{name} {description[:200]} {' '.join(values[:50])}"
            for name, description, values in parameters
        )
        self.terms = occurrences(
            [tool.original_name, about, parameter_words, " ".join(self.examples), boundary]
        )
        shown = {
            "name": tool.name,
            "description": tool.description,
            "parameters": dict(tool.parameters),
        }
        self.tokens = count_tokens(_compact_json(shown))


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
