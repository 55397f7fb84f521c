"""Tell English from everything else, in microseconds. Names count for no language."""

import math
import re
import unicodedata
import zlib
from functools import cache, lru_cache

from safetensors.numpy import load_file

from toolsift.encoding._base import WEIGHTS
from toolsift.encoding._protocol import Vectors
from toolsift.encoding._scripts import OTHER_SCRIPT, has_other_script, without_quoted_script

BUCKETS = 1 << 18
_CHARACTERS_READ = 2000
_WORDS_READ = 60
_STRAY_SHARE = 0.08
# The log-odds at which text is foreign, by its count of words. One word is weak evidence.
_MARGINS = {1: 2.5, 2: 1.0}
# Below these log-odds, text that is taken for foreign could still be odd English.
_DOUBT_BELOW = 2.0
# No one word counts for more than this, as it may be a name.
_MOST_FOREIGN = 7.0

_CAMEL_CASE_HUMP = re.compile("[A-Z](?<=[a-z].)")
_WORD = re.compile(r"[^\W\d_]{1,24}")
_SENTENCE_ENDS = (".", "!", "?", ":")
# These stand inside names, as in "Rio de Janeiro" and "Ludwig van der Meer".
_PARTICLES = frozenset(
    "al am bin da das de del della den der di do dos du el la las le los van von y".split()  # noqa: SIM905
)


def is_english(text: str) -> bool:
    """Whether an English-only encoder can read `text`, leaving aside the names in it."""
    if not text.isascii():
        text = without_quoted_script(text)
        if has_other_script(text):
            return False
    words = words_in(text)
    if not words or _log_odds_of_foreign(words) < 0:
        return True
    if _is_foreign(words):
        return False
    # It leans foreign, so the capitalised words may be German nouns and not names.
    return not _is_foreign(words_in(text.lower()))


def english_word_count(text: str) -> int:
    """How many words of `text` an English-only encoder could go by, if it had to."""
    words = words_in(OTHER_SCRIPT.sub(" ", text))
    if words and _log_odds_of_foreign(words) < _DOUBT_BELOW:
        return len(words)
    return 0


def drop_stray_script(text: str, *, within: str) -> str:
    """Take other scripts out of `text` if `within` is English that only quotes them.

    An example is "a city, such as 北京".
    """
    if text.isascii() or not within:
        return text
    if len(OTHER_SCRIPT.findall(within)) > _STRAY_SHARE * len(within):
        return text
    latin = OTHER_SCRIPT.sub("", text)
    return latin if is_english(latin) else text


def words_in(text: str) -> list[str]:
    """The distinct words that tell a language. A repeated one is no more evidence than one."""
    # NFKC undoes ligatures, and joins accents to their letters.
    text = unicodedata.normalize("NFKC", text[:_CHARACTERS_READ])
    text = " ".join(_without_names(text.split()))
    words = _WORD.findall(_CAMEL_CASE_HUMP.sub(r" \g<0>", text).lower())
    return list(dict.fromkeys(words))[:_WORDS_READ]


def buckets_of(word: str) -> list[int]:
    """The hashed features of a word: itself, its ending and its letter triples."""
    marked = f" {word} "
    triples = [marked[start : start + 3] for start in range(len(word))]
    features = [f"={word}", f"-{word[-3:]}", *triples]
    return [zlib.crc32(feature.encode()) % BUCKETS for feature in features]


def _without_names(tokens: list[str]) -> list[str]:
    """Drop addresses, and capitalised words that do not merely open a sentence."""
    kept: list[str] = []
    opens_sentence = True
    in_name = False
    for token in tokens:
        if token.islower():
            is_address = "@" in token or "://" in token
            in_name = in_name and token in _PARTICLES
            if not (is_address or in_name):
                kept.append(token)
        elif token.istitle() and not opens_sentence:
            in_name = True
        else:
            in_name = False
            kept.append(token)
        opens_sentence = token.endswith(_SENTENCE_ENDS)
    return kept


def _is_foreign(words: list[str]) -> bool:
    return bool(words) and _log_odds_of_foreign(words) >= _MARGINS.get(len(words), 0)


def _log_odds_of_foreign(words: list[str]) -> float:
    bias = float(_weights()[BUCKETS])
    return sum(map(_foreignness, words)) / math.sqrt(len(words)) + bias


# A word has at most 24 letters, so this holds under 15 MB.
@lru_cache(maxsize=1 << 16)
def _foreignness(word: str) -> float:
    return min(float(_weights()[buckets_of(word)].sum()), _MOST_FOREIGN)


@cache
def _weights() -> Vectors:
    """A logistic regression's weight for each bucket, then its bias."""
    return load_file(WEIGHTS / "language.safetensors")["weights"].astype("float32")
