"""Measure what each part adds, on the held-out catalogs. The ranker is fitted again without each group of features.

python router/training/ablate.py PUBLIC_TRAINING_SUITES
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from rebuild import STOCK
from splits import read_splits
from train_ranker import fit, samples_of

from toolsift import Router
from toolsift.messages._request import read_request
from toolsift.ranking._features import gather
from toolsift.ranking._ranker import ranker_weights

# A feature is left out if its name has one of the marks in it, and a view if it has the flag.
PARTS = {
    "lexical search": (("words", "name_share", "refused"), None),
    "refusals": (("refused",), None),
    "earlier calls": (("called",), None),
    "clauses": ((), "is_clause"),
    "the conversation's view": (("last",), "is_conversation"),
}
KINDS = ("single", "boundary", "negation", "multi", "long", "followup", "switch", "public")


def report(title, samples, score):
    recalls = defaultdict(list)
    for sample in samples:
        if sample.needed and sample.group.startswith("plain"):
            hits = sample.right[np.argsort(-score(sample))]
            for key in ("all", sample.group.split()[1]):
                recalls[key].append(
                    (hits[:1].sum() / sample.needed, hits[:5].sum() / sample.needed)
                )
    cells = [
        " / ".join(f"{100 * r:.1f}" for r in np.mean(recalls[key], axis=0))
        for key in ("all", *KINDS)
    ]
    print("|", " | ".join([title, *cells]), "|", flush=True)


def ranked_by(weights):
    return lambda sample: sample.scores(weights)


def without(pairs, gates, flag, sample):
    kept = sample.gates @ flag == 0
    boundaries = sample.boundaries and replace(
        sample.boundaries, features=sample.boundaries.features[kept]
    )
    return replace(
        sample,
        pairs=sample.pairs[kept] * pairs,
        gates=sample.gates[kept] * gates,
        boundaries=boundaries,
    )


def main(public):
    splits = read_splits(public)
    print(
        "| Recall@1 / Recall@5 | all |", " | ".join(KINDS), "|\n" + "|---" * (2 + len(KINDS)) + "|"
    )
    held_out, training = samples_of(splits.validation), samples_of(splits.ranker)
    report("Everything", held_out, ranked_by(ranker_weights("tuned")))
    report(
        "Stock encoders",
        samples_of(splits.validation, **STOCK),
        ranked_by(ranker_weights("generic")),
    )
    report(
        "Without boundaries",
        [replace(s, boundaries=None) for s in held_out],
        ranked_by(ranker_weights("tuned")),
    )
    report("Cosine alone", held_out, lambda sample: sample.pairs[0, :, 0])

    snapshot = Router([{"name": "any"}])._snapshot
    names = gather(snapshot, read_request("any"), allowed=None, depth=1, wanted=())
    for part, (marks, flag) in PARTS.items():
        pairs, gates = (
            np.float32([not any(mark in name for mark in marks) for name in group])
            for group in (names.pairs, names.gates)
        )
        change = partial(without, pairs, gates, np.float32([name == flag for name in names.gates]))
        report(
            f"Without {part}", map(change, held_out), ranked_by(fit(list(map(change, training))))
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
