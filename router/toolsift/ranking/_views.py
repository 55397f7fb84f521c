"""Cut a request into views: the whole, its clauses, and the conversation. Each view ranks the tools by itself."""

import re
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

from toolsift._text import clip, width
from toolsift.encoding import Span
from toolsift.messages import Request, context_text

_PASSAGE = 420  # The width that is read in one pass.
_MAX_CLAUSES = 8
_OPENING, _CLOSING = 3, 7  # The sentences read of a longer request.
_SENTENCE_END = re.compile(r"(?<=[.!?])[\"')]?\s+|(?<=[。！？])|\n\s*")
_CLAUSE_END = re.compile(
    rf"{_SENTENCE_END.pattern}|[;,:]\s+|[；，、]|\s(?=(?:and|then|also|plus|as well as|&|\+)\s)"
    r"|(?=并且|然后|另外|同时|顺便|以及|还有)",
    re.IGNORECASE,
)
_SHORTEST_CLAUSE = 14

Passage = tuple[str, list[Span]]


class Kind(IntEnum):
    WHOLE = 0
    CLAUSE = 1
    CONVERSATION = 2


@dataclass(frozen=True)
class Views:
    """`texts` and `kinds` have one item for each passage and each of its spans, in order. The first is the whole."""

    passages: list[Passage]
    texts: list[str]
    kinds: list[Kind]


def views_of(request: Request) -> Views:
    passages = _passages(request.latest)
    texts = [text[start:end] for text, spans in passages for start, end in [(0, None), *spans]]
    kinds = [Kind.WHOLE] + [Kind.CLAUSE] * (len(texts) - 1)
    if request.asked or request.reply:
        passages.append((context_text(request), []))
        texts.append(passages[-1][0])
        kinds.append(Kind.CONVERSATION)
    return Views(passages, texts, kinds)


def clauses_of(text: str) -> list[Span]:
    """The spans of the clauses, or nothing if there is only one."""
    cuts = [0]
    for found in _CLAUSE_END.finditer(text):
        if (
            min(width(text[cuts[-1] : found.start()]), width(text[found.end() :]))
            >= _SHORTEST_CLAUSE
        ):
            cuts.append(found.end())
    cuts.append(len(text))
    while len(cuts) > _MAX_CLAUSES + 1:
        del cuts[min(range(1, len(cuts) - 1), key=lambda at: cuts[at + 1] - cuts[at - 1])]
    return list(pairwise(cuts)) if len(cuts) > 2 else []


def _passages(text: str) -> list[Passage]:
    if len(text) <= _PASSAGE and width(text) <= _PASSAGE:
        return [(text, clauses_of(text))]
    reach = _PASSAGE * _CLOSING
    ends = text if len(text) <= 2 * reach else f"{text[:reach]}\n{text[-reach:]}"
    sentences = [sentence for sentence in _SENTENCE_END.split(ends) if sentence.strip()]
    if len(sentences) > _OPENING + _CLOSING:
        sentences = sentences[:_OPENING] + sentences[-_CLOSING:]
    if width(last := sentences[-1]) > _PASSAGE:
        # A paste can run into its request with no break between them.
        tail = last[-_PASSAGE:]
        sentences += [tail[-size * len(tail) // width(tail) :] for size in (100, 50)]
    sentences = [clip(sentence, _PASSAGE) for sentence in dict.fromkeys(sentences)]
    return [
        (clip(text, _PASSAGE // 2), []),
        *((sentence, clauses_of(sentence)) for sentence in sentences),
    ]
