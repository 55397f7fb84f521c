"""The trained ranker: each view votes on the candidates, and a gate decides how much each view counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from safetensors.numpy import load_file

from toolsift.encoding import WEIGHTS, Vectors
from toolsift.ranking._boundaries import Boundaries, stack_features
from toolsift.ranking._features import Evidence


@dataclass(frozen=True)
class Verdict:
    """The ranker's answer.

    Attributes:
        votes: By view and candidate, shares that sum to 1. A candidate's score is the sum of its column.
        confidence: The probability that any tool fits.
        cut: The score that earns a place beyond the fifth.
    """

    votes: Vectors
    confidence: float
    cut: float


def inputs_of(evidence: Evidence) -> tuple[Vectors, Vectors]:
    """The features as arrays: view by candidate by feature, and view by feature."""
    pairs = stack_features(
        evidence.pairs.values(), (len(evidence.views.texts), len(evidence.tools))
    )
    return pairs, np.array(list(evidence.gates.values()), dtype=np.float32).T


def judge(evidence: Evidence) -> Verdict:
    weights = ranker_weights("tuned" if evidence.tuned else "generic")
    return forward(weights, *inputs_of(evidence), evidence.boundaries)


def forward(
    weights: Mapping[str, Vectors], pairs: Vectors, gates: Vectors, boundaries: Boundaries | None
) -> Verdict:
    def layer(name: str, values: Vectors) -> Vectors:
        return np.asarray(values @ weights[f"{name}.weight"] + weights[f"{name}.bias"])

    hidden = np.maximum(layer("pair", pairs) + layer("context", gates)[:, None], 0)
    votes = _softmax((layer("vote", hidden) + layer("direct", pairs))[..., 0])
    if boundaries:
        # A boundary can only cost its tool votes. They go to the tool that it names, or else to all.
        doubt = layer("doubt", np.maximum(layer("boundary", boundaries.features), 0))[..., 0]
        lost = votes[:, boundaries.holders] * _sigmoid(doubt)
        votes[:, boundaries.holders] -= lost
        votes += lost @ (boundaries.heirs[:, None] == np.arange(votes.shape[1]))
        votes /= votes.sum(axis=1, keepdims=True)
    summary = np.maximum(layer("view", gates), 0)
    shares = _softmax(layer("gate", summary)[:, 0])
    fit = shares @ layer("fit", summary)[:, 0]
    return Verdict(shares[:, None] * votes, float(_sigmoid(fit)), float(weights["cut"][0]))


@cache
def ranker_weights(kind: str) -> dict[str, Vectors]:
    return load_file(WEIGHTS / f"ranker-{kind}.safetensors")


def _sigmoid(logits: Vectors) -> Vectors:
    """Always short of 1, so that no tool loses every vote."""
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -30, 12))))


def _softmax(logits: Vectors) -> Vectors:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))
