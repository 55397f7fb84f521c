"""What happened to one case."""

from dataclasses import dataclass, field
from typing import Literal

from toolsift.eval._case import Needs

DEPTH = 10

Verdict = Literal["right", "not_retrieved", "not_chosen", "needless_call", "refused"]


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What a model did with one offer of tools.

    Attributes:
        valid: Whether the arguments of all its calls fit their schemas. None if it made no call.
        refusal: Why the endpoint would not take the request.
    """

    verdict: Verdict
    offered: int
    called: tuple[str, ...] = ()
    valid: bool | None = None
    tokens: int | None = None
    refusal: str = ""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A case's labels beside what was selected for it.

    Attributes:
        key: The same for the same request in any run.
        ranked: The best ten tools.
        selected: The selection, which is 5 to 10 tools unless options say otherwise.
        seen: Whether the request is also an example or training data, which keeps it out of the figures.
        decisions: By offer: all, selected, lookalikes, or random16 and the like.
    """

    id: str
    key: str
    request: str
    needs: Needs
    forbidden: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    ranked: tuple[str, ...]
    selected: tuple[str, ...]
    confidence: float = 0.0
    tokens: int = 0
    milliseconds: float = 0.0
    seen: bool = False
    decisions: dict[str, Decision] = field(default_factory=dict)

    @property
    def wanted(self) -> set[str]:
        return {name for need in self.needs for name in need}

    @property
    def expected(self) -> str:
        """The needs, as they would be written in a spreadsheet."""
        return ", ".join("|".join(need) for need in self.needs)

    def ranks(self, names: tuple[str, ...]) -> list[int | None]:
        """For each need, the place from 1 of the first of `names` that meets it."""
        return [
            next((rank for rank, name in enumerate(names, 1) if name in need), None)
            for need in self.needs
        ]

    @property
    def places(self) -> str:
        """The rank of each need, in words."""
        return ", ".join(str(rank or f">{DEPTH}") for rank in self.ranks(self.ranked))

    @property
    def faults(self) -> list[str]:
        """Each way in which it failed."""
        found = []
        if None in self.ranks(self.selected):
            found.append("not selected")
        elif self.needs and self.ranked[0] not in self.wanted:
            found.append("not first")
        if not set(self.forbidden).isdisjoint(self.selected):
            found.append("forbidden")
        if any(decision.verdict != "right" for decision in self.decisions.values()):
            found.append("model wrong")
        return found
