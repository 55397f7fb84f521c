"""Fit the ranker on catalogs that the encoders have not seen."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from corpus import Case, Labelled, conversation
from safetensors.numpy import save_file

from toolsift import Router
from toolsift.messages._request import read_request
from toolsift.ranking._boundaries import Boundaries
from toolsift.ranking._features import gather
from toolsift.ranking._ranker import forward, inputs_of
from toolsift.ranking._select import FEWEST, MOST

HIDDEN, BOUNDARY_HIDDEN = 24, 8
MEAN_TOOLS = 7.6  # The cut is set to return this many tools on average.


@dataclass(frozen=True)
class Sample:
    pairs: np.ndarray
    gates: np.ndarray
    boundaries: Boundaries | None
    right: np.ndarray  # Which candidates are needed.
    needed: int
    weight: float
    group: str

    def scores(self, weights) -> np.ndarray:
        return forward(weights, self.pairs, self.gates, self.boundaries).votes.sum(axis=0)


def samples_of(catalogs: Sequence[Labelled], **encoders) -> list[Sample]:
    samples = []
    for catalog in catalogs:
        for router, cases, group in _situations(catalog, catalogs, encoders):
            snapshot = router._snapshot
            for case in cases:
                evidence = gather(
                    snapshot, read_request(case.request), allowed=None, depth=MOST, wanted=()
                )
                right = np.isin(
                    evidence.tools,
                    snapshot.positions_of(router.catalog[name] for name in case.expected),
                )
                weight = 2.0 if case.kind == "public" else 1.0
                inputs = (*inputs_of(evidence), evidence.boundaries)
                samples.append(
                    Sample(*inputs, right, len(case.expected), weight, f"{group} {case.kind}")
                )
    return samples


def _situations(
    catalog: Labelled, others: Sequence[Labelled], encoders
) -> Iterator[tuple[Router, list[Case], str]]:
    """The catalog as it is; among another's tools; with examples on all of it; and with examples on a part."""
    rng = random.Random(catalog.name)
    router = Router(catalog.tools, **encoders)
    plain = [case for case in catalog.cases if isinstance(case.request, str) and case.expected]
    yield (
        router,
        catalog.cases
        + [_after_others(case, plain, rng) for case in rng.sample(plain, len(plain) // 5)],
        "plain",
    )
    if catalog.cases[0].kind == "public":
        # Public requests for one tool share words, as those in real logs do. The corpus's avoid that.
        shown, asked = catalog.cases[0::2], catalog.cases[1::2]
        taught = router.frozen()
        taught.learn(
            {"query": case.request, "expected": case.expected} for case in shown if case in plain
        )
        yield taught, asked, "taught"
        return

    chinese = not catalog.english
    strangers = [other for other in others if other.english == chinese and len(other.tools) < 200]
    mixed = router.frozen()
    mixed.add(rng.sample(rng.choice(strangers).tools, 60 if chinese else 25), source="other")
    names = {tool.original_name for tool in mixed.catalog if tool.source}
    yield (
        mixed,
        [
            case
            for case in rng.sample(catalog.cases, 200 if chinese else 50)
            if names.isdisjoint(case.expected)
        ],
        "mixed",
    )

    by_tool = defaultdict(list)
    for case in catalog.cases:
        if case.kind in ("single", "negation", "languages"):
            by_tool[case.expected[0]].append(case)
    for share in (1.0, rng.uniform(0.2, 0.7)):
        most = rng.choice((2, 3, 5))
        shown = [
            case
            for cases in by_tool.values()
            if rng.random() < share
            for case in rng.sample(cases, min(len(cases) - 1, rng.randint(most - 1, most)))
        ]
        taught = router.frozen()
        taught.learn({"query": case.request, "expected": case.expected} for case in shown)
        # Every tool is asked for equally often, or the ranker would learn that tools with examples are wanted less.
        asked = [
            rng.choice([case for case in cases if case not in shown]) for cases in by_tool.values()
        ]
        others_asked = [
            case for case in catalog.cases if case.kind not in ("single", "negation", "languages")
        ]
        yield taught, asked + rng.sample(others_asked, 50), "taught"


def _after_others(case: Case, pool: list[Case], rng: random.Random) -> Case:
    """The case as a conversation's last turn. The earlier ones are on other topics, on the same one, or repeat it."""
    same = [other for other in pool if other.expected == case.expected]
    earlier = rng.choices(
        rng.choice((pool, pool, same, [*same, *rng.sample(pool, len(same))])), k=rng.randint(1, 3)
    )
    replies = rng.choice(("", "Done.", "{}Done."))  # Some callers pass the user's turns alone.
    turns = [
        part
        for turn in earlier
        for part in (turn.request, replies.replace("{}", f"{{{turn.expected[0]}}}"))
    ]
    return Case(conversation([*turns, case.request]), case.expected, case.kind)


class Network(torch.nn.Module):
    """The trainable twin of `toolsift.ranking._ranker.forward`."""

    def __init__(self, pairs: int, gates: int, boundaries: int, hidden: int) -> None:
        super().__init__()
        line = torch.nn.Linear
        self.pair, self.context, self.vote = (
            line(pairs, hidden),
            line(gates, hidden),
            line(hidden, 1),
        )
        self.direct = line(pairs, 1)
        self.view, self.gate, self.fit = line(gates, hidden), line(hidden, 1), line(hidden, 1)
        self.boundary, self.doubt = line(boundaries, BOUNDARY_HIDDEN), line(BOUNDARY_HIDDEN, 1)

    def forward(self, pairs, gates, real, boundaries, bounded, heirs):
        hidden = (self.pair(pairs) + self.context(gates)[:, :, None]).relu()
        votes = (
            (self.vote(hidden) + self.direct(pairs))[..., 0]
            .masked_fill(~real[:, None], -1e4)
            .softmax(2)
        )
        lost = (
            votes
            * self.doubt(self.boundary(boundaries).relu())[..., 0].clamp(max=12).sigmoid()
            * bounded[:, None]
        )
        votes = votes - lost + lost @ (heirs[..., None] == torch.arange(real.shape[1])).float()
        summary = self.view(gates).relu()
        shares = self.gate(summary)[..., 0].softmax(1)
        scores = (shares[..., None] * votes / votes.sum(2, keepdim=True)).sum(1)
        return (scores + 1e-12).log(), (shares.detach() * self.fit(summary)[..., 0]).sum(1)


def fit(
    samples: Sequence[Sample],
    *,
    hidden: int = HIDDEN,
    epochs: int = 12,
    decay: float = 0.1,
    seed: int = 0,
):
    torch.manual_seed(seed)
    rng = random.Random(seed)
    pairs = np.concatenate(
        [sample.pairs.reshape(-1, sample.pairs.shape[2]) for sample in samples[::7]]
    )
    gates = np.concatenate([sample.gates for sample in samples])
    boundaries = np.concatenate(
        [sample.boundaries.features[0] for sample in samples if sample.boundaries]
    )
    # A feature that is mostly zero is scaled by the values that it does take.
    scales = [
        (values.mean(0), np.maximum(values.std(0) / np.sqrt((values != 0).mean(0) + 1e-3), 1e-3))
        for values in (pairs, gates, boundaries)
    ]
    batches = list(_batches(samples, scales))
    network = Network(pairs.shape[1], gates.shape[1], boundaries.shape[1], hidden)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 1e-2, total_steps=epochs * len(batches), pct_start=0.1
    )
    for _ in range(epochs):
        for *inputs, target, served, weight in rng.sample(batches, len(batches)):
            scores, fits = network(*inputs)
            fit_loss = torch.nn.functional.binary_cross_entropy_with_logits(
                fits, served, 1 + 3 * (1 - served), reduction="sum"
            )
            ((-(scores * target).sum(1) @ weight + fit_loss) / 64).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()

    weights = {name: value.numpy().T.copy() for name, value in network.state_dict().items()}
    for name, source in {"pair": 0, "direct": 0, "context": 1, "view": 1, "boundary": 2}.items():
        mean, spread = scales[source]
        weights[f"{name}.weight"] /= spread[:, None]
        weights[f"{name}.bias"] -= mean @ weights[f"{name}.weight"]
    weights["cut"] = np.zeros(1, np.float32)
    tails = [
        np.sort(sample.scores(weights))[::-1][FEWEST:MOST]
        for sample in samples
        if sample.needed and sample.group.startswith("plain")
    ]
    weights["cut"][0] = np.quantile(np.concatenate(tails), (MOST - MEAN_TOOLS) / (MOST - FEWEST))
    return weights


def _batches(samples: Sequence[Sample], scales) -> Iterator[tuple[torch.Tensor, ...]]:
    (pair_mean, pair_spread), (gate_mean, gate_spread), (boundary_mean, boundary_spread) = scales
    by_views = defaultdict(list)
    for sample in random.Random(0).sample(samples, len(samples)):
        by_views[len(sample.gates)].append(sample)
    for views, group in by_views.items():
        for start in range(0, len(group), 64):
            part = group[start : start + 64]
            most = max(len(sample.right) for sample in part)
            pairs = np.zeros((len(part), views, most, len(pair_mean)), np.float32)
            real, target = (
                np.zeros((len(part), most), bool),
                np.zeros((len(part), most), np.float32),
            )
            boundaries = np.zeros((len(part), views, most, len(boundary_mean)), np.float32)
            bounded, heirs = np.zeros_like(real), np.full(real.shape, -1)
            for row, sample in enumerate(part):
                if own := sample.boundaries:
                    boundaries[row][:, own.holders] = (
                        own.features - boundary_mean
                    ) / boundary_spread
                    bounded[row, own.holders], heirs[row, own.holders] = True, own.heirs
                count = len(sample.right)
                pairs[row, :, :count] = (sample.pairs - pair_mean) / pair_spread
                real[row, :count], target[row, :count] = True, sample.right / max(1, sample.needed)
            gates = np.float32([(sample.gates - gate_mean) / gate_spread for sample in part])
            served, weight = np.float32([(sample.needed > 0, sample.weight) for sample in part]).T
            yield tuple(
                map(
                    torch.tensor,
                    (pairs, gates, real, boundaries, bounded, heirs, target, served, weight),
                )
            )


def train_ranker(catalogs: Sequence[Labelled], output: Path, **encoders) -> None:
    save_file(fit(samples_of(catalogs, **encoders)), output)
