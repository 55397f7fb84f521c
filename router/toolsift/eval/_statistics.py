"""Intervals and tests. Every interval is at 95%."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_Z = 1.959964
_DRAWS = 100_000


@dataclass(frozen=True)
class Figure:
    """A value, its interval, and the number of cases behind it."""

    value: float
    low: float
    high: float
    cases: int


def share(values: ArrayLike) -> Figure:
    """The mean of values from 0 to 1, with Wilson's interval.

    Values between the ends vary less than coin flips do, so they count as a larger sample (Kish's effective size).
    """
    array = np.asarray(values, dtype=float)
    count, mean = len(array), float(array.mean())
    widest = mean * (1 - mean)
    variance = (count * float(array.var()) + widest) / (count + 1)
    return _wilson(mean, count * widest / variance if widest > 0 else count, count)


def average(values: ArrayLike) -> Figure:
    """A mean, with the normal interval."""
    array = np.asarray(values, dtype=float)
    mean = float(array.mean())
    margin = _Z * float(array.std(ddof=1)) / math.sqrt(len(array)) if len(array) > 1 else 0.0
    return Figure(mean, mean - margin, mean + margin, len(array))


def quantile(values: ArrayLike, level: float) -> Figure:
    """A quantile, with the interval between order statistics."""
    array = np.asarray(values, dtype=float)
    margin = _Z * math.sqrt(level * (1 - level) / len(array))
    value, low, high = np.quantile(
        array, np.clip([level, level - margin, level + margin], 0, 1)
    ).tolist()
    return Figure(value, low, high, len(array))


def auroc(positives: ArrayLike, negatives: ArrayLike) -> Figure:
    """The chance that a positive scores above a negative, with Wilson's interval at DeLong's variance."""
    ones, zeros = (
        np.sort(np.asarray(positives, dtype=float)),
        np.sort(np.asarray(negatives, dtype=float)),
    )
    beaten = (zeros.searchsorted(ones, "left") + zeros.searchsorted(ones, "right")) / (
        2 * len(zeros)
    )
    beating = (ones.searchsorted(zeros, "left") + ones.searchsorted(zeros, "right")) / (
        2 * len(ones)
    )
    area, fewer = float(beaten.mean()), min(len(ones), len(zeros))
    variance = (
        float(beaten.var(ddof=1) / len(ones) + beating.var(ddof=1) / len(zeros))
        if fewer > 1
        else 0.0
    )
    return _wilson(
        area, area * (1 - area) / variance if variance > 0 else fewer, len(ones) + len(zeros)
    )


def paired_p(differences: ArrayLike) -> float:
    """The two-sided p of the sign-flip test. For right-or-wrong outcomes this is McNemar's exact test."""
    array = np.round(np.asarray(differences, dtype=float), 12)
    array = array[array != 0]
    sizes, counts = np.unique(np.abs(array), return_counts=True)
    if len(sizes) <= 1:
        term = tail = 1
        for taken in range(int(min((array > 0).sum(), (array < 0).sum()))):
            term = term * (len(array) - taken) // (taken + 1)
            tail += term
        return min(1.0, 2 * tail / (1 << len(array)))
    if len(array) > 200:  # The sum of that many flips is as good as normal.
        return math.erfc(abs(float(array.sum())) / math.sqrt(2 * float(np.square(array).sum())))
    rng = np.random.default_rng(0)
    sums = sum(
        size * (2 * rng.binomial(count, 0.5, _DRAWS) - count)
        for size, count in zip(sizes, counts, strict=True)
    )
    return (1 + int((np.abs(sums) >= abs(array.sum()) - 1e-9).sum())) / (1 + _DRAWS)


def _wilson(mean: float, size: float, cases: int) -> Figure:
    pull = _Z**2 / size
    centre, margin = mean + pull / 2, math.sqrt(max(0.0, pull * mean * (1 - mean) + pull**2 / 4))
    return Figure(
        mean,
        max(0.0, (centre - margin) / (1 + pull)),
        min(1.0, (centre + margin) / (1 + pull)),
        cases,
    )
