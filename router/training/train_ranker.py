"""Fit the ranker's two stages on catalogs that the encoders have not seen."""

import json
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from corpus import Case, Labelled
from networks import TaskNetwork, VoteNetwork
from safetensors.numpy import save_file
from situations import situations

from toolsift.messages import read_request
from toolsift.ranking._candidates import find_candidates
from toolsift.ranking._cut import FEWEST, MOST
from toolsift.ranking._features import Features, extract_features
from toolsift.ranking._query import Query, prepare
from toolsift.ranking._ranker import Ranker, stack
from toolsift.ranking._snapshot import Snapshot
from toolsift.ranking._task_features import task_features

MEAN_TOOLS = 7.8  # The cut is set to return this many tools on average.
BATCH = 64
# What a tool counts for beside the next one: one that the task needs later, and one just called,
# which agents often call again though the corpus's runs list each tool once.
LATER_WEIGHT = 0.5
REPEAT_WEIGHT = 0.15
KIND_WEIGHTS = {"public": 2.0, "subject": 2.0, "multi": 2.0, "run": 0.6}
# The corpus's tasks call lookups more often than other people's requests need them, so only this
# share of the second stage's correction is kept.
CORRECTION_KEPT = 0.7


@dataclass(frozen=True)
class Sample:
    """One case, with its candidates. `target` is what each of them should score."""

    case: Case
    situation: str
    snapshot: Snapshot
    query: Query
    features: Features
    target: np.ndarray

    @property
    def weight(self) -> float:
        return KIND_WEIGHTS.get(self.case.kind, 1.0)

    def votes(self, ranker: Ranker) -> np.ndarray:
        return ranker.vote(self.features).by_view.sum(axis=0)

    def scores(self, ranker: Ranker) -> np.ndarray:
        votes = self.votes(ranker)
        return ranker.score(task_features(self.snapshot, self.query, self.features, votes), votes)

    def recall(self, scores: np.ndarray, depth: int) -> float:
        """The share of the tools needed now that are among the best."""
        best = self.features.candidates[np.argsort(-scores)[:depth]]
        names = {self.snapshot.tools[position].tool.original_name for position in best}
        return len(names.intersection(self.case.expected)) / len(self.case.expected)


def train_ranker(catalogs: Sequence[Labelled], output: Path, **encoders) -> None:
    save(fit(samples_of(catalogs, **encoders)), output)


def save(ranker: Ranker, output: Path) -> None:
    save_file(dict(ranker.weights), output, metadata={"inputs": json.dumps(ranker.inputs)})


def samples_of(catalogs: Sequence[Labelled], **encoders) -> list[Sample]:
    samples = []
    for situation in situations(catalogs, **encoders):
        snapshot = situation.router._snapshot
        for case in situation.cases:
            query = prepare(snapshot, read_request(case.request), None)
            candidates = find_candidates(snapshot, query, None, MOST, ())
            features = extract_features(snapshot, query, candidates)
            target = _target(snapshot, query, case)[candidates]
            samples.append(Sample(case, situation.name, snapshot, query, features, target))
    return samples


def _target(snapshot: Snapshot, query: Query, case: Case) -> np.ndarray:
    """Each tool's share of the right answer. Before the first step, all of a task's are equal."""
    target = np.zeros(len(snapshot.tools), dtype=np.float32)
    if case.expected:
        target[query.this_turn[:1]] = REPEAT_WEIGHT
        target[snapshot.called(case.later)] = LATER_WEIGHT if query.this_turn else 1.0
        target[snapshot.called(case.expected)] = 1.0
        target /= target.sum()
    elif query.this_turn:
        # When the work is done, the belief stays with the last tool, so no new one seems needed.
        target[query.this_turn[0]] = 1.0
    return target


def fit(
    samples: Sequence[Sample], *, without: frozenset[str] = frozenset(), epochs: int = 8
) -> Ranker:
    """Fit both stages and the cut, on all features but those named in `without`."""
    torch.manual_seed(0)
    ranker = fit_tasks(samples, fit_votes(samples, without, epochs), without, epochs)
    served = [each for each in samples if each.case.expected and each.situation == "plain"]
    tails = [np.sort(sample.scores(ranker))[::-1][FEWEST:MOST] for sample in served[::5]]
    cut = np.quantile(np.concatenate(tails), (MOST - MEAN_TOOLS) / (MOST - FEWEST))
    return Ranker({**ranker.weights, "cut": np.float32([cut])}, ranker.inputs)


def fit_votes(samples: Sequence[Sample], without: frozenset[str], epochs: int) -> Ranker:
    bounded = [each.features for each in samples if each.features.boundaries]
    inputs = {
        "pairs": sorted(samples[0].features.pairs.keys() - without),
        "views": sorted(samples[0].features.views.keys() - without),
        "boundaries": sorted(bounded[0].boundaries.features.keys() - without),
    }
    some = [each.features for each in samples[::7]]
    network = VoteNetwork(
        pairs=np.concatenate([_pairs(each, inputs)[0] for each in some]),
        views=np.concatenate([_views(each, inputs) for each in some]),
        boundaries=np.concatenate([_boundaries(each, inputs)[0] for each in bounded[::3]]),
    )
    batches = [_vote_batch(part, inputs) for part in _batched(samples)]

    def loss(*tensors):
        *arrays, target, served, weight = tensors
        log_votes, fit_logits = network(*arrays)
        # Requests that no tool serves are few, so each counts four times.
        fit_loss = torch.nn.functional.binary_cross_entropy_with_logits(
            fit_logits, served, 4 - 3 * served, reduction="sum"
        )
        return -(log_votes * target).sum(1) @ weight + fit_loss

    _optimize(network, loss, batches, epochs)
    return Ranker(network.export(), inputs)


def fit_tasks(
    samples: Sequence[Sample], first_stage: Ranker, without: frozenset[str], epochs: int
) -> Ranker:
    names = []
    rows = []
    for sample in samples:
        if not sample.target.any():
            continue
        votes = sample.votes(first_stage)
        features = task_features(sample.snapshot, sample.query, sample.features, votes)
        names = names or sorted(features.keys() - without)
        inputs = stack(features, names, votes.shape)
        rows.append((inputs, np.log(votes + 1e-7), sample.target, sample.weight))
    network = TaskNetwork(np.concatenate([inputs for inputs, *_ in rows[::7]]))

    random.Random(0).shuffle(rows)
    rows.sort(key=lambda row: len(row[1]) // 24)  # Rows of like size need little padding.
    batches = []
    for start in range(0, len(rows), BATCH):
        inputs, log_votes, targets, weights = zip(*rows[start : start + BATCH], strict=True)
        padded = (_padded(inputs), _padded(log_votes, -1e4), _padded(targets))
        batches.append((*padded, torch.tensor(weights)))

    def loss(inputs, log_votes, target, weight):
        return -(network(inputs, log_votes) * target).sum(1) @ weight

    _optimize(network, loss, batches, epochs)
    network.correction.weight.data *= CORRECTION_KEPT
    return Ranker(
        {**first_stage.weights, **network.export()}, {**first_stage.inputs, "task": names}
    )


def _optimize(network: torch.nn.Module, loss: Callable, batches: list[tuple], epochs: int) -> None:
    rng = random.Random(0)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 1e-2, total_steps=epochs * len(batches), pct_start=0.1
    )
    for _ in range(epochs):
        for batch in rng.sample(batches, len(batches)):
            (loss(*batch) / BATCH).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()


def _batched(samples: Sequence[Sample]) -> Iterator[list[Sample]]:
    """Batches whose samples have about as many views as each other."""
    by_size = defaultdict(list)
    for sample in random.Random(0).sample(samples, len(samples)):
        count = sample.features.view_count
        by_size[count if count < 8 else 8 + count // 6].append(sample)
    for group in by_size.values():
        for start in range(0, len(group), BATCH):
            yield group[start : start + BATCH]


def _vote_batch(samples: list[Sample], inputs: dict[str, list[str]]) -> tuple[torch.Tensor, ...]:
    """The arguments of VoteNetwork, then the targets, whether a tool serves, and the weights."""
    features = [sample.features for sample in samples]
    nothing = np.zeros(0, np.int64)
    bounded = [each.boundaries.bounded if each.boundaries else nothing for each in features]
    redirects = [each.boundaries.redirects if each.boundaries else nothing for each in features]
    return (
        _padded([_pairs(each, inputs) for each in features]),
        _padded([_views(each, inputs) for each in features]),
        _padded([_boundaries(each, inputs) for each in features]),
        _padded([np.zeros(len(each.candidates), np.float32) for each in features], -1e4),
        _padded([np.zeros(each.view_count, np.float32) for each in features], -1e4),
        _padded(bounded, -1),
        _padded(redirects, -1),
        _padded([sample.target for sample in samples]),
        torch.tensor(
            [float(bool(sample.case.expected or sample.query.this_turn)) for sample in samples]
        ),
        torch.tensor([sample.weight for sample in samples]),
    )


def _pairs(features: Features, inputs: dict[str, list[str]]) -> np.ndarray:
    return stack(features.pairs, inputs["pairs"], (features.view_count, len(features.candidates)))


def _views(features: Features, inputs: dict[str, list[str]]) -> np.ndarray:
    return stack(features.views, inputs["views"], (features.view_count,))


def _boundaries(features: Features, inputs: dict[str, list[str]]) -> np.ndarray:
    if features.boundaries is None:
        return np.zeros((features.view_count, 0, len(inputs["boundaries"])), np.float32)
    shape = (features.view_count, len(features.boundaries.bounded))
    return stack(features.boundaries.features, inputs["boundaries"], shape)


def _padded(arrays: Sequence[np.ndarray], fill: float = 0) -> torch.Tensor:
    """The arrays along a new first axis, each filled up to the largest shape."""
    shape = np.max([array.shape for array in arrays], axis=0)
    padded = np.full((len(arrays), *shape), fill, dtype=arrays[0].dtype)
    for row, array in zip(padded, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return torch.from_numpy(padded)
