"""Scores for one case, and figures for many."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from toolsift.eval._outcome import DEPTH, Outcome
from toolsift.eval._statistics import Figure, auroc, average, quantile, share

Scores = Mapping[str, float]
Figures = Mapping[str, Figure]


def is_share(metric: str) -> bool:
    """Whether it runs from 0 to 1, as all but counts and times do."""
    return not metric.endswith((".tools", ".tokens")) and not metric.startswith("latency_ms.")


def scores_of(outcome: Outcome) -> Scores:
    """Each metric that applies to a case."""
    scores: dict[str, float] = {}
    if needs := len(outcome.needs):
        found = list(filter(None, outcome.ranks(outcome.ranked[:DEPTH])))
        scores = {
            f"recall@{k}": sum(rank <= k for rank in found) / needs for k in range(1, DEPTH + 1)
        }
        scores |= {f"complete@{k}": scores[f"recall@{k}"] == 1 for k in (1, 5, DEPTH)}
        scores |= _order(found, needs, DEPTH)
        found = list(filter(None, outcome.ranks(outcome.selected)))
        own = {"recall": len(found) / needs, "complete": len(found) == needs}
        own |= _order(found, needs, max(DEPTH, len(outcome.selected)))
        scores |= {f"selection.{name}": value for name, value in own.items()}
    scores |= {"selection.tools": len(outcome.selected), "selection.tokens": outcome.tokens}
    if outcome.forbidden:
        scores["selection.forbidden"] = not set(outcome.forbidden).isdisjoint(outcome.selected)
    for offer, decision in outcome.decisions.items():
        right, verdicts = decision.verdict == "right", ("not_retrieved", "not_chosen", "refused")
        made: dict[str, float | None] = {"accuracy" if needs else "no_tool": right}
        made |= {verdict: decision.verdict == verdict for verdict in verdicts if needs}
        made |= {
            "valid_arguments": decision.valid,
            "tools": decision.offered,
            "tokens": decision.tokens,
        }
        scores |= {
            f"llm.{offer}.{name}": value for name, value in made.items() if value is not None
        }
    return scores


def _order(ranks: list[int], needs: int, depth: int) -> dict[str, float]:
    gain, ideal = (
        sum(1 / math.log2(rank + 1) for rank in places)
        for places in (set(ranks), range(1, min(needs, depth) + 1))
    )
    return {
        "top1": 1 in ranks,
        "mrr": 1 / min(ranks, default=math.inf),
        "ndcg": min(1.0, gain / ideal),
    }


def figures_of(scored: Iterable[tuple[Outcome, Scores]]) -> Figures:
    columns = defaultdict(list)
    times, served, unserved = [], list[float](), list[float]()
    for outcome, scores in scored:
        for metric, value in scores.items():
            columns[metric].append(value)
        times.append(outcome.milliseconds)
        (served if outcome.needs else unserved).append(outcome.confidence)
    figures = {
        metric: (share if is_share(metric) else average)(values)
        for metric, values in columns.items()
    }
    if times:
        figures |= {"latency_ms.p50": quantile(times, 0.5), "latency_ms.p95": quantile(times, 0.95)}
    if served and unserved:
        figures["no_tool.auroc"] = auroc(served, unserved)
    return figures


def nested(figures: Figures) -> dict[str, Any]:
    """The JSON of figures: recall@5 is under ["recall"]["5"], and selection.tools under ["selection"]["tools"]."""
    tree: dict[str, Any] = {"cases": figures["top1"].cases if "top1" in figures else 0}
    for metric, figure in figures.items():
        *branches, leaf = metric.replace("@", ".").split(".")
        node = tree
        for branch in branches:
            node = node.setdefault(branch, {})
        node[leaf] = round(figure.value, 6)
    if "selection.tools" in figures:
        tree.setdefault("no_tool", {})["cases"] = figures["selection.tools"].cases - tree["cases"]
    return tree | {
        "intervals": {
            name: [round(each.low, 6), round(each.high, 6)] for name, each in figures.items()
        }
    }
