"""Conditions that a run must meet, for CI."""

import math
from dataclasses import dataclass

from toolsift._errors import SuiteError
from toolsift.catalog import suggestion
from toolsift.eval._compare import Comparison
from toolsift.eval._metrics import is_share
from toolsift.eval._run import Run

_GUARDED = ("recall@5", "recall@10", "top1", "selection.recall", "selection.forbidden")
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
        if not (metric := metric.strip().lower()) or metric[-1] in "<>":
            raise SuiteError(
                f"{text!r:.80} is not a threshold. Write it like recall@5=0.8 or zh:recall@10=90%."
            )
        return cls(
            metric=metric, limit=amount(value, share=is_share(metric)), tag=tag.strip(), most=most
        )

    def failure(self, run: Run) -> str | None:
        """Why the run falls short, if it does. A metric that the run lacks is an error, never a pass."""
        if self.tag and self.tag not in run.tags:
            raise SuiteError(
                f"No case that counts has the tag {self.tag!r}.{suggestion(self.tag, run.tags)}"
            )
        figures = run.tags[self.tag] if self.tag else run.figures
        if self.metric not in figures:
            raise SuiteError(
                f"This run has no metric {self.metric!r}. It has: {', '.join(figures)}."
            )
        value = figures[self.metric].value
        if (value - self.limit if self.most else self.limit - value) <= _ROUNDING:
            return None
        where = f" on {self.tag}" if self.tag else ""
        return f"{self.metric}{where} is {value:.4g}, {'above' if self.most else 'below'} the limit of {self.limit:g}."


def amount(text: str, *, share: bool = True) -> float:
    """Read 0.8 or 80%. A share above 1 is refused, as a gate at 80 would never pass, or never fail."""
    try:
        value = float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not 0 <= value <= (1 if share else math.inf):
        kind = (
            "a share. Write it like 0.8 or 80%" if share else "an amount. Write it like 8 or 12.5"
        )
        raise SuiteError(f"{text!r:.40} is not {kind}.")
    return value


def regressions(comparison: Comparison, *, max_drop: float = 0.01) -> list[str]:
    """Each guarded metric that got worse by more than `max_drop`."""
    found = []
    for metric, change in comparison.changes.items():
        drop = change.difference.value * (1 if metric.endswith(".forbidden") else -1)
        if (metric in _GUARDED or metric.endswith(".accuracy")) and drop > max_drop + _ROUNDING:
            found.append(
                f"{metric} went from {change.before:.1%} to {change.after:.1%} (p = {change.p:.2g})."
            )
    return found
