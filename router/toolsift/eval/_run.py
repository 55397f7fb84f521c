"""The result of an eval of labelled cases."""

from dataclasses import asdict, dataclass
from typing import Any

from toolsift.eval._diagnosis import Diagnosis
from toolsift.eval._metrics import Figures, figures_of, nested, scores_of
from toolsift.eval._outcome import Outcome
from toolsift.eval._result import VERSION, Result


@dataclass(frozen=True, kw_only=True)
class Run(Result):
    """Every case's outcome, and the tools that were at fault."""

    FORMAT = "toolsift_run"
    UNIT = "case"

    outcomes: tuple[Outcome, ...]
    diagnosis: Diagnosis

    scores_of = staticmethod(scores_of)
    figures_of = staticmethod(figures_of)

    def to_dict(self) -> dict[str, Any]:
        saved = {self.FORMAT: VERSION, "name": self.name, "tools": self.tools}
        saved |= _with_counts(self.figures)
        saved["seen"] = self.seen
        if self.seen:
            saved["with_seen"] = _with_counts(self.with_seen)
        saved["tags"] = {tag: _with_counts(figures) for tag, figures in self.tags.items()}
        saved["setup"] = self.setup
        saved["diagnosis"] = asdict(self.diagnosis)
        saved["outcomes"] = [outcome.to_dict() for outcome in self.outcomes]
        return saved


def _with_counts(figures: Figures) -> dict[str, Any]:
    """The figures as JSON, with how many cases need a tool and how many need none."""
    served = figures["top1"].cases if "top1" in figures else 0
    tree: dict[str, Any] = {"cases": served, **nested(figures)}
    if "selection.tools" in figures:
        tree.setdefault("no_tool", {})["cases"] = figures["selection.tools"].cases - served
    return tree
