"""What happened to one case."""

from dataclasses import dataclass, field
from typing import Any, Literal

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


@dataclass(frozen=True)
class Contest:
    """How one need fared in the ranking.

    Attributes:
        right: The best-ranked tool that meets it.
        field: The ranking, without the tools that meet the request's other needs.
    """

    right: str
    field: tuple[str, ...]

    @property
    def ahead(self) -> tuple[str, ...]:
        """The tools that are not needed, and came before the right one."""
        if self.right not in self.field:
            return self.field
        return self.field[: self.field.index(self.right)]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A case's labels beside what was selected for it.

    Attributes:
        key: The same for the same request in any run.
        ranked: The best ten tools.
        selected: The selection, which is 5 to 10 tools unless options say otherwise.
        seen: The request is also an example or training data, which keeps it out of the figures.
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

    def weight(self, metric: str) -> int:
        """Every case counts once."""
        return 1

    def ranks(self, names: tuple[str, ...]) -> list[int | None]:
        """For each need, the place from 1 of the first of `names` that meets it."""
        ranks = []
        for need in self.needs:
            places = [rank for rank, name in enumerate(names, 1) if name in need]
            ranks.append(min(places, default=None))
        return ranks

    @property
    def places(self) -> str:
        """The rank of each need, in words."""
        return ", ".join(str(rank or f">{DEPTH}") for rank in self.ranks(self.ranked))

    @property
    def contests(self) -> list[Contest]:
        wanted = self.wanted
        contests = []
        for need in self.needs:
            rivals = tuple(name for name in self.ranked if name in need or name not in wanted)
            right = next((name for name in rivals if name in need), need[0])
            contests.append(Contest(right, rivals))
        return contests

    @property
    def confused(self) -> list[tuple[str, str]]:
        """Each needed tool that was outranked, with the tool that came first in its place."""
        return [(each.right, each.ahead[0]) for each in self.contests if each.ahead]

    @property
    def forbidden_selected(self) -> list[str]:
        return [name for name in self.selected if name in self.forbidden]

    @property
    def faults(self) -> list[str]:
        """Each way in which it failed."""
        found = []
        if None in self.ranks(self.selected):
            found.append("not selected")
        elif self.confused:
            found.append("not first")
        if self.forbidden_selected:
            found.append("forbidden")
        # A request that the endpoint refused never reached the model.
        if any(each.verdict not in ("right", "refused") for each in self.decisions.values()):
            found.append("model wrong")
        return found

    def to_dict(self) -> dict[str, Any]:
        # `asdict` would copy every name, which takes long on thousands of cases.
        decisions = {offer: vars(decision) for offer, decision in self.decisions.items()}
        return vars(self) | {"decisions": decisions}
