"""The trained ranker, in two stages.

First each view votes on the candidates, and a gate decides how much each view counts. Then a
second network corrects those votes for the task as a whole.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from safetensors import safe_open

from toolsift.encoding import WEIGHTS, Encoder, OnnxEncoder, Vectors
from toolsift.ranking._arrays import sigmoid, softmax
from toolsift.ranking._boundaries import Boundaries
from toolsift.ranking._features import Features


@dataclass(frozen=True)
class Votes:
    """The first stage's answer.

    Attributes:
        by_view: By view and candidate, shares that sum to 1.
        confidence: The probability that any tool fits.
    """

    by_view: Vectors
    confidence: float


@dataclass(frozen=True)
class Ranker:
    """Weights, and the names of the features that they were trained on.

    Attributes:
        inputs: For "pairs", "views", "boundaries" and "task", the features' names in order.
    """

    weights: Mapping[str, Vectors]
    inputs: Mapping[str, Sequence[str]]

    @classmethod
    def load(cls, path: Path) -> "Ranker":
        with safe_open(path, "numpy") as file:
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return cls(weights, json.loads(file.metadata()["inputs"]))

    @property
    def cut(self) -> float:
        """The score that earns a place beyond the fifth."""
        return float(self.weights["cut"][0])

    def vote(self, features: Features) -> Votes:
        shape = (features.view_count, len(features.candidates))
        pairs = stack(features.pairs, self.inputs["pairs"], shape)
        views = stack(features.views, self.inputs["views"], shape[:1])

        hidden = _relu(self._layer("pair", pairs) + self._layer("context", views)[:, None])
        logits = self._layer("vote", hidden) + self._layer("direct", pairs)
        votes = softmax(logits[..., 0])
        if features.boundaries:
            votes = self._after_boundaries(votes, features.boundaries)

        summary = _relu(self._layer("view", views))
        view_shares = softmax(self._layer("gate", summary)[:, 0])
        fit = self._layer("fit", _relu(self._layer("fit_hidden", views)))[:, 0]
        return Votes(view_shares[:, None] * votes, float(sigmoid(view_shares @ fit)))

    def score(self, task_features: Mapping[str, ArrayLike], votes: Vectors) -> Vectors:
        """Each candidate's share of the belief, from its first-stage votes."""
        inputs = stack(task_features, self.inputs["task"], votes.shape)
        hidden = _relu(self._layer("task", inputs))
        hidden = _relu(self._layer("task_hidden", hidden))
        correction = self._layer("correction", hidden)[:, 0]
        return softmax(np.log(votes + 1e-7) + correction)

    def _after_boundaries(self, votes: Vectors, boundaries: Boundaries) -> Vectors:
        """A boundary can only cost its tool votes. They go to the tool that it names, or to all."""
        shape = (len(votes), len(boundaries.bounded))
        inputs = stack(boundaries.features, self.inputs["boundaries"], shape)
        penalty = sigmoid(self._layer("penalty", _relu(self._layer("boundary", inputs)))[..., 0])
        lost = votes[:, boundaries.bounded] * penalty
        votes[:, boundaries.bounded] -= lost
        is_redirect = boundaries.redirects[:, None] == np.arange(votes.shape[1])
        votes += lost @ is_redirect
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def _layer(self, name: str, values: Vectors) -> Vectors:
        return np.asarray(values @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"])


def ranker_for(encoder: Encoder) -> Ranker:
    """toolsift's encoders have their own ranker. Any other has one fitted on stock models."""
    is_tuned = isinstance(encoder, OnnxEncoder) and encoder.update is not None
    return _shipped("tuned" if is_tuned else "generic")


def stack(
    features: Mapping[str, ArrayLike], names: Sequence[str], shape: tuple[int, ...]
) -> Vectors:
    """The named features, each broadcast to `shape`, along a new last axis."""
    stacked = np.empty((*shape, len(names)), dtype=np.float32)
    for column, name in enumerate(names):
        stacked[..., column] = features[name]
    return stacked


@cache
def _shipped(kind: str) -> Ranker:
    return Ranker.load(WEIGHTS / f"ranker-{kind}.safetensors")


def _relu(values: Vectors) -> Vectors:
    return np.maximum(values, 0)
