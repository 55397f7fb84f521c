"""Learn from a tool's words how often tasks use it."""

import math
from collections import Counter

import numpy as np
from safetensors.numpy import save_file
from sklearn.linear_model import Ridge
from sparse import sparse_rows
from splits import Splits

from toolsift import Catalog
from toolsift.encoding import WEIGHTS
from toolsift.ranking._negation import split_boundary
from toolsift.ranking._popularity import POPULARITY_BUCKETS
from toolsift.ranking._terms import terms_of


def train_popularity(splits: Splits) -> None:
    rows, targets = _examples(splits.encoder)
    model = Ridge(alpha=2.0).fit(sparse_rows(rows, 2 * POPULARITY_BUCKETS), targets)
    name, purpose = model.coef_.astype(np.float32).reshape(2, -1)
    save_file({"name": name, "purpose": purpose}, WEIGHTS / "popularity.safetensors")
    rows, targets = _examples(splits.validation)
    predicted = model.predict(sparse_rows(rows, 2 * POPULARITY_BUCKETS))
    print(f"Correlation on the validation catalogs: {np.corrcoef(predicted, targets)[0, 1]:.2f}")


def _examples(catalogs) -> tuple[list[list[tuple[int, float]]], list[float]]:
    """For each tool, its features, and the log of its use over that of the catalog's mean tool."""
    rows = []
    targets = []
    for catalog in catalogs:
        uses = Counter(name for task in catalog.tasks for name in task.tools)
        for tool in Catalog(catalog.tools) if uses else ():
            purpose, _ = split_boundary(tool.description)
            rows.append(_cells(tool.original_name, 0) + _cells(purpose, POPULARITY_BUCKETS))
            mean_use = uses.total() / len(catalog.tools)
            targets.append(math.log((uses[tool.name] + 1) / (mean_use + 1)))
    return rows, targets


def _cells(text: str, offset: int) -> list[tuple[int, float]]:
    terms = terms_of(text)
    return [(offset + term % POPULARITY_BUCKETS, len(terms) ** -0.5) for term in terms]
