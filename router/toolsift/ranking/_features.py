"""Measure each candidate against each view of the request, for the ranker's first stage.

To add a feature, give it a name in one of the dicts here and retrain the ranker. Weights are bound
to names, so the shipped ranker passes over a feature that it was not trained on.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from toolsift._text import width
from toolsift.encoding import Vectors
from toolsift.ranking._arrays import Positions
from toolsift.ranking._boundaries import Boundaries, boundaries_of
from toolsift.ranking._lexical import Field
from toolsift.ranking._query import Query, TermBags
from toolsift.ranking._snapshot import Snapshot
from toolsift.ranking._vector_index import Similarities
from toolsift.ranking._views import Kind

_LEADERS = 8


@dataclass(frozen=True)
class Features:
    """Named features.

    Attributes:
        pairs: Those that broadcast to view by candidate.
        views: Those that broadcast to one value for each view.
        boundaries: What the candidates rule out, if any does.
        term_scores: By term of the query and candidate, the BM25 score that explains a match.
    """

    candidates: Positions
    view_count: int
    pairs: Mapping[str, ArrayLike]
    views: Mapping[str, ArrayLike]
    boundaries: Boundaries | None
    term_scores: Vectors

    def pair(self, name: str) -> Vectors:
        return np.asarray(self.pairs[name])


def extract_features(snapshot: Snapshot, query: Query, candidates: Positions) -> Features:
    similarities = query.index.similarities(query.vectors, candidates)
    by_term = snapshot.lexical.scores(query.bags.terms, candidates)
    # A long view has more terms that match by chance.
    weights = query.bags.weights / np.sqrt(1 + query.bags.weights.sum(axis=1, keepdims=True))
    bm25 = _sum_over_terms(weights, by_term)
    negated, negated_name = _negated_scores(snapshot, query.negated, candidates)

    measured = {
        **_meaning_features(similarities, query.views.context),
        **_word_features(bm25),
        "name_share": query.bags.present @ by_term[:, :, Field.NAME_SHARE],
        "negated_name": negated_name,
        "negated_words": negated[:, Field.ALL],
    }
    pairs: dict[str, ArrayLike] = {
        **measured,
        "tool_size": np.log(snapshot.widths[candidates] + 5),
        "called_recently": among(candidates, query.recent),
        "called_this_turn": among(candidates, query.this_turn),
        "called": among(candidates, query.used),
    }
    return Features(
        candidates=candidates,
        view_count=len(query.views),
        pairs=pairs,
        views=_view_features(snapshot, query, measured, similarities),
        boundaries=boundaries_of(
            snapshot, candidates, measured, negated, similarities.boundary, by_term, weights
        ),
        term_scores=by_term[:, :, Field.ALL] * query.bags.weights.max(axis=0)[:, None],
    )


def among(candidates: Positions, positions: Sequence[int]) -> ArrayLike:
    """For each candidate, whether it is one of these tools."""
    if not positions:
        return 0.0
    return np.asarray((candidates[:, None] == np.array(positions)).any(axis=1))


def _sum_over_terms(weights: Vectors, by_term: Vectors) -> Vectors:
    """An array by Field, text and candidate, from one by term, candidate and Field."""
    term_count, candidate_count, field_count = by_term.shape
    totals = weights @ by_term.reshape(term_count, candidate_count * field_count)
    return totals.reshape(len(weights), candidate_count, field_count).transpose(2, 0, 1)


def _negated_scores(
    snapshot: Snapshot, negated: TermBags | None, candidates: Positions
) -> tuple[Vectors, Vectors]:
    """The negated words' BM25 by candidate and Field, and their share of each name."""
    if negated is None:
        nothing = np.zeros((len(candidates), len(Field)), dtype=np.float32)
        return nothing, nothing[:, Field.NAME_SHARE]
    by_term = snapshot.lexical.scores(negated.terms, candidates)
    bm25 = _sum_over_terms(negated.weights, by_term)[:, 0].T
    return bm25, by_term[:, :, Field.NAME_SHARE].sum(axis=0)


def _meaning_features(similarities: Similarities, context: int) -> dict[str, Vectors]:
    text = similarities.text
    behind = text - text.max(axis=1, keepdims=True)
    is_taught = similarities.example_count > 0
    return {
        "text": text,
        "text_behind": behind,
        "text_behind_whole": behind[0],
        "text_behind_context": behind[context],
        "centrality": similarities.centrality,
        # Examples count by how far they beat the tool's own text, so having some gains nothing.
        "example_count": similarities.example_count,
        "example_nearest": (similarities.nearest_example - text) * is_taught,
        "example_mean": (similarities.mean_example - text) * is_taught,
    }


def _word_features(bm25: Vectors) -> dict[str, Vectors]:
    words = bm25[Field.ALL]
    share_of_best = words / (words.max(axis=1, keepdims=True) + 0.05)
    return {
        "words": words,
        "words_share": share_of_best,
        "words_share_whole": share_of_best[0],
        "name_words": bm25[Field.NAME],
        "purpose_words": bm25[Field.PURPOSE],
        "parameter_words": bm25[Field.PARAMETERS],
        "example_words": bm25[Field.EXAMPLES],
    }


def _view_features(
    snapshot: Snapshot, query: Query, pairs: dict[str, Vectors], similarities: Similarities
) -> dict[str, ArrayLike]:
    """What the ranker weighs a view by, and judges from whether any tool fits."""
    views = query.views
    leaders = np.sort(pairs["text"], axis=1)[:, -_LEADERS:]
    best = leaders[:, -1]
    sizes = [math.log(width(text) + 5) for text in views.texts]
    features: dict[str, ArrayLike] = {
        "has_conversation": Kind.CONVERSATION in views.kinds,
        "has_step": Kind.STEP in views.kinds,
        "clause_count": math.log1p(views.kinds.count(Kind.CLAUSE)),
        "sentence_count": math.log1p(views.kinds.count(Kind.SENTENCE)),
        "need_likelihood": np.log(np.maximum(views.likelihoods, 1e-4)),
        "size": sizes,
        "whole_size": sizes[0],
        "best": best,
        "whole_best": best[0],
        "context_best": best[views.context],
        "best_behind": best - best.max(),
        "best_lead": best - leaders.sum(axis=1) / leaders.shape[1],
        "best_words": pairs["words"].max(axis=1),
        "best_name_share": pairs["name_share"].max(axis=1),
        "best_example": (pairs["text_behind"] + pairs["example_nearest"]).max(axis=1),
        "like_whole": query.vectors @ query.vectors[0],
        "like_no_tool": similarities.no_tool,
        "like_background": similarities.background,
        "whole_like_background": similarities.background[0],
        "is_multilingual": query.index.encoder is not snapshot.setup.encoder,
        "taught_share": snapshot.taught_share,
    }
    for kind in set(views.kinds):
        features[_KIND_FEATURES[kind]] = [each is kind for each in views.kinds]
    return _ABSENT_KINDS | features


_KIND_FEATURES = {kind: f"is_{kind.name.lower()}" for kind in Kind}
_ABSENT_KINDS: dict[str, ArrayLike] = dict.fromkeys(_KIND_FEATURES.values(), 0.0)
