"""The array types of ranking, and small steps on them that several modules take."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolsift.encoding import Vectors

# Places of tools in the catalog, or of rows in an array.
Positions = NDArray[np.int64]
Mask = NDArray[np.bool_]
ABSENT = -1


def ranges(starts: Positions, sizes: Positions) -> Positions:
    """Concatenate `range(start, start + size)` for each pair."""
    first_cells = sizes.cumsum() - sizes
    offsets: Positions = (starts - first_cells).repeat(sizes)
    return offsets + np.arange(len(offsets))


def best_first(scores: Vectors) -> Positions:
    """The order of the scores, highest first. Ties keep their order, so results repeat."""
    return (-scores).argsort(kind="stable")


def softmax(logits: Vectors) -> Vectors:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def sigmoid(logits: Vectors) -> Vectors:
    """Always short of 1, so that a penalty never takes all of a tool's votes."""
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -30, 12))))


def digest_of(text: str) -> int:
    """A 64-bit number that stands for a text."""
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def digests_of(texts: Sequence[str]) -> Positions:
    return np.array([digest_of(text) for text in texts], dtype=np.int64)


def places_in(known: Positions, wanted: Positions) -> Positions:
    """Where each wanted number is among the known ones, or ABSENT."""
    if not len(known) or not len(wanted):
        return np.full(len(wanted), ABSENT)
    order = known.argsort()
    places = order.take(known[order].searchsorted(wanted), mode="clip")
    return np.where(known[places] == wanted, places, ABSENT)


def carried_over(earlier: NDArray[Any], origins: Positions, fresh: NDArray[Any]) -> NDArray[Any]:
    """The earlier row that each origin names, or for one that is ABSENT, the next fresh row."""
    if len(fresh) == len(origins):
        return fresh
    rows = earlier.take(origins, axis=0)
    rows[origins == ABSENT] = fresh
    return rows
