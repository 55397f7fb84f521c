"""Something in a catalog that is worth changing."""

import math
from dataclasses import asdict, dataclass
from typing import Any

# The least weight of each.
SEVERITIES = {"high": 0.75, "medium": 0.45, "low": 0.0}


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A problem that one tool has or many share, and what to change.

    Attributes:
        weight: From 0 to 1.
        parameters: Those that it concerns, if it is about parameters.
    """

    kind: str
    weight: float
    tools: tuple[str, ...]
    problem: str
    fix: str
    parameters: tuple[str, ...] = ()

    @property
    def severity(self) -> str:
        return next(name for name, least in SEVERITIES.items() if self.weight >= least)

    def is_at_least(self, severity: str) -> bool:
        return self.weight >= SEVERITIES[severity]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"weight": round(self.weight, 3), "severity": self.severity}


def spread(count: int) -> float:
    """The weight that a problem gains by touching many tools."""
    return min(0.15, 0.03 * math.log2(count))
