from dataclasses import replace

import numpy as np

from toolsift.messages import read_request
from toolsift.ranking._ranker import ranker_for
from toolsift.ranking._scoring import score


def test_features_are_bound_by_name(router):
    scored = score(router._snapshot, read_request("email Ann the weather"), None, 10, ())
    features = scored.features
    shuffled = replace(
        features,
        pairs={"untrained": 7.0, **dict(reversed(features.pairs.items()))},
        views=dict(reversed(features.views.items())),
    )
    votes = ranker_for(scored.query.index.encoder).vote(shuffled)
    assert np.array_equal(votes.by_view, scored.votes.by_view)
