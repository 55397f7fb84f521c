"""What the indexes need of one tool. It is worked out once and kept for as long as the tool is unchanged."""

import json
import re
from collections.abc import Callable
from itertools import islice

from toolsift._text import clip, width
from toolsift.catalog import Tool, parameter_texts
from toolsift.encoding import drop_stray_script
from toolsift.ranking._lexical import occurrences
from toolsift.ranking._negation import split_boundary
from toolsift.ranking._tool_text import text_from

_PARAMETERS_READ = 60
_FEW_WORDS = 7
_TOKEN = re.compile(r"`([^`\s]{1,200})`|([A-Za-z0-9_][A-Za-z0-9_./:-]{0,200})(\(\))?")
_MARKED = re.compile(r"[_./:-]|[a-z][A-Z0-9]|[A-Z]{2}[a-z]")
_compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


class Entry:
    __slots__ = (
        "boundary",
        "doubtful",
        "examples",
        "learned",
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
        self.tool, self.learned = tool, learned
        purpose, boundary = split_boundary(tool.description)
        described = list(islice(parameter_texts(tool.parameters), _PARAMETERS_READ))
        self.text = text_from(tool.original_name, purpose, described)
        self.width = width(self.text)
        # English names and parameters would outvote a short description in another language.
        self.readable = reads(self.text) and reads(
            drop_stray_script(purpose[:400], within=purpose[:400])
        )
        # A few words of jargon, such as "Unstar a gist", can pass for another language.
        self.doubtful = (
            not self.readable and self.text.isascii() and len(purpose.split()) <= _FEW_WORDS
        )
        self.boundary = clip(boundary, 200)
        self.refers_to = identifiers_in(boundary)
        self.examples = tuple(
            clip(example, 420) for example in dict.fromkeys((*tool.examples, *learned))
        )
        parameters = " ".join(
            f"{name} {description[:200]} {' '.join(values[:50])}"
            for name, description, values in described
        )
        about = " ".join([purpose, str(tool.annotations.get("title", "")), *tool.tags, tool.source])
        self.terms = occurrences(
            [tool.original_name, about, parameters, " ".join(self.examples), boundary]
        )
        shown = {
            "name": tool.name,
            "description": tool.description,
            "parameters": dict(tool.parameters),
        }
        self.tokens = count_tokens(_compact_json(shown))


def estimate_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // 4)


def identifiers_in(text: str) -> list[str]:
    """Words that are written as code: `list_tags`, `getUser`, "`help`" or "help()", but not a plain "help"."""
    found: dict[str, None] = {}
    for quoted, token, called in dict.fromkeys(_TOKEN.findall(text)):
        word = quoted.removesuffix("()") or token.rstrip("./:-")
        if quoted or called or _MARKED.search(word):
            found[word] = None
    return list(found)
