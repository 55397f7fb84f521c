"""Cut text into sentences, and a sentence into clauses."""

import re
from itertools import pairwise

from toolsift._text import width
from toolsift.encoding import Span

# The width that the encoder reads in one pass.
PASSAGE_WIDTH = 420

_MAX_CLAUSES = 8
_SHORTEST_CLAUSE = 14
# "1." opens an item of a list and ends no sentence, and neither does a title or "e.g.".
_FULL_STOP = r"(?<=[.!?])(?<!^\d\.)(?<!^\d\d\.)(?<!\b[DM]r\.)(?<!\b[ei]\.[ge]\.)[\"')]?\s+"
_SENTENCE_END = rf"{_FULL_STOP}|(?<=[。！？])|\n\s*"
# A host often wraps its own text in tags, with no line break between it and the user's.
_SENTENCE_BREAK = re.compile(rf"{_SENTENCE_END}|</?[A-Za-z][\w:-]{{0,40}}>", re.MULTILINE)
_CLAUSE_BREAK = re.compile(
    rf"{_SENTENCE_END}|[;,:]\s+|[；，、]|\s(?=(?:and|then|also|plus|as well as|&|\+)\s)"
    r"|(?=并且|然后|另外|同时|顺便|以及|还有)",
    re.IGNORECASE | re.MULTILINE,
)
_LETTER = re.compile(r"[^\W\d_]")
_LIST_MARK = re.compile(r"(?:[-*•]|\(?\d{1,2}[.)、）])\s*(?=\D)")


def sentences_of(text: str) -> list[str]:
    """The sentences and lines that have words in them, without the marks of a list."""
    sentences = []
    for piece in _SENTENCE_BREAK.split(text):
        sentence = piece.strip()
        mark = _LIST_MARK.match(sentence)
        if mark:
            sentence = sentence[mark.end() :]
        if _LETTER.search(sentence):
            sentences.append(sentence)
    return sentences


def clauses_of(text: str) -> list[Span]:
    """The spans of the clauses, or nothing if there is only one."""
    cuts = [0]
    for found in _CLAUSE_BREAK.finditer(text):
        before = width(text[cuts[-1] : found.start()])
        after = width(text[found.end() :])
        if min(before, after) >= _SHORTEST_CLAUSE:
            cuts.append(found.end())
    cuts.append(len(text))
    while len(cuts) > _MAX_CLAUSES + 1:
        # Join the two neighbours that make the shortest clause together.
        shortest = min(range(1, len(cuts) - 1), key=lambda at: cuts[at + 1] - cuts[at - 1])
        del cuts[shortest]
    if len(cuts) == 2:
        return []
    return list(pairwise(cuts))
