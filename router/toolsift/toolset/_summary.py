"""A few lines that tell a model what a catalog covers."""

from collections import Counter
from collections.abc import Sequence
from textwrap import shorten

from toolsift._text import words_of
from toolsift.catalog import Tool

_CHARACTERS_LISTED = 250  # Of sources, and as many of topics.
_LONGEST_TOPIC = 24
_NOT_TOPICS = frozenset(
    """add all and api batch by cancel check create delete edit fetch find for from get has info
    into list make new patch post put query read remove replace run search send set show start stop
    the tool tools update upsert view watch with write
    """.split()  # noqa: SIM905 - As a list, this would take a line for each word.
)


def summary_of(tools: Sequence[Tool]) -> str:
    summary = f"There are {len(tools):,}"
    sources = Counter(tool.source for tool in tools if tool.source)
    if len(sources) > 1:
        summary += f", from {_commonest(sources)}"
    topics = _topics(tools)
    if topics:
        summary += f". They cover: {_commonest(topics)}"
    return f"{summary}."


def _topics(tools: Sequence[Tool]) -> Counter[str]:
    """For each word of the tools' names and tags, how many tools have it."""
    counts: Counter[str] = Counter()
    for tool in tools:
        words = words_of(" ".join((*tool.tags, tool.original_name))).split()
        counts.update(filter(_is_topic, dict.fromkeys(words)))
    for word in list(counts):
        singular = word.removesuffix("s")
        if singular != word and singular in counts:
            counts[singular] += counts.pop(word)
    return counts


def _is_topic(word: str) -> bool:
    # Two Chinese characters are a word, and two letters seldom are.
    is_too_short = len(word) <= 2 and word.isascii()
    return word not in _NOT_TOPICS and not is_too_short and len(word) <= _LONGEST_TOPIC


def _commonest(counts: Counter[str]) -> str:
    words = [f"{word:.40}" for word, _ in counts.most_common(_CHARACTERS_LISTED)]
    return shorten(", ".join(words), _CHARACTERS_LISTED, placeholder=" more")
