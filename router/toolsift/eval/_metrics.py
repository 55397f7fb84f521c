"""Scores for one case, and figures for many."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from toolsift.eval._outcome import DEPTH, Decision, Outcome
from toolsift.eval._statistics import Figure, auroc, average, quantile, share

Scores = Mapping[str, float]
Figures = Mapping[str, Figure]

# A gate can ask for how many outcomes count, under either name.
COUNTS = ("cases", "runs")


def is_share(metric: str) -> bool:
    """Whether it runs from 0 to 1, as all but counts and times do."""
    is_count = metric in COUNTS or metric.endswith((".tools", ".unused", ".tokens"))
    return not is_count and not metric.startswith("latency_ms.")


def scores_of(outcome: Outcome) -> Scores:
    """Each metric that applies to a case."""
    scores: dict[str, float] = {}
    if outcome.needs:
        scores |= _ranking_scores(outcome)
        scores |= prefixed("selection", _selection_scores(outcome))
    scores["selection.tools"] = len(outcome.selected)
    scores["selection.tokens"] = outcome.tokens
    if outcome.forbidden:
        scores["selection.forbidden"] = bool(outcome.forbidden_selected)
    for offer, decision in outcome.decisions.items():
        scores |= prefixed(f"llm.{offer}", _model_scores(decision, bool(outcome.needs)))
    return scores


def figures_of(scored: Sequence[tuple[Outcome, Scores]]) -> Figures:
    columns = defaultdict(list)
    for _, scores in scored:
        for metric, value in scores.items():
            columns[metric].append(value)
    figures = {}
    for metric, values in columns.items():
        figures[metric] = share(values) if is_share(metric) else average(values)

    outcomes = [outcome for outcome, _ in scored]
    if outcomes:
        times = [outcome.milliseconds for outcome in outcomes]
        figures["latency_ms.p50"] = quantile(times, 0.5)
        figures["latency_ms.p95"] = quantile(times, 0.95)
    served = [outcome.confidence for outcome in outcomes if outcome.needs]
    unserved = [outcome.confidence for outcome in outcomes if not outcome.needs]
    if served and unserved:
        figures["no_tool.auroc"] = auroc(served, unserved)
    return figures


def nested(figures: Figures) -> dict[str, Any]:
    """The JSON of figures, in which recall@5 is at ["recall"]["5"]."""
    tree: dict[str, Any] = {}
    intervals = {}
    for metric, figure in figures.items():
        *branches, leaf = metric.replace("@", ".").split(".")
        node = tree
        for branch in branches:
            node = node.setdefault(branch, {})
        node[leaf] = round(figure.value, 6)
        intervals[metric] = [round(figure.low, 6), round(figure.high, 6)]
    return tree | {"intervals": intervals}


def prefixed(prefix: str, scores: Scores) -> dict[str, float]:
    return {f"{prefix}.{name}": value for name, value in scores.items()}


def _ranking_scores(outcome: Outcome) -> dict[str, float]:
    needs = len(outcome.needs)
    ranks = [rank for rank in outcome.ranks(outcome.ranked[:DEPTH]) if rank]
    scores = {}
    for k in range(1, DEPTH + 1):
        scores[f"recall@{k}"] = sum(rank <= k for rank in ranks) / needs
    for k in (1, 5, DEPTH):
        scores[f"complete@{k}"] = scores[f"recall@{k}"] == 1
    return scores | _order_scores(ranks, needs, DEPTH)


def _selection_scores(outcome: Outcome) -> dict[str, float]:
    needs = len(outcome.needs)
    ranks = [rank for rank in outcome.ranks(outcome.selected) if rank]
    scores = {"recall": len(ranks) / needs, "complete": len(ranks) == needs}
    return scores | _order_scores(ranks, needs, max(DEPTH, len(outcome.selected)))


def _order_scores(ranks: list[int], needs: int, depth: int) -> dict[str, float]:
    # One tool may meet two needs, and its place then counts once.
    gain = _discounted_gain(set(ranks))
    ideal = _discounted_gain(range(1, min(needs, depth) + 1))
    return {
        "top1": 1 in ranks,
        "mrr": 1 / min(ranks, default=math.inf),
        "ndcg": min(1.0, gain / ideal),
    }


def _discounted_gain(ranks: Iterable[int]) -> float:
    return sum(1 / math.log2(rank + 1) for rank in ranks)


def _model_scores(decision: Decision, needs_tool: bool) -> dict[str, float]:
    is_refused = decision.verdict == "refused"
    scores: dict[str, float] = {"tools": decision.offered, "refused": is_refused}
    # The model never saw a refused request, so it was neither right nor wrong.
    if is_refused:
        return scores
    if needs_tool:
        scores["accuracy"] = decision.verdict == "right"
        scores["not_retrieved"] = decision.verdict == "not_retrieved"
        scores["not_chosen"] = decision.verdict == "not_chosen"
    else:
        scores["no_tool"] = decision.verdict == "right"
    if decision.valid is not None:
        scores["valid_arguments"] = decision.valid
    if decision.tokens is not None:
        scores["tokens"] = decision.tokens
    return scores
