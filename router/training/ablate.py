"""Measure what each part of the ranker adds, on the validation catalogs.

    python router/training/ablate.py PUBLIC_TRAINING_SUITES

For each group of features, the ranker is fitted again without them.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from splits import read_splits
from train_ranker import Sample, fit, samples_of

from toolsift import OnnxEncoder
from toolsift.ranking._ranker import ranker_for

# A feature is left out if its name has one of the marks in it.
PARTS = {
    "BM25": ("words", "name_share", "_in_"),
    "lookups": ("lookup", "id_count"),
    "popularity": ("popularity",),
    "calls and servers": ("call", "server"),
}
KINDS = ("single", "boundary", "negation", "multi", "followup", "public", "run", "dialogue")


def report(title: str, samples: Sequence[Sample], score: Callable[[Sample], np.ndarray]) -> None:
    recalls = defaultdict(list)
    for sample in samples:
        if sample.case.expected and sample.situation == "plain":
            recalls[sample.case.kind].append(sample.recall(score(sample), 5))
    cells = [f"{100 * np.mean(recalls[kind]):.1f}" for kind in KINDS]
    print("|", " | ".join([title, *cells]), "|", flush=True)


def main(public: Path) -> None:
    splits = read_splits(public)
    held_out = samples_of(splits.validation)
    shipped = ranker_for(OnnxEncoder())
    print("| Recall@5 |", " | ".join(KINDS), "|")
    print("|---" + "|---:" * len(KINDS) + "|")
    report("Everything", held_out, partial(Sample.scores, ranker=shipped))
    report("The first stage alone", held_out, partial(Sample.votes, ranker=shipped))
    report("Cosine alone", held_out, lambda sample: sample.features.pair("text")[0])

    training = samples_of(splits.ranker)
    names = [name for group in shipped.inputs.values() for name in group]
    for part, marks in PARTS.items():
        left_out = frozenset(name for name in names if any(mark in name for mark in marks))
        ranker = fit(training, without=left_out, epochs=4)
        report(f"Without {part}", held_out, partial(Sample.scores, ranker=ranker))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
