"""From a request to a score for each candidate: the steps of ranking, in their order."""

from collections.abc import Iterable
from dataclasses import dataclass

from toolsift.encoding import Vectors
from toolsift.messages import Request
from toolsift.ranking._arrays import Mask, Positions
from toolsift.ranking._candidates import find_candidates
from toolsift.ranking._features import Features, extract_features
from toolsift.ranking._flooding import discount_floods
from toolsift.ranking._query import Query, prepare
from toolsift.ranking._ranker import Votes, ranker_for
from toolsift.ranking._rules import reading_first, taught_first, taught_for
from toolsift.ranking._snapshot import Snapshot
from toolsift.ranking._task_features import task_features


@dataclass(frozen=True)
class Scored:
    """The candidates' scores, and what they were made from.

    Attributes:
        scores: By candidate, shares of the ranker's belief that sum to 1.
        cut: The score that earns a place beyond the fifth.
    """

    query: Query
    features: Features
    votes: Votes
    scores: Vectors
    cut: float

    @property
    def candidates(self) -> Positions:
        return self.features.candidates


def score(
    snapshot: Snapshot, request: Request, allowed: Mask | None, depth: int, wanted: Iterable[int]
) -> Scored:
    """Score at least `depth` allowed tools, if there are that many, and the `wanted` ones."""
    query = prepare(snapshot, request, allowed)
    candidates = find_candidates(
        snapshot, query, allowed, depth, [*wanted, *taught_for(snapshot, query)]
    )
    features = extract_features(snapshot, query, candidates)
    ranker = ranker_for(query.index.encoder)
    votes = ranker.vote(features)
    # A flood is discounted first, or its tools would lead and bring their own companions.
    totals = discount_floods(snapshot, query.index, candidates, votes.by_view.sum(axis=0))
    scores = ranker.score(task_features(snapshot, query, features, totals), totals)
    if snapshot.usage:
        scores = snapshot.usage.adjust(candidates, scores, query.used)
    scores = reading_first(snapshot, query, features, scores)
    scores = taught_first(snapshot, query, features, scores)
    return Scored(query, features, votes, scores, ranker.cut)
