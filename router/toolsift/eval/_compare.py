"""Two results side by side, case by case or run by run."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from toolsift._errors import SuiteError
from toolsift.eval._metrics import Scores
from toolsift.eval._result import Result, Scored
from toolsift.eval._statistics import Figure, average, paired_p

_COMPARED = (
    "recall@1",
    "recall@5",
    "recall@10",
    "top1",
    "complete@10",
    "mrr",
    "ndcg",
    "selection.recall",
    "selection.forbidden",
    "working_set.steps",
    "working_set.runs",
    "working_set.unused",
    "selection.steps",
    "selection.runs",
    "selection.tools",
    "selection.tokens",
)
_MODEL_METRICS = (".accuracy", ".no_tool", ".refused", ".valid_arguments", ".tokens")
# An outcome that had one of these, and lacks it now, has lost its labels.
_LABELLED = ("selection.recall", "selection.forbidden")
_UNCHANGED = (0.0, 0.0, 0.0)


@dataclass(frozen=True, kw_only=True)
class Change:
    """One metric on both sides. `p` is the chance of so large a difference if neither is better."""

    before: float
    after: float
    difference: Figure
    p: float


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The cases, or the recorded runs, that count on both sides.

    Attributes:
        unit: "case" or "run".
        better: Each outcome before and after, the largest change first.
        unpaired: How many are on one side only.
        seen: How many were taught to the Router on either side.
        lost: The ids of those that counted before, and are now gone, taught or unlabelled.
        unmeasured: The model's accuracies that only the first side has.
    """

    cases: int
    changes: dict[str, Change]
    better: tuple[tuple[Any, Any], ...]
    worse: tuple[tuple[Any, Any], ...]
    unpaired: int
    seen: int
    unit: str = "case"
    lost: tuple[str, ...] = ()
    unmeasured: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `toolsift compare --json`."""
        saved = asdict(self)
        for side in ("better", "worse"):
            saved[side] = [{"before": before, "after": after} for before, after in saved[side]]
        return saved


def compare(before: Result, after: Result) -> Comparison:
    """Pair outcomes by their requests, so that ids, order and tool names may differ."""
    if before.UNIT != after.UNIT:
        raise SuiteError(
            f"{before.name} is of {before.UNIT}s and {after.name} of {after.UNIT}s. Use one suite."
        )
    old = _keyed(before)
    new = _keyed(after)
    shared = [key for key in old if key in new]
    pairs = [(old[key], new[key]) for key in shared if old[key][1] and new[key][1]]
    if not pairs:
        raise SuiteError(
            f"The results of {before.name} and {after.name} share no {after.UNIT} that counts. "
            "Use one suite."
        )

    metrics = list(_COMPARED)
    for metric in after.figures:
        if metric.startswith("llm.") and metric.endswith(_MODEL_METRICS):
            metrics.append(metric)
    changes = {}
    for metric in metrics:
        change = _change(metric, pairs)
        if change is not None:
            changes[metric] = change

    moves = []
    for (old_outcome, old_scores), (new_outcome, new_scores) in pairs:
        moves.append((_move(old_scores, new_scores), (old_outcome, new_outcome)))
    moves.sort(key=lambda move: move[0])
    accuracies = [metric for metric in before.figures if metric.endswith(".accuracy")]
    return Comparison(
        cases=len(pairs),
        changes=changes,
        better=tuple(pair for move, pair in reversed(moves) if move > _UNCHANGED),
        worse=tuple(pair for move, pair in moves if move < _UNCHANGED),
        unpaired=len(old) + len(new) - 2 * len(shared),
        seen=len(shared) - len(pairs),
        unit=after.UNIT,
        lost=tuple(old[key][0].id for key in old if _is_lost(old[key], new.get(key))),
        unmeasured=tuple(metric for metric in accuracies if metric not in after.figures),
    )


def _keyed(result: Result) -> dict[tuple[str, int], Scored]:
    """Each outcome by its key and which repeat of that key it is. A seen one has no scores."""
    scored = iter(result.scored)
    repeats = Counter[str]()
    keyed = {}
    for outcome in result.outcomes:
        repeats[outcome.key] += 1
        keyed[outcome.key, repeats[outcome.key]] = (outcome, {}) if outcome.seen else next(scored)
    return keyed


def _is_lost(old: Scored, new: Scored | None) -> bool:
    _, old_scores = old
    new_scores = new[1] if new else {}
    if old_scores and not new_scores:
        return True
    return any(metric in old_scores and metric not in new_scores for metric in _LABELLED)


def _change(metric: str, pairs: Sequence[tuple[Scored, Scored]]) -> Change | None:
    rows = []
    for (outcome, old_scores), (_, new_scores) in pairs:
        if metric in old_scores and metric in new_scores:
            rows.append((old_scores[metric], new_scores[metric], outcome.weight(metric)))
    if not rows:
        return None
    before, after, weights = np.array(rows, dtype=float).T
    return Change(
        before=float(np.average(before, weights=weights)),
        after=float(np.average(after, weights=weights)),
        difference=average(after - before, weights),
        p=paired_p((after - before) * weights),
    )


def _move(before: Scores, after: Scores) -> tuple[float, float, float]:
    """How an outcome changed: in the model's calls, then in what was on offer, then in rank."""
    change: dict[str, float] = defaultdict(float)
    calls = 0.0
    for metric in before.keys() & after.keys():
        change[metric] = after[metric] - before[metric]
        if metric.endswith((".accuracy", ".no_tool")):
            calls += change[metric]
    offered = change["selection.recall"] - change["selection.forbidden"]
    offered += change["working_set.steps"]
    return calls, offered, change["ndcg"] + change["selection.steps"]
