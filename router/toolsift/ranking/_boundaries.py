"""Measure a request against what descriptions rule out, and find the tools named instead."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from toolsift.encoding import Vectors
from toolsift.ranking._arrays import Positions
from toolsift.ranking._lexical import Field
from toolsift.ranking._snapshot import Snapshot


@dataclass(frozen=True)
class Boundaries:
    """The candidates that have a boundary.

    Attributes:
        bounded: Their places among the candidates.
        redirects: For each, the place of the tool that it names instead, or -1.
        features: Named features that broadcast to view by bounded candidate.
    """

    bounded: Positions
    redirects: Positions
    features: Mapping[str, ArrayLike]


def boundaries_of(
    snapshot: Snapshot,
    candidates: Positions,
    pairs: Mapping[str, Vectors],
    negated: Vectors,
    similarity: Vectors,
    by_term: Vectors,
    weights: Vectors,
) -> Boundaries | None:
    """Measure the candidates that have a boundary, if any has.

    Args:
        negated: By candidate and Field, the score of the words that the request negates.
        similarity: Of each view to each candidate's boundary.
        by_term: Each term's BM25 scores, and `weights` what the term weighs in each view.
    """
    bounded = snapshot.has_boundary[candidates].nonzero()[0]
    if not len(bounded):
        return None
    text = pairs["text"]
    words = pairs["words"]
    redirects = _best_redirects(snapshot, candidates, bounded, text.max(axis=0))
    has_redirect = redirects >= 0
    in_boundary = by_term[:, bounded, Field.BOUNDARY]
    only_in_boundary = in_boundary * (by_term[:, bounded, Field.ALL] == 0)
    features = {
        "text": text[:, bounded],
        "words": words[:, bounded],
        "text_behind": pairs["text_behind"][:, bounded],
        "example_nearest": pairs["example_nearest"][:, bounded],
        "boundary_lead": similarity[:, bounded] - text[:, bounded],
        "boundary_words": weights @ in_boundary,
        "boundary_only_words": weights @ only_in_boundary,
        "has_redirect": has_redirect,
        "redirect_text_lead": (text[:, redirects] - text[:, bounded]) * has_redirect,
        "redirect_words_lead": (words[:, redirects] - words[:, bounded]) * has_redirect,
        "negated_boundary": negated[bounded, Field.BOUNDARY],
        "negated_name": negated[bounded, Field.NAME],
        "negated_redirect_name": negated[redirects, Field.NAME] * has_redirect,
        "has_negation": negated[:, Field.ALL].max() > 0,
    }
    return Boundaries(bounded, redirects, features)


def _best_redirects(
    snapshot: Snapshot, candidates: Positions, bounded: Positions, fit: Vectors
) -> Positions:
    """Of the candidates that each boundary names, the place of the one that fits best, or -1."""
    place = {position: index for index, position in enumerate(candidates.tolist())}
    best = []
    for position in candidates[bounded].tolist():
        named = [place[other] for other in snapshot.redirects(position) if other in place]
        best.append(max(named, key=fit.item, default=-1))
    return np.array(best, dtype=np.int64)
