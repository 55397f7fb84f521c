"""Nearest vectors with FAISS: exact while that is quick, and through sign bits beyond."""

from typing import Any

import numpy as np

from toolsift.encoding import Vectors
from toolsift.ranking._arrays import Mask, Positions, best_first
from toolsift.ranking._exact import exact_search, faiss_is_safe

EXACT_UP_TO = 8_000
# Sign bits pick this many times the vectors wanted, and exact scores choose among them.
_SHORTLIST_FACTOR = 16
_CENTRE_SAMPLE = 2_000


class Nearest:
    """Sign bits need no training, so a changed catalog is searchable at once, with any filter."""

    def __init__(self, vectors: Vectors) -> None:
        self._vectors = vectors
        self._exact = len(vectors) <= EXACT_UP_TO
        self._index: Any = None
        if not faiss_is_safe():
            return
        import faiss

        if self._exact:
            self._index = faiss.IndexFlatIP(vectors.shape[1])
            self._index.add(vectors)
        else:
            centre = vectors[:: len(vectors) // _CENTRE_SAMPLE].mean(axis=0)
            bits = np.packbits(vectors > centre, axis=1)
            self._index = faiss.IndexBinaryFlat(8 * bits.shape[1])
            self._index.add(bits)

    def search(self, queries: Vectors, depth: int, allowed: Mask | None) -> Positions:
        """By query, the `depth` nearest rows, or all that are allowed, nearest first."""
        available = len(self._vectors) if allowed is None else int(np.count_nonzero(allowed))
        depth = min(depth, available)
        if not depth:
            return np.empty((len(queries), 0), np.int64)
        if self._index is None:
            return self._search_without_faiss(queries, depth, allowed)
        if self._exact:
            return self._search(queries, depth, allowed)
        shortlist_size = min(_SHORTLIST_FACTOR * depth, available)
        shortlists = self._search(np.packbits(queries > 0, axis=1), shortlist_size, allowed)
        found = []
        for query, rows in zip(queries, shortlists, strict=True):
            scores = self._vectors.take(rows, axis=0) @ query
            found.append(rows[best_first(scores)[:depth]])
        return np.stack(found)

    def _search_without_faiss(
        self, queries: Vectors, depth: int, allowed: Mask | None
    ) -> Positions:
        if allowed is None:
            return exact_search(queries, self._vectors, depth)[1]
        _, rows = exact_search(queries, self._vectors[allowed], depth)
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
