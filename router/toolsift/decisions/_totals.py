"""Decisions, added up."""

from dataclasses import asdict, dataclass

from toolsift._json import Json
from toolsift.decisions._decision import Decision


@dataclass
class Totals:
    """Counts over decisions. It is not safe across threads.

    Attributes:
        steps: The requests at which the model called a tool, and it is known what was on offer.
        misses: The steps at which it called a tool that was not on offer.
    """

    requests: int = 0
    steps: int = 0
    misses: int = 0
    searches: int = 0
    tokens: int = 0
    tokens_saved: int = 0

    def add(self, decision: Decision) -> None:
        self.requests += 1
        if decision.called and decision.missed is not None:
            self.steps += 1
        if decision.missed:
            self.misses += 1
        self.searches += decision.searches
        self.tokens += decision.tokens
        self.tokens_saved += decision.tokens_saved

    def merge(self, other: "Totals") -> None:
        for name, count in asdict(other).items():
            setattr(self, name, getattr(self, name) + count)

    @property
    def miss_rate(self) -> float | None:
        if not self.steps:
            return None
        return self.misses / self.steps

    def to_dict(self) -> Json:
        return {**asdict(self), "miss_rate": self.miss_rate}
