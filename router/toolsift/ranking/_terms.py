"""Text to search terms: stemmed words, and pairs of characters where words are not spaced.

A term is the CRC-32 of its stem, so the index needs no vocabulary.
"""

import re
import unicodedata
import zlib
from functools import cache, lru_cache

import Stemmer
from safetensors.numpy import load_file

from toolsift._locks import Lock
from toolsift._text import CJK, split_camel_case
from toolsift.encoding import WEIGHTS, Vectors

TERM_BUCKETS = 1 << 18
_LONGEST_TOKEN = 64
_UNSPACED = f"{CJK}\u0e00-\u0e7f"
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W_{_UNSPACED}]+")
_ASCII_WORD = re.compile("[A-Za-z0-9]+")
_UNSPACED_START = re.compile(f"[{_UNSPACED}]")
_stemmer = Stemmer.Stemmer("english", 0)
_stemming = Lock()  # A stemmer keeps state while it works.


def terms_of(text: str) -> dict[int, str]:
    """Each distinct term, with a word that gave it."""
    return dict(_terms_and_words(text))


def term_list(text: str) -> list[int]:
    return [term for term, _ in _terms_and_words(text)]


@cache
def term_weights() -> Vectors:
    """By hash bucket, how far a term in a request points to the tools that have it.

    This takes the place of a stop list: "please" is near zero.
    """
    weights: Vectors = load_file(WEIGHTS / "terms.safetensors")["weights"].astype("float32") / 255
    return weights


def _terms_and_words(text: str) -> list[tuple[int, str]]:
    found: list[tuple[int, str]] = []
    if text.isascii():
        for token in _ASCII_WORD.findall(text):
            found += _stemmed(token[:_LONGEST_TOKEN])
        return found
    for token in _WORD.findall(unicodedata.normalize("NFKC", text)):
        if _UNSPACED_START.match(token):
            found += _character_pairs(token)
        else:
            found += _stemmed(token[:_LONGEST_TOKEN])
    return found


def _character_pairs(token: str) -> list[tuple[int, str]]:
    pairs = [token[start : start + 2] for start in range(max(1, len(token) - 1))]
    return [(zlib.crc32(pair.encode()), pair) for pair in pairs]


# Tokens are cut short before they come here, so the count bounds the cache's bytes too.
@lru_cache(maxsize=1 << 16)
def _stemmed(token: str) -> tuple[tuple[int, str], ...]:
    words = split_camel_case(token).lower().split()
    with _stemming:
        stems = _stemmer.stemWords(words)
    terms = [zlib.crc32(stem.encode()) for stem in stems]
    return tuple(zip(terms, words, strict=True))
