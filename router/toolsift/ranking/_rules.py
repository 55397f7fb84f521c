"""Two promises about order that are kept by rule, whatever the ranker says."""

import numpy as np

from toolsift.catalog import Effect, Tool, effect_of
from toolsift.encoding import Vectors
from toolsift.messages import context_text
from toolsift.ranking._features import Features
from toolsift.ranking._query import Query
from toolsift.ranking._snapshot import Snapshot

# A term that weighs less than this is filler, such as "the" or "please".
_FILLER_WEIGHT = 0.3


def taught_first(snapshot: Snapshot, query: Query, features: Features, scores: Vectors) -> Vectors:
    """A request that was taught gets its tools first."""
    taught = taught_for(snapshot, query)
    if not taught:
        return scores
    raised = scores + np.isin(features.candidates, taught)
    return np.asarray(raised / raised.sum(), dtype=np.float32)


def taught_for(snapshot: Snapshot, query: Query) -> list[int]:
    """The tools that have this very request as an example, alone or with its conversation."""
    request = query.request
    if not snapshot.taught_share or request.is_under_way:
        return []
    in_context = snapshot.taught(context_text(request)) if request.asked else []
    return in_context or snapshot.taught(request.latest)


def reading_first(snapshot: Snapshot, query: Query, features: Features, scores: Vectors) -> Vectors:
    """Where a request asks for no change, a tool that reads comes before one that destroys.

    That is taken to be so when the request has no verb of change, and a tool that reads has all
    its words, as with "archived reports". "Get rid of the reports" is left to the ranker.
    """
    destroys = snapshot.destroys[features.candidates]
    if not destroys[scores.argmax()] or query.views.context:
        return scores
    if effect_of(Tool(name=query.views.texts[0])) in (Effect.WRITES, Effect.DESTROYS):
        return scores
    is_content = query.bags.weights[0] > _FILLER_WEIGHT
    has_every_word = (features.term_scores[is_content] > 0).all(axis=0)
    readers = np.flatnonzero(has_every_word & snapshot.reads[features.candidates])
    if not is_content.any() or not len(readers):
        return scores
    # The best reader and the tools that destroy trade places, with the reader first.
    reader = readers[scores[readers].argmax()]
    ahead = np.flatnonzero(destroys & (scores >= scores[reader]))
    ahead = ahead[np.argsort(-scores[ahead])]
    reordered = scores.copy()
    reordered[[reader, *ahead]] = scores[[*ahead, reader]]
    return reordered
