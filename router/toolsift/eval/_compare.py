"""Two runs side by side, case by case."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from toolsift._errors import SuiteError
from toolsift.eval._metrics import Scores
from toolsift.eval._outcome import Outcome
from toolsift.eval._run import Run
from toolsift.eval._statistics import Figure, average, paired_p

_COMPARED = (
    *("recall@1", "recall@5", "recall@10", "top1", "complete@10", "mrr", "ndcg"),
    *("selection.recall", "selection.forbidden", "selection.tools", "selection.tokens"),
)
_MODEL_METRICS = (".accuracy", ".no_tool", ".valid_arguments", ".tokens")


@dataclass(frozen=True, kw_only=True)
class Change:
    """One metric in both runs. `p` is the chance of so large a difference if neither is better."""

    before: float
    after: float
    difference: Figure
    p: float


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The cases that count in both runs.

    Attributes:
        better: Each case before and after, the largest change first.
        unpaired: How many cases are in one run only.
        seen: How many are examples or training data in either run.
    """

    cases: int
    changes: dict[str, Change]
    better: tuple[tuple[Outcome, Outcome], ...]
    worse: tuple[tuple[Outcome, Outcome], ...]
    unpaired: int
    seen: int

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `toolsift compare --json`."""
        return asdict(self) | {
            side: [{"before": asdict(before), "after": asdict(after)} for before, after in pairs]
            for side, pairs in (("better", self.better), ("worse", self.worse))
        }


def compare(before: Run, after: Run) -> Comparison:
    """Pair cases by their request, so that ids, order and tool names may differ between the runs."""
    old, new = _keyed(before), _keyed(after)
    shared = [key for key in old if key in new]
    pairs = [(old[key], new[key]) for key in shared if not (old[key][0].seen or new[key][0].seen)]
    if not pairs:
        raise SuiteError(
            f"The runs of {before.name} and {after.name} share no case that counts. Use one suite."
        )
    changes = {}
    modelled = [
        name for name in after.figures if name.startswith("llm.") and name.endswith(_MODEL_METRICS)
    ]
    for metric in (*_COMPARED, *modelled):
        values = [
            (one[metric], other[metric])
            for (_, one), (_, other) in pairs
            if metric in one and metric in other
        ]
        if values:
            first, second = np.array(values, dtype=float).T
            changes[metric] = Change(
                before=float(first.mean()),
                after=float(second.mean()),
                difference=average(second - first),
                p=paired_p(second - first),
            )
    moves = [(_move(one[1], other[1]), (one[0], other[0])) for one, other in pairs]
    moves.sort(key=lambda move: move[0])
    still = (0.0, 0.0, 0.0)
    return Comparison(
        cases=len(pairs),
        changes=changes,
        better=tuple(pair for move, pair in reversed(moves) if move > still),
        worse=tuple(pair for move, pair in moves if move < still),
        unpaired=len(old) + len(new) - 2 * len(shared),
        seen=len(shared) - len(pairs),
    )


def _keyed(run: Run) -> dict[tuple[str, int], tuple[Outcome, Scores]]:
    scores = iter(run.scored)
    repeats = Counter[str]()
    keyed = {}
    for outcome in run.outcomes:
        repeats[outcome.key] += 1
        keyed[outcome.key, repeats[outcome.key]] = (outcome, {}) if outcome.seen else next(scores)
    return keyed


def _move(before: Scores, after: Scores) -> tuple[float, float, float]:
    """How a case changed: in the model's calls, then in what was selected, then in rank."""
    change = {metric: float(after[metric]) - before[metric] for metric in before if metric in after}
    calls = sum(
        value for metric, value in change.items() if metric.endswith((".accuracy", ".no_tool"))
    )
    return (
        calls,
        change.get("selection.recall", 0) - change.get("selection.forbidden", 0),
        change.get("ndcg", 0),
    )
