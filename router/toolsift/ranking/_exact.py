"""Exact search in NumPy, for where FAISS cannot be loaded safely."""

import sys
from functools import cache
from importlib.util import find_spec

import numpy as np

from toolsift.encoding import Vectors
from toolsift.ranking._arrays import Positions

_QUERIES_IN_A_BLOCK = 256


@cache
def faiss_is_safe() -> bool:
    """On macOS, FAISS and PyTorch each bring an OpenMP runtime, and a process with both crashes.

    PyTorch may be imported at any later time, so it is enough that it is installed. See
    https://github.com/pytorch/pytorch/issues/149201.
    """
    return sys.platform != "darwin" or find_spec("torch") is None


def exact_search(queries: Vectors, vectors: Vectors, depth: int) -> tuple[Vectors, Positions]:
    """By query, the cosines and rows of its nearest vectors, best first. Row -1 fills a gap."""
    cosines = np.full((len(queries), depth), np.finfo(np.float32).min, dtype=np.float32)
    rows = np.full((len(queries), depth), -1, dtype=np.int64)
    found = min(depth, len(vectors))
    if not found:
        return cosines, rows
    for start in range(0, len(queries), _QUERIES_IN_A_BLOCK):
        block = slice(start, start + _QUERIES_IN_A_BLOCK)
        scores = queries[block] @ vectors.T
        best = np.argpartition(-scores, found - 1, axis=1)[:, :found]
        best_scores = np.take_along_axis(scores, best, axis=1)
        order = np.argsort(-best_scores, axis=1, kind="stable")
        cosines[block, :found] = np.take_along_axis(best_scores, order, axis=1)
        rows[block, :found] = np.take_along_axis(best, order, axis=1)
    return cosines, rows
