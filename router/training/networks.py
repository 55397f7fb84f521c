"""The trainable twins of the two stages in `toolsift.ranking._ranker`."""

import numpy as np
import torch
from torch.nn import Linear

HIDDEN = 24
BOUNDARY_HIDDEN = 8
TASK_HIDDEN = (48, 16)


class Scaled(Linear):
    """A layer that standardises its inputs by a sample of them. `export` folds that in."""

    def __init__(self, sample: np.ndarray, outputs: int) -> None:
        super().__init__(sample.shape[1], outputs)
        # A feature that is mostly zero is scaled by the values that it does take.
        spread = sample.std(0) / np.sqrt((sample != 0).mean(0) + 1e-3)
        # One that never varied in the sample may still do so in use.
        spread[spread < 1e-3] = 1
        self.mean = torch.tensor(sample.mean(0))
        self.spread = torch.tensor(spread, dtype=torch.float32)

    def folded(self) -> tuple[torch.Tensor, torch.Tensor]:
        weight = self.weight / self.spread
        return weight, self.bias - weight @ self.mean

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(inputs, *self.folded())


class Network(torch.nn.Module):
    def export(self) -> dict[str, np.ndarray]:
        weights = {}
        for name, layer in self.named_children():
            weight, bias = (
                layer.folded() if isinstance(layer, Scaled) else (layer.weight, layer.bias)
            )
            weights[f"{name}.weight"] = weight.detach().numpy().T.copy()
            weights[f"{name}.bias"] = bias.detach().numpy().copy()
        return weights


class VoteNetwork(Network):
    """The twin of `Ranker.vote`. It is built from a sample of each kind of feature."""

    def __init__(self, pairs: np.ndarray, views: np.ndarray, boundaries: np.ndarray) -> None:
        super().__init__()
        self.pair = Scaled(pairs, HIDDEN)
        self.context = Scaled(views, HIDDEN)
        self.vote = Linear(HIDDEN, 1)
        self.direct = Scaled(pairs, 1)
        self.boundary = Scaled(boundaries, BOUNDARY_HIDDEN)
        self.penalty = Linear(BOUNDARY_HIDDEN, 1)
        self.view = Scaled(views, HIDDEN)
        self.gate = Linear(HIDDEN, 1)
        self.fit_hidden = Scaled(views, HIDDEN)
        self.fit = Linear(HIDDEN, 1)

    def forward(self, pairs, views, boundaries, candidate_mask, view_mask, bounded, redirects):
        """The log of each candidate's votes, and the logit that any tool fits.

        The masks are 0 for what is real and very negative for padding. `bounded` is padded with -1.
        """
        hidden = (self.pair(pairs) + self.context(views)[:, :, None]).relu()
        logits = (self.vote(hidden) + self.direct(pairs))[..., 0]
        votes = (logits + candidate_mask[:, None]).softmax(2)

        places = torch.arange(votes.shape[2])
        is_bounded = (bounded[..., None] == places).float()
        is_redirect = (redirects[..., None] == places).float()
        penalty = self.penalty(self.boundary(boundaries).relu())[..., 0].clamp(max=12).sigmoid()
        lost = (votes @ is_bounded.transpose(1, 2)) * penalty
        votes = votes + lost @ (is_redirect - is_bounded)
        votes = votes / votes.sum(2, keepdim=True)

        view_shares = (self.gate(self.view(views).relu())[..., 0] + view_mask).softmax(1)
        totals = (view_shares[..., None] * votes).sum(1)
        fit = self.fit(self.fit_hidden(views).relu())[..., 0]
        return (totals + 1e-12).log(), (view_shares.detach() * fit).sum(1)


class TaskNetwork(Network):
    """The twin of `Ranker.score`."""

    def __init__(self, features: np.ndarray) -> None:
        super().__init__()
        self.task = Scaled(features, TASK_HIDDEN[0])
        self.task_hidden = Linear(*TASK_HIDDEN)
        self.correction = Linear(TASK_HIDDEN[1], 1)

    def forward(self, features, log_votes):
        hidden = self.task_hidden(self.task(features).relu()).relu()
        return (log_votes + self.correction(hidden)[..., 0]).log_softmax(1)
