"""Tell English from everything else, in microseconds."""

import math
import re
import zlib
from functools import cache, lru_cache

from safetensors.numpy import load_file

from toolsift.encoding._base import WEIGHTS
from toolsift.encoding._protocol import Vectors

BUCKETS = 1 << 16
_WORDS_READ = 60
_STRAY_SHARE = 0.08
_MARGINS = {1: 4.0, 2: 2.0}  # By the count of words: one or two are weak evidence against English.
_HUMP = re.compile("[A-Z](?<=[a-z].)")
_WORD = re.compile(r"[^\W\d_]{1,24}")
# A letter outside the Latin alphabets. A lone Greek letter is mathematics, and the letterlike symbols are units.
_OTHER_SCRIPT = re.compile(r"[^\W\d_\x00-\u03ff\u1d00-\u1eff\u2070-\u24ff]|[\u0370-\u03ff]{3}")


def is_english(text: str) -> bool:
    """Whether an English-only encoder can read all of `text`."""
    if has_other_script(text):
        return False
    words = words_in(text)
    margin = _MARGINS.get(len(words), 0) if text.isascii() else 0
    return (
        not words
        or sum(map(_foreignness, words)) / math.sqrt(len(words)) + _weights()[BUCKETS] < margin
    )


def has_other_script(text: str) -> bool:
    return not text.isascii() and _OTHER_SCRIPT.search(text) is not None


def drop_stray_script(text: str, *, within: str) -> str:
    """Take other scripts out of `text` if `within` is English that only quotes them, as in "a city, such as 北京"."""
    if (
        text.isascii()
        or not within
        or len(_OTHER_SCRIPT.findall(within)) > _STRAY_SHARE * len(within)
    ):
        return text
    latin = _OTHER_SCRIPT.sub("", text)
    return latin if is_english(latin) else text


def words_in(text: str) -> list[str]:
    """The distinct words. A repeated one, such as a product's name, is no more evidence than a single one."""
    return list(dict.fromkeys(map(str.lower, _WORD.findall(_HUMP.sub(r" \g<0>", text[:2000])))))[
        :_WORDS_READ
    ]


def buckets_of(word: str) -> list[int]:
    """The hashed features of a word: itself and its letter triples."""
    marked = f" {word} "
    pieces = [f"={word}", *(marked[start : start + 3] for start in range(len(word)))]
    return [zlib.crc32(piece.encode()) % BUCKETS for piece in pieces]


@lru_cache(maxsize=1 << 16)
def _foreignness(word: str) -> float:
    return float(_weights()[buckets_of(word)].sum())


@cache
def _weights() -> Vectors:
    """A logistic regression's weight for each bucket, then its bias."""
    return load_file(WEIGHTS / "language.safetensors")["weights"].astype("float32")
