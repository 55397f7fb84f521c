"""Nearest vectors with FAISS: exact while that is quick, and through sign bits beyond."""

from typing import Any

import numpy as np

from toolsift.encoding import Vectors
from toolsift.ranking._lexical import Mask, Positions

EXACT_UP_TO = 8_000
_SHORTLIST = (
    16  # Sign bits pick this many times the vectors wanted, and exact scores choose among them.
)


class Nearest:
    """Sign bits need no training, so a changed catalog is searchable at once, and they take any filter."""

    def __init__(self, vectors: Vectors) -> None:
        import faiss

        self._vectors, self._exact = vectors, len(vectors) <= EXACT_UP_TO
        self._index: Any
        if self._exact:
            self._index = faiss.IndexFlatIP(vectors.shape[1])
            self._index.add(vectors)
        else:
            centre = vectors[:: len(vectors) // 2000].mean(axis=0)
            bits = np.packbits(vectors > centre, axis=1)
            self._index = faiss.IndexBinaryFlat(8 * bits.shape[1])
            self._index.add(bits)

    def search(self, queries: Vectors, depth: int, allowed: Mask | None) -> Positions:
        """The rows nearest to any of the queries: `depth` for each, with repeats."""
        depth = min(
            depth, len(self._vectors) if allowed is None else int(np.count_nonzero(allowed))
        )
        if not depth:
            return np.empty(0, np.int64)
        if self._exact:
            return self._search(queries, depth, allowed).ravel()
        found = []
        shortlists = self._search(np.packbits(queries > 0, axis=1), _SHORTLIST * depth, allowed)
        for query, rows in zip(queries, shortlists, strict=True):
            rows = rows[rows >= 0]
            found.append(rows[(self._vectors.take(rows, axis=0) @ query).argsort()[-depth:]])
        return np.concatenate(found)

    def _search(self, queries: Any, depth: int, allowed: Mask | None) -> Positions:
        import faiss

        only = (
            None
            if allowed is None
            else faiss.IDSelectorBitmap(np.packbits(allowed, bitorder="little"))
        )
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(
            1
        )  # For this thread only. Waking others costs more than the search.
        try:
            return np.asarray(
                self._index.search(
                    queries, depth, params=only and faiss.SearchParameters(sel=only)
                )[1]
            )
        finally:
            faiss.omp_set_num_threads(threads)
