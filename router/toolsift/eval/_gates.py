"""Conditions that a result must meet, for CI.

Learning a case, or removing it, takes it out of the figures. Neither may turn a failure into a
pass, so a threshold counts a seen case as failed, and a baseline wants every case that it had.
"""

import math
from dataclasses import dataclass

from toolsift._display import counted, some
from toolsift._errors import SuiteError
from toolsift.catalog import suggestion
from toolsift.eval._compare import Comparison
from toolsift.eval._metrics import COUNTS, is_share
from toolsift.eval._result import Result

_MUST_NOT_FALL = (
    "recall@5",
    "recall@10",
    "top1",
    "selection.recall",
    "selection.steps",
    "working_set.steps",
)
_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class Threshold:
    """A least or greatest value for a metric, over all cases or those of one tag."""

    metric: str
    limit: float
    tag: str = ""
    most: bool = False

    @classmethod
    def parse(cls, text: str, *, most: bool = False) -> "Threshold":
        """Read `recall@5=0.8`, `recall@5=80%` or `zh:recall@10=0.9`."""
        name, _, value = text.rpartition("=")
        tag, _, metric = name.rpartition(":")
        metric = metric.strip().lower()
        if not metric or metric.endswith(("<", ">")):
            raise SuiteError(
                f"{text!r:.80} is not a threshold. Write it like recall@5=0.8 or zh:recall@10=90%."
            )
        limit = amount(value, share=is_share(metric))
        return cls(metric=metric, limit=limit, tag=tag.strip(), most=most)

    def failure(self, run: Result) -> str | None:
        """Why a result falls short, if it does. A metric that it lacks is an error, not a pass."""
        value, seen = self._value(run)
        excess = value - self.limit if self.most else self.limit - value
        if excess <= _ROUNDING:
            return None
        where = f" on {self.tag}" if self.tag else ""
        side = "above" if self.most else "below"
        message = f"{self.metric}{where} is {value:.4g}, {side} the limit of {self.limit:g}."
        if seen:
            message += (
                f" That counts {counted(len(seen), run.UNIT)} that the router was taught as "
                f"failed: {some(seen)}. Teach it other requests than those that test it."
            )
        return message

    def _value(self, run: Result) -> tuple[float, list[str]]:
        """The value to judge, and the ids of the seen outcomes that it counts as failed."""
        if self.tag and self.tag not in run.tags:
            raise SuiteError(
                f"No {run.UNIT} that counts has the tag {self.tag!r}."
                f"{suggestion(self.tag, run.tags)}"
            )
        outcomes = [each for each in run.outcomes if not self.tag or self.tag in each.tags]
        if self.metric in COUNTS:
            return sum(not outcome.seen for outcome in outcomes), []
        figures = run.tags[self.tag] if self.tag else run.figures
        if self.metric not in figures:
            raise SuiteError(
                f"This run has no metric {self.metric!r}. It has: {', '.join(figures)}."
            )
        figure = figures[self.metric]
        if not is_share(self.metric):
            return figure.value, []

        # The model is not asked about a seen case, so its metrics are not among that one's scores.
        is_of_model = self.metric.startswith("llm.")
        seen = []
        for outcome in outcomes:
            if outcome.seen and (is_of_model or self.metric in run.scores_of(outcome)):
                seen.append(outcome)
        seen_weight = sum(outcome.weight(self.metric) for outcome in seen)
        worst = 1.0 if self.most else 0.0
        total = figure.value * figure.cases + worst * seen_weight
        return total / (figure.cases + seen_weight), [outcome.id for outcome in seen]


def amount(text: str, *, share: bool = True) -> float:
    """Read 0.8 or 80%. A share above 1 is refused: a gate at 80 would never pass, or never fail."""
    number = text.strip()
    try:
        value = float(number.removesuffix("%"))
    except ValueError:
        value = math.nan
    if number.endswith("%"):
        value /= 100
    if share and not 0 <= value <= 1:
        raise SuiteError(f"{text!r:.40} is not a share. Write it like 0.8 or 80%.")
    if not 0 <= value < math.inf:
        raise SuiteError(f"{text!r:.40} is not an amount. Write it like 8 or 12.5.")
    return value


def regressions(comparison: Comparison, *, max_drop: float = 0.01) -> list[str]:
    """Each guarded metric that got worse by more than `max_drop`, and all that went unmeasured."""
    found = []
    for metric, change in comparison.changes.items():
        if metric.endswith((".forbidden", ".refused")):
            drop = change.difference.value
        elif metric in _MUST_NOT_FALL or metric.endswith(".accuracy"):
            drop = -change.difference.value
        else:
            continue
        if drop > max_drop + _ROUNDING:
            found.append(
                f"{metric} went from {change.before:.1%} to {change.after:.1%} "
                f"(p = {change.p:.2g})."
            )
    if comparison.lost:
        found.append(
            f"The baseline has {counted(len(comparison.lost), comparison.unit)} since removed, "
            f"stripped of labels or taught to the router: {some(comparison.lost)}. "
            "Undo that, or save a new baseline."
        )
    for metric in comparison.unmeasured:
        found.append(
            f"{metric} is in the baseline but was not measured. Give the same --model options."
        )
    return found
