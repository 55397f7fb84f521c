"""The array types of ranking, and small steps on them that several modules take."""

import numpy as np
from numpy.typing import NDArray

from toolsift.encoding import Vectors

# Places of tools in the catalog, or of rows in an array.
Positions = NDArray[np.int64]
Mask = NDArray[np.bool_]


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
