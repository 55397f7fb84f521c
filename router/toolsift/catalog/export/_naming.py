"""Names that every provider takes, made from those that some refuse."""

import re
import unicodedata

from toolsift.catalog._effects import Effect, effect_of
from toolsift.catalog._names import digest
from toolsift.catalog._tool import Tool

MAX_NAME = 64
PORTABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
# A word of an identifier, with the separators before it.
_WORD = re.compile(r"[_-]*(?:[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z]))")


def ascii_name(name: str, fallback: str) -> str:
    """The nearest thing to a name that every provider takes, at any length."""
    decomposed = unicodedata.normalize("NFKD", name)
    unaccented = "".join(char for char in decomposed if not unicodedata.combining(char))
    pieces = re.split(r"[^A-Za-z0-9_-]+", unaccented)
    plain = "_".join(filter(None, pieces)).strip("-")
    if re.match(r"[A-Za-z_]", plain):
        return plain
    return f"{fallback}_{plain}".rstrip("_")


def hashed(plain: str, name: str, digits: int = 6) -> str:
    """A plain name, with a suffix that stands for the name that it was made from."""
    suffix = "_" + digest(name)[:digits]
    return _shortened(plain, MAX_NAME - len(suffix)) + suffix


def keeping_meaning(name: str, description: str) -> str:
    """The description, led by the name if renaming it loses words that the model needs."""
    if name.isascii():
        return description
    return f"{name}: {description}".removesuffix(": ")


def _shortened(name: str, limit: int) -> str:
    """A name without the words that say least.

    A long name is mostly a prefix that many tools share. So the first word, the verbs and the
    last words stay, and a model can still tell a tool that reads from one that deletes.
    """
    excess = len(name) - limit
    if excess <= 0:
        return name
    words = _WORD.findall(name)
    kept = words[:1]
    for word in words[1:-1]:
        if excess > 0 and not _is_verb(word):
            excess -= len(word)
        else:
            kept.append(word)
    shorter = "".join(kept + words[1:][-1:]) or name
    if len(shorter) <= limit:
        return shorter
    # The words themselves are too long, so the middle goes.
    start = limit // 3
    return shorter[:start] + shorter[start - limit :]


def _is_verb(word: str) -> bool:
    return effect_of(Tool(name=word)) is not Effect.UNKNOWN
