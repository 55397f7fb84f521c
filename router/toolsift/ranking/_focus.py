"""Find the need in a user's turn, wherever it stands among notices, logs and other background."""

import hashlib
import re
from dataclasses import dataclass

from toolsift._lru import LRUCache
from toolsift._text import clip, width
from toolsift.encoding import plain_letters
from toolsift.ranking._need_model import need_odds
from toolsift.ranking._sentences import PASSAGE_WIDTH, sentences_of

# A sentence may be a need if its odds are this share of the likeliest sentence's.
_POSSIBLE = 0.01
# Among much background, it takes this share to be read as part of the need.
_PROBABLE = 0.2
# Beyond these odds the model of needs cannot tell one sentence from another.
_HIGHEST_ODDS = 30.0
# That model is rough, so the encoder also reads the likeliest sentences, each by itself.
_FEWEST_READ = 8
_MOST_READ = 16
# In a longer run of sentences, each would colour the others' vectors too much.
_MOST_IN_ONE_PASS = 4
# A sentence too long for one pass is read in pieces of about this many characters.
_PIECE = re.compile(r"\S.{0,158}(?:\s|$)|\S.{0,79}", re.DOTALL)
_OPENING_MARK = re.compile(r"<(user_request|user_query)>")


@dataclass(frozen=True)
class Sentence:
    """`likelihood` is its odds of being a need, as a share of the likeliest sentence's."""

    text: str
    likelihood: float


@dataclass(frozen=True)
class Focus:
    """What is read of one user turn.

    Attributes:
        text: The needs, without background. It is never too long for one pass.
        has_clauses: Whether its clauses count, as they do unless `sentences` repeats them.
        sentences: What the encoder reads besides, each by itself.
    """

    text: str
    has_clauses: bool = True
    sentences: tuple[Sentence, ...] = ()


# Every step of a task reads the same turn again. An entry is under 30 kB.
_recent: LRUCache[bytes, Focus] = LRUCache(256)


def focus_of(turn: str) -> Focus:
    key = hashlib.blake2b(turn.encode(errors="surrogatepass"), digest_size=16).digest()
    return _recent.get(key) or _recent.put(key, _find_focus(marked_request(turn) or turn))


def marked_request(turn: str) -> str:
    """What the caller put between <user_request> tags, or <user_query> tags, if anything."""
    parts = []
    end = 0
    while opening := _OPENING_MARK.search(turn, end):
        end = turn.find(f"</{opening[1]}>", opening.end())
        if end < 0:
            break
        parts.append(turn[opening.end() : end].strip())
    return "\n".join(parts).strip()


def _find_focus(text: str) -> Focus:
    text = plain_letters(text)
    pieces = _pieces_of(text)
    is_short = len(text) <= PASSAGE_WIDTH and width(text) <= PASSAGE_WIDTH
    if not pieces or (is_short and len(pieces) == 1):
        return Focus(text if is_short else clip(text, PASSAGE_WIDTH))

    odds = [min(need_odds(piece), _HIGHEST_ODDS) for piece in pieces]
    best = max(odds)
    sentences = [Sentence(piece, own / best) for piece, own in zip(pieces, odds, strict=True)]
    ranked = sorted(sentences, key=lambda sentence: -sentence.likelihood)
    possible = [each for each in ranked if each.likelihood >= _POSSIBLE]
    if is_short and len(possible) == len(sentences) <= _MOST_IN_ONE_PASS:
        return Focus(text)

    read = ranked[: min(max(len(possible), _FEWEST_READ), _MOST_READ)]
    # People most often put what they want last, so that is always read.
    read += _endings(text, sentences[-1], skip=read)
    is_all_task = len(possible) > 0.8 * len(sentences)
    needs = possible if is_all_task else [each for each in ranked if each.likelihood >= _PROBABLE]
    needs = _fitting(needs[:_MOST_READ], PASSAGE_WIDTH)
    if len(needs) == 1:
        return Focus(needs[0].text, sentences=tuple(read[1:]))
    return Focus(_in_order(needs, sentences), has_clauses=False, sentences=tuple(read))


def _pieces_of(text: str) -> list[str]:
    """The distinct sentences, with those that are too long for one pass cut up."""
    pieces = []
    for sentence in sentences_of(text):
        if len(sentence) <= PASSAGE_WIDTH and width(sentence) <= PASSAGE_WIDTH:
            pieces.append(sentence)
        else:
            pieces += [piece.strip() for piece in _PIECE.findall(sentence)]
    return list(dict.fromkeys(pieces))


def _endings(text: str, last: Sentence, skip: list[Sentence]) -> list[Sentence]:
    endings = [] if last in skip else [last]
    tail = text[-2 * PASSAGE_WIDTH :]
    tail = (sentences_of(tail) or [""])[-1]
    if width(tail) > PASSAGE_WIDTH:
        # A paste can run into its request with no break between them.
        tail = tail[-100:]
        for size in (100, 50):
            endings.append(Sentence(tail[-size * len(tail) // width(tail) :], _PROBABLE))
    return endings


def _fitting(ranked: list[Sentence], limit: int) -> list[Sentence]:
    """The likeliest sentences that fit in a width. The first is taken whatever its own."""
    chosen = ranked[:1]
    room = limit - width(ranked[0].text)
    for sentence in ranked[1:]:
        if width(sentence.text) <= room:
            chosen.append(sentence)
            room -= width(sentence.text)
    return chosen


def _in_order(chosen: list[Sentence], sentences: list[Sentence]) -> str:
    texts = {sentence.text for sentence in chosen}
    return "\n".join(sentence.text for sentence in sentences if sentence.text in texts)
