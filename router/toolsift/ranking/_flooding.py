"""Keep one source from filling the list, as one with hundreds of near-identical or keyword-stuffed tools would."""

import numpy as np

from toolsift.encoding import Vectors
from toolsift.ranking._lexical import Mask, Positions
from toolsift.ranking._snapshot import Snapshot

_CROWDING = (
    0.8  # One source's share of the candidates at which the others get a search of their own.
)
_CROWD = 8  # A crowd is more than this many like candidates.
# Honest APIs have large families of short, close texts, which must be left alone. Stuffing takes many words.
_IDENTICAL, _STUFFED, _WORDY = 0.9, 0.42, 220
_DISCOUNT = 0.03


def crowded_out(snapshot: Snapshot, found: Positions, allowed: Mask | None) -> Mask | None:
    """The other sources' tools, if one source has nearly all the candidates."""
    if snapshot.source_count < 2:
        return None
    counts = np.bincount(snapshot.sources[found])
    if counts[leader := counts.argmax()] < _CROWDING * len(found):
        return None
    others: Mask = snapshot.sources != leader
    return others if allowed is None else others & allowed


def share_fairly(snapshot: Snapshot, tools: Positions, scores: Vectors) -> Vectors:
    """Discount all but the best of a crowd of like tools from one source. The order within a source is kept."""
    if snapshot.source_count < 2:
        return scores
    order = (-scores).argsort(kind="stable")
    sources, ranked = snapshot.sources[tools[order]], scores[order]
    for source in (np.bincount(sources) > _CROWD).nonzero()[0].tolist():
        own = (sources == source).nonzero()[0]
        members = tools[order[own]]
        wordy = snapshot.widths[members] > _WORDY
        alike = snapshot.likeness(members) > np.where(wordy[:, None] & wordy, _STUFFED, _IDENTICAL)
        if (crowded := alike.sum(axis=1) > _CROWD).any():
            repeats = crowded & (alike.argmax(axis=1) < np.arange(len(own)))
            ranked[own[::-1]] = np.sort(np.where(repeats, _DISCOUNT * ranked[own], ranked[own]))
    shared = np.empty_like(scores)
    shared[order] = ranked / ranked.sum()
    return shared
