"""What was on offer at each step of each run, and the figures that follow from that."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

from toolsift.eval._metrics import Figures, Scores, is_share, nested, prefixed
from toolsift.eval._result import VERSION, Result
from toolsift.eval._statistics import average, share

# The two ways of offering tools that are measured, by the prefix of their metrics.
OFFERS = {"working_set": "Working set", "selection": "Selection"}


@dataclass(frozen=True, kw_only=True)
class Step:
    """A reply that called a tool for the first time in its run.

    Attributes:
        request: The user's latest turn.
        used: The tools that were called before it, the most recent last.
        needed: Its new tools, each with the kind of miss that it would be.
        offered: The names in the working set, and in the selection.
    """

    request: str
    used: tuple[str, ...]
    needed: dict[str, str]
    offered: dict[str, tuple[str, ...]]

    def missed(self, offer: str) -> list[str]:
        return [name for name in self.needed if name not in self.offered[offer]]

    def unused(self, offer: str) -> int:
        """How many of the tools on offer the run had not called so far."""
        return len(set(self.offered[offer]).difference(self.used))


@dataclass(frozen=True, kw_only=True)
class RunOutcome:
    """One recorded run, replayed.

    Attributes:
        key: The same for the same steps of the same run, in any result.
        request: The user's first turn.
        seen: The Router has learned the run, or has its first turn as an example.
    """

    id: str
    key: str
    request: str
    steps: tuple[Step, ...]
    tags: tuple[str, ...] = ()
    seen: bool = False

    def weight(self, metric: str) -> int:
        """Whole runs count once each. Every other metric is a mean over steps."""
        return 1 if metric.endswith(".runs") else len(self.steps)

    def hits(self, offer: str) -> int:
        return sum(not step.missed(offer) for step in self.steps)


@dataclass(frozen=True, kw_only=True)
class ReplayResult(Result):
    """Every recorded run's outcome.

    Attributes:
        unknown: The calls to tools that the catalog lacks, by name. Their steps are not counted.
    """

    FORMAT = "toolsift_replay"
    UNIT = "run"

    outcomes: tuple[RunOutcome, ...]
    unknown: dict[str, int] = field(default_factory=dict)

    @staticmethod
    def scores_of(outcome: RunOutcome) -> Scores:
        scores: dict[str, float] = {}
        for offer in OFFERS:
            hits = outcome.hits(offer)
            own = {
                "steps": hits / len(outcome.steps),
                "runs": hits == len(outcome.steps),
                "tools": fmean(len(step.offered[offer]) for step in outcome.steps),
                "unused": fmean(step.unused(offer) for step in outcome.steps),
            }
            scores |= prefixed(offer, own)
        return scores

    @staticmethod
    def figures_of(scored: Sequence[tuple[RunOutcome, Scores]]) -> Figures:
        if not scored:
            return {}
        figures = {}
        _, first_scores = scored[0]
        for metric in first_scores:
            values = [scores[metric] for _, scores in scored]
            weights = [outcome.weight(metric) for outcome, _ in scored]
            mean = share if is_share(metric) else average
            figures[metric] = mean(values, weights)
        return figures

    @property
    def steps(self) -> list[Step]:
        """Those of the runs that count."""
        return [step for outcome, _ in self.scored for step in outcome.steps]

    def misses_by_kind(self, offer: str = "working_set") -> Counter[str]:
        """A step that lacked several tools counts once, under the first of them."""
        kinds = Counter[str]()
        for step in self.steps:
            missed = step.missed(offer)
            if missed:
                kinds[step.needed[missed[0]]] += 1
        return kinds

    def misses_by_tool(self, offer: str = "working_set") -> Counter[str]:
        return Counter(name for step in self.steps for name in step.missed(offer))

    def to_dict(self) -> dict[str, Any]:
        saved = {self.FORMAT: VERSION, "name": self.name, "tools": self.tools}
        saved |= _with_counts(self.figures)
        saved["misses"] = {
            offer: dict(self.misses_by_kind(offer).most_common()) for offer in OFFERS
        }
        saved["seen"] = self.seen
        if self.seen:
            saved["with_seen"] = _with_counts(self.with_seen)
        saved["tags"] = {tag: _with_counts(figures) for tag, figures in self.tags.items()}
        saved["unknown"] = self.unknown
        saved["setup"] = self.setup
        saved["outcomes"] = [asdict(outcome) for outcome in self.outcomes]
        return saved


def _with_counts(figures: Figures) -> dict[str, Any]:
    runs = figures["working_set.runs"].cases
    return {"runs": runs, "steps": figures["working_set.steps"].cases, **nested(figures)}
