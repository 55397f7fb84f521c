"""Find the tools that are worth scoring for a query."""

from collections.abc import Iterable

import numpy as np

from toolsift.ranking._arrays import Mask, Positions
from toolsift.ranking._flooding import other_sources
from toolsift.ranking._query import Query
from toolsift.ranking._snapshot import Snapshot
from toolsift.ranking._views import Kind

_VECTOR_DEPTH = 28
_LEXICAL_DEPTH = 14
# How many of each view's nearest tools bring their lookups.
_LEADERS = 2
_POPULAR = 12
_FROM_SERVERS_IN_USE = 24


def find_candidates(
    snapshot: Snapshot, query: Query, allowed: Mask | None, depth: int, wanted: Iterable[int]
) -> Positions:
    """The sorted positions of at least `depth` allowed tools, and of the allowed `wanted` ones."""
    nearest = query.index.search(query.vectors, max(depth, _VECTOR_DEPTH), allowed)
    retrieved = _retrieve(snapshot, query, nearest, allowed, _LEXICAL_DEPTH)
    found = {*retrieved.tolist(), *query.used, *query.workspace, *wanted}

    others = other_sources(snapshot, retrieved, allowed)
    if others is not None:
        nearest_others = query.index.search(query.vectors, _VECTOR_DEPTH // 2, others)
        found.update(
            _retrieve(snapshot, query, nearest_others, others, _LEXICAL_DEPTH // 2).tolist()
        )

    found.update(_popular(snapshot, allowed))
    found.update(_from_servers_in_use(snapshot, query, allowed))
    leaders = set(nearest[:, :_LEADERS].ravel().tolist())
    if snapshot.usage:
        found.update(snapshot.usage.suggestions(leaders, query.used))
    for leader in leaders:
        found.update(_lookups_within_two_steps(snapshot, leader))
    for position in list(found):
        found.update(snapshot.redirects(position))

    candidates = np.array(sorted(found), dtype=np.int64)
    if allowed is not None:
        candidates = candidates[allowed[candidates]]
    return candidates


def _retrieve(
    snapshot: Snapshot, query: Query, nearest: Positions, allowed: Mask | None, depth: int
) -> Positions:
    """The nearest tools, with the best by their examples and by BM25. Tools may repeat."""
    found = []
    for row, kind, likelihood in zip(
        nearest, query.views.kinds, query.views.likelihoods, strict=True
    ):
        # A view that is unlikely to hold the need brings only its best few.
        is_minor = kind in (Kind.EARLIER, Kind.INSTRUCTIONS) or likelihood < 0.01
        found.append(row[: depth // 2] if is_minor else row)
    if snapshot.taught_share:
        found.append(query.index.search_examples(query.vectors, depth, allowed).ravel())
    found += snapshot.lexical.search(query.bags.terms, query.bags.weights, depth, allowed)
    return np.concatenate(found)


def _popular(snapshot: Snapshot, allowed: Mask | None) -> list[int]:
    """The general-purpose tools, which a task may need though it never hints at them."""
    ranked = snapshot.by_popularity
    if allowed is not None:
        ranked = ranked[allowed[ranked]]
    return list(ranked[:_POPULAR].tolist())


def _from_servers_in_use(snapshot: Snapshot, query: Query, allowed: Mask | None) -> list[int]:
    """The tools nearest to the step, among those of the servers that were called already."""
    if not query.used or len(snapshot.group_sizes) < 2:
        return []
    is_in_use = np.zeros(len(snapshot.group_sizes), dtype=bool)
    is_in_use[snapshot.groups[query.used]] = True
    among = is_in_use[snapshot.groups]
    if allowed is not None:
        among &= allowed
    step = query.vectors[[query.views.context]]
    return list(query.index.search(step, _FROM_SERVERS_IN_USE, among)[0].tolist())


def _lookups_within_two_steps(snapshot: Snapshot, position: int) -> list[int]:
    found = []
    for lookup in snapshot.lookups.of(position):
        found.append(lookup.position)
        if lookup.strength >= 0.5:
            found += [earlier.position for earlier in snapshot.lookups.of(lookup.position)[:3]]
    return found
