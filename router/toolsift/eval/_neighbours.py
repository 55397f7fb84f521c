"""The nearest vectors to each of many, at a steady cost for each however many there are."""

import numpy as np

from toolsift.encoding import Vectors
from toolsift.ranking import Positions, exact_search, faiss_is_safe

EXACT_UP_TO = 4_000
_VECTORS_PER_CELL = 250
# So a query meets about as many vectors as it does in the largest exact search.
_PROBES = EXACT_UP_TO // _VECTORS_PER_CELL


def neighbours(queries: Vectors, vectors: Vectors, depth: int) -> tuple[Vectors, Positions]:
    """For each query, the cosines and rows of its `depth` nearest vectors. Row -1 fills a gap.

    It is exact while either side is small. Beyond that, k-means puts the vectors in cells, and a
    query searches only the nearest cells. FAISS's own IVF index takes queries one by one, where
    this multiplies whole matrices.
    """
    if not faiss_is_safe():
        return exact_search(queries, vectors, depth)
    import faiss

    def search(some: Vectors, among: Vectors, count: int) -> tuple[Vectors, Positions]:
        cosines, rows = faiss.knn(some, among, count, faiss.METRIC_INNER_PRODUCT)
        return cosines, rows

    if min(len(queries), len(vectors)) <= EXACT_UP_TO:
        return search(queries, vectors, depth)
    count = len(vectors) // _VECTORS_PER_CELL
    means = faiss.Kmeans(
        vectors.shape[1], count, niter=5, spherical=True, max_points_per_centroid=40
    )
    means.train(vectors)
    centres = np.asarray(means.centroids)
    _, own_cells = search(vectors, centres, 1)
    _, probed_cells = search(queries, centres, _PROBES)
    members = _by_cell(own_cells, count)
    askers = _by_cell(probed_cells, count)

    best = faiss.ResultHeap(len(queries), depth, keep_max=True)
    for held, asking in zip(members, askers, strict=True):
        if len(held) and len(asking):
            cosines, rows = search(queries[asking], vectors[held], min(depth, len(held)))
            best.add_result_subset(asking, cosines, held[rows])
    best.finalize()
    return best.D, best.I


def _by_cell(cells: Positions, count: int) -> list[Positions]:
    """For each cell, the rows that list it."""
    rows = cells.ravel().argsort(kind="stable") // cells.shape[1]
    return np.split(rows, np.bincount(cells.ravel(), minlength=count).cumsum()[:-1])
