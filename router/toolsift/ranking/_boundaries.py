"""Measure a request against what the candidates' descriptions rule out, and find the tools that they name instead."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from toolsift.encoding import Vectors
from toolsift.ranking._lexical import Field, Positions
from toolsift.ranking._snapshot import Snapshot


@dataclass(frozen=True)
class Boundaries:
    """The candidates that have a boundary.

    Attributes:
        holders: Their places among the candidates.
        heirs: For each, the place of the tool that it names, or -1.
        features: By view, holder and feature.
    """

    holders: Positions
    heirs: Positions
    features: Vectors


def boundaries_of(
    snapshot: Snapshot,
    tools: Positions,
    pairs: Mapping[str, Vectors],
    refusals: Vectors,
    nearness: Vectors,
    by_term: Vectors,
    weights: Vectors,
) -> Boundaries | None:
    """Measure the candidates that have a boundary, if any has.

    Args:
        refusals: By candidate and Field, the score of the words that the request refuses.
        nearness: Of each view to each candidate's boundary.
        by_term: Each term's lexical scores, and `weights` what it weighs in each view.
    """
    holders = snapshot.bounded[tools].nonzero()[0]
    if not len(holders):
        return None
    text, words = pairs["text"], pairs["words"]
    fit = dict(zip(tools.tolist(), text.max(axis=0).tolist(), strict=True))
    named = (
        [at for at in snapshot.referrals.get(holder, ()) if at in fit]
        for holder in tools[holders].tolist()
    )
    best = np.array([max(others, key=fit.__getitem__, default=-1) for others in named])
    has_heir = best >= 0
    heirs = np.where(has_heir, tools.searchsorted(best), -1)
    own_text, own_words, terms = text[:, holders], words[:, holders], by_term[:, holders]
    features = (
        own_text,
        own_words,
        pairs["text_behind"][:, holders],
        nearness[:, holders] - own_text,
        weights @ terms[:, :, Field.BOUNDARY],
        weights @ (terms[:, :, Field.BOUNDARY] * (terms[:, :, Field.ALL] == 0)),
        has_heir,
        refusals[holders, Field.BOUNDARY],
        refusals[holders, Field.NAME],
        refusals[heirs, Field.NAME] * has_heir,
        refusals[:, Field.ALL].max() > 0,
        (text[:, heirs] - own_text) * has_heir,
        (words[:, heirs] - own_words) * has_heir,
        pairs["example_nearest"][:, holders],
    )
    return Boundaries(holders, heirs, stack_features(features, own_text.shape))


def stack_features(features: Collection[ArrayLike], shape: tuple[int, ...]) -> Vectors:
    """An array by view, tool and feature, from features that each broadcast to view by tool."""
    stacked = np.empty((len(features), *shape), dtype=np.float32)
    for row, feature in zip(stacked, features, strict=True):
        row[...] = feature
    return stacked.transpose(1, 2, 0)
