"""Intervals and tests. Every interval is at 95%.

The steps of one run succeed or fail together, so they are not independent samples. Where there
are `weights`, each value is the mean of that many steps, and the runs are the samples.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z = 1.959964
_DRAWS = 100_000
# The sum of more sign flips than this is as good as normal.
_NORMAL_FROM = 200

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Figure:
    """A value, its interval, and the number of cases or steps behind it."""

    value: float
    low: float
    high: float
    cases: int


def share(values: ArrayLike, weights: ArrayLike | None = None) -> Figure:
    """The mean of values from 0 to 1, with Wilson's interval.

    Values between the ends vary less than coin flips do, so they count as a larger sample (Kish's
    effective size).
    """
    mean, variance, count, total = _moments(values, weights)
    coin_variance = mean * (1 - mean)
    if coin_variance <= 0:
        return _wilson(mean, count, total)
    # One more sample at the widest variance keeps a few equal values from seeming certain.
    variance = (count * variance + coin_variance) / (count + 1)
    return _wilson(mean, count * coin_variance / variance, total)


def average(values: ArrayLike, weights: ArrayLike | None = None) -> Figure:
    """A mean, with the normal interval."""
    mean, variance, count, total = _moments(values, weights)
    margin = 0.0
    if count > 1:
        margin = _Z * math.sqrt(variance / (count - 1))
    return Figure(mean, mean - margin, mean + margin, total)


def quantile(values: ArrayLike, level: float) -> Figure:
    """A quantile, with the interval between order statistics."""
    array = _floats(values)
    margin = _Z * math.sqrt(level * (1 - level) / len(array))
    levels = np.clip([level, level - margin, level + margin], 0, 1)
    value, low, high = np.quantile(array, levels).tolist()
    return Figure(value, low, high, len(array))


def auroc(positives: ArrayLike, negatives: ArrayLike) -> Figure:
    """The chance that a positive scores above a negative.

    The interval is Wilson's, at DeLong's variance.
    """
    ones = np.sort(_floats(positives))
    zeros = np.sort(_floats(negatives))
    zeros_below = _share_below(ones, zeros)
    ones_below = _share_below(zeros, ones)
    area = float(zeros_below.mean())

    size: float = min(len(ones), len(zeros))
    if size > 1:
        variance = zeros_below.var(ddof=1) / len(ones) + ones_below.var(ddof=1) / len(zeros)
        if variance > 0:
            size = area * (1 - area) / float(variance)
    return _wilson(area, size, len(ones) + len(zeros))


def paired_p(differences: ArrayLike) -> float:
    """The two-sided p of the sign-flip test. For hits and misses it is McNemar's exact test."""
    changed = np.round(_floats(differences), 12)
    changed = changed[changed != 0]
    observed = abs(float(changed.sum()))
    sizes, counts = np.unique(np.abs(changed), return_counts=True)
    if len(sizes) <= 1:
        rarer_sign = int(min((changed > 0).sum(), (changed < 0).sum()))
        return _binomial_p(rarer_sign, len(changed))
    if len(changed) > _NORMAL_FROM:
        return math.erfc(observed / math.sqrt(2 * float(np.square(changed).sum())))

    random = np.random.default_rng(0)
    sums = np.zeros(_DRAWS)
    for size, count in zip(sizes, counts, strict=True):
        heads = random.binomial(count, 0.5, _DRAWS)
        sums += size * (2 * heads - count)
    as_large = int((np.abs(sums) >= observed - 1e-9).sum())
    return (1 + as_large) / (1 + _DRAWS)


def _floats(values: ArrayLike) -> Floats:
    return np.asarray(values, dtype=float)


def _moments(values: ArrayLike, weights: ArrayLike | None) -> tuple[float, float, int, int]:
    """The weighted mean, the variance that one sample brings to it, the samples, and the weight."""
    array = _floats(values)
    sizes = np.ones_like(array) if weights is None else _floats(weights)
    mean = float(np.average(array, weights=sizes))
    # The ratio estimator's residuals, which are the plain ones where all weights are equal.
    residuals = (array - mean) * sizes / sizes.mean()
    return mean, float(np.square(residuals).mean()), len(array), int(sizes.sum())


def _share_below(values: Floats, others: Floats) -> Floats:
    """For each value, the share of the sorted `others` that lie below it. A tie counts half."""
    below = others.searchsorted(values, "left") + others.searchsorted(values, "right")
    return _floats(below / (2 * len(others)))


def _binomial_p(rarer: int, flips: int) -> float:
    """The chance that a fair coin shows either side only this often."""
    ways = 1
    tail = 1
    for heads in range(rarer):
        ways = ways * (flips - heads) // (heads + 1)
        tail += ways
    return min(1.0, 2 * tail / (1 << flips))


def _wilson(mean: float, size: float, cases: int) -> Figure:
    pull = _Z**2 / size
    centre = mean + pull / 2
    margin = math.sqrt(max(0.0, pull * mean * (1 - mean) + pull**2 / 4))
    low = max(0.0, (centre - margin) / (1 + pull))
    high = min(1.0, (centre + margin) / (1 + pull))
    return Figure(mean, low, high, cases)
