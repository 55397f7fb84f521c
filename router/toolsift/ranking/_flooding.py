"""Keep one source from filling the list with near-identical or keyword-stuffed tools."""

import numpy as np

from toolsift.encoding import Vectors
from toolsift.ranking._arrays import Mask, Positions, best_first
from toolsift.ranking._snapshot import Snapshot
from toolsift.ranking._vector_index import VectorIndex

# One source's share of the candidates at which the others get a search of their own.
_DOMINANT_SHARE = 0.8
# A flood is more than this many like candidates from one source.
_FLOOD_SIZE = 8
# Honest APIs have large families of short, close texts, which must be left alone. Stuffing takes
# many words, so only wordy tools count as alike at the lower cosine.
_IDENTICAL_COSINE = 0.9
_STUFFED_COSINE = 0.42
_WORDY_WIDTH = 220
_DISCOUNT = 0.03


def other_sources(snapshot: Snapshot, found: Positions, allowed: Mask | None) -> Mask | None:
    """The allowed tools of the other sources, if one source has nearly all that were found."""
    if snapshot.source_count < 2:
        return None
    counts = np.bincount(snapshot.sources[found])
    leader = counts.argmax()
    if counts[leader] < _DOMINANT_SHARE * len(found):
        return None
    others: Mask = snapshot.sources != leader
    if allowed is not None:
        others &= allowed
    return others


def discount_floods(
    snapshot: Snapshot, index: VectorIndex, candidates: Positions, scores: Vectors
) -> Vectors:
    """Discount all but the best tool of each flood. The order within a source is kept."""
    if snapshot.source_count < 2:
        return scores
    order = best_first(scores)
    sources = snapshot.sources[candidates[order]]
    discounted = scores.copy()
    for source in np.flatnonzero(np.bincount(sources) > _FLOOD_SIZE).tolist():
        own = order[sources == source]
        is_repeat = _repeats(snapshot, index, candidates[own])
        if is_repeat.any():
            lowered = np.where(is_repeat, _DISCOUNT * scores[own], scores[own])
            discounted[own] = np.sort(lowered)[::-1]
    return np.asarray(discounted / discounted.sum())


def _repeats(snapshot: Snapshot, index: VectorIndex, ranked: Positions) -> Mask:
    """Which of one source's tools, best first, are in a flood and like a better one."""
    vectors = index.tool_vectors(ranked)
    is_wordy = snapshot.widths[ranked] > _WORDY_WIDTH
    cosines = vectors @ vectors.T
    alike = cosines > _IDENTICAL_COSINE
    if is_wordy.any():
        alike |= (cosines > _STUFFED_COSINE) & is_wordy[:, None] & is_wordy
    in_flood = alike.sum(axis=1) > _FLOOD_SIZE
    has_better_twin = alike.argmax(axis=1) < np.arange(len(ranked))
    return np.asarray(in_flood & has_better_twin)
