"""Nearest vectors with FAISS: exact while that is quick, and through sign bits beyond."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from toolsift.encoding import Vectors
from toolsift.ranking._arrays import ABSENT, Mask, Positions, best_first, carried_over
from toolsift.ranking._exact import exact_search, faiss_is_safe

EXACT_UP_TO = 8_000
# Sign bits pick this many times the vectors wanted, and exact scores choose among them.
_SHORTLIST_FACTOR = 16
_CENTRE_SAMPLE = 2_000
# The centre is taken again once this share of the rows has changed.
_MOST_CHANGED = 0.05
_ROWS_IN_A_BLOCK = 1_000


class Rows(Protocol):
    """Vectors by row: an array, or TextVectors."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Positions, /) -> Vectors: ...


@dataclass(frozen=True)
class _SignBits:
    """For each row, on which side of the centre it lies in each dimension.

    Attributes:
        changes: How many rows came or went since the centre was taken.
    """

    bits: NDArray[np.uint8]
    centre: Vectors
    changes: int = 0

    @classmethod
    def of(cls, vectors: Rows) -> "_SignBits":
        sample = np.arange(0, len(vectors), max(1, len(vectors) // _CENTRE_SAMPLE))
        centre = vectors[sample].mean(axis=0)
        return cls(_bits_of(vectors, np.arange(len(vectors)), centre), centre)

    def updated(self, vectors: Rows, origins: Positions) -> "_SignBits":
        changed = np.flatnonzero(origins == ABSENT)
        gone_count = len(self.bits) - (len(origins) - len(changed))
        changes = self.changes + len(changed) + gone_count
        if changes > _MOST_CHANGED * len(vectors):
            return _SignBits.of(vectors)
        bits = carried_over(self.bits, origins, _bits_of(vectors, changed, self.centre))
        return _SignBits(bits, self.centre, changes)


class Nearest:
    """Sign bits need no training, so a changed catalog is searchable at once, with any filter.

    Args:
        previous: The index that it replaces.
        origins: For each row, the row that it has in `previous`, or ABSENT.
    """

    def __init__(
        self, vectors: Rows, previous: "Nearest | None" = None, origins: Positions | None = None
    ) -> None:
        self._vectors = vectors
        self._signs: _SignBits | None = None
        self._index: Any = None
        if not faiss_is_safe():
            self._array = vectors[np.arange(len(vectors))]
            return
        import faiss

        if len(vectors) <= EXACT_UP_TO:
            array = vectors[np.arange(len(vectors))]
            self._index = faiss.IndexFlatIP(array.shape[1])
            self._index.add(array)
            return
        if previous and previous._signs and origins is not None:
            self._signs = previous._signs.updated(vectors, origins)
        else:
            self._signs = _SignBits.of(vectors)
        self._index = faiss.IndexBinaryFlat(8 * self._signs.bits.shape[1])
        self._index.add(self._signs.bits)

    def search(self, queries: Vectors, depth: int, allowed: Mask | None) -> Positions:
        """By query, the `depth` nearest rows, or all that are allowed, nearest first."""
        available = len(self._vectors) if allowed is None else int(np.count_nonzero(allowed))
        depth = min(depth, available)
        if not depth:
            return np.empty((len(queries), 0), np.int64)
        if self._index is None:
            return self._search_without_faiss(queries, depth, allowed)
        if self._signs is None:
            return self._search(queries, depth, allowed)
        shortlist_size = min(_SHORTLIST_FACTOR * depth, available)
        shortlists = self._search(np.packbits(queries > 0, axis=1), shortlist_size, allowed)
        found = []
        for query, rows in zip(queries, shortlists, strict=True):
            scores = self._vectors[rows] @ query
            found.append(rows[best_first(scores)[:depth]])
        return np.stack(found)

    def _search_without_faiss(
        self, queries: Vectors, depth: int, allowed: Mask | None
    ) -> Positions:
        if allowed is None:
            return exact_search(queries, self._array, depth)[1]
        _, rows = exact_search(queries, self._array[allowed], depth)
        return np.flatnonzero(allowed)[rows]

    def _search(self, queries: Any, depth: int, allowed: Mask | None) -> Positions:
        import faiss

        parameters = None
        if allowed is not None:
            selector = faiss.IDSelectorBitmap(np.packbits(allowed, bitorder="little"))
            parameters = faiss.SearchParameters(sel=selector)
        # Waking other threads costs more than the search. OpenMP keeps this for each thread.
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            _, rows = self._index.search(queries, depth, params=parameters)
        finally:
            faiss.omp_set_num_threads(threads)
        return np.asarray(rows)


def _bits_of(vectors: Rows, rows: Positions, centre: Vectors) -> NDArray[np.uint8]:
    # In blocks, so that the vectors are never all copied at once.
    blocks = np.array_split(rows, 1 + len(rows) // _ROWS_IN_A_BLOCK)
    return np.concatenate([np.packbits(vectors[block] > centre, axis=1) for block in blocks])
