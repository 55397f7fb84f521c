"""Features for the linear models."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array, csr_array


def sparse_rows(rows: Sequence[Sequence[tuple[int, float]]], width: int) -> csr_array:
    """A matrix from each row's columns and values. Values in the same cell add up."""
    cells = [(value, number, column) for number, row in enumerate(rows) for column, value in row]
    values, numbers, columns = zip(*cells, strict=True)
    places = (np.int32(numbers), np.int32(columns))
    return coo_array((values, places), shape=(len(rows), width)).tocsr()
