"""The result of a selection."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from toolsift.catalog import Exporter, Tool, UnknownToolError, check_tool_count


@dataclass(frozen=True)
class Pick:
    """A tool, its share of the ranker's belief (0 to 1), and a short reason."""

    tool: Tool = field(repr=False)
    name: str
    score: float
    reason: str

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "score": round(self.score, 6),
            "reason": self.reason,
            "source": self.tool.source,
        }


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The tools picked for one request, best first. Iterating gives each `Pick`.

    Attributes:
        near_misses: The next few tools, which were left out.
        confidence: The probability that any tool fits. Acting on a low one is the caller's choice.
        tokens: The size of the picked tools' schemas.
        tokens_saved: The size of the other permitted tools' schemas.
        tokens_estimated: Whether those sizes are estimates, for want of `count_tokens`.
    """

    picks: tuple[Pick, ...]
    near_misses: tuple[Pick, ...] = field(repr=False)
    confidence: float
    tokens: int
    tokens_saved: int
    tokens_estimated: bool
    exporter: Exporter = field(repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.picks)

    def __iter__(self) -> Iterator[Pick]:
        return iter(self.picks)

    def __getitem__(self, index: int) -> Pick:
        return self.picks[index]

    def __contains__(self, item: object) -> bool:
        return any(item in (pick.name, pick.tool, pick) for pick in self.picks)

    @property
    def names(self) -> list[str]:
        return [pick.name for pick in self.picks]

    @property
    def tools(self) -> list[Tool]:
        return [pick.tool for pick in self.picks]

    def export(self, provider: str, *, strict: bool | None = None) -> list[dict[str, Any]]:
        """The value to pass as `tools=`.

        `strict=None` keeps each tool's flag, True adds it and False removes it.
        """
        check_tool_count(len(self.tools), provider)
        return self.exporter.export(self.tools, provider, strict=strict)

    def to_openai(self, *, strict: bool | None = None) -> list[dict[str, Any]]:
        return self.export("openai", strict=strict)

    def to_responses(self, *, strict: bool | None = None) -> list[dict[str, Any]]:
        return self.export("responses", strict=strict)

    def to_anthropic(self, *, strict: bool | None = None) -> list[dict[str, Any]]:
        return self.export("anthropic", strict=strict)

    def to_gemini(self) -> list[dict[str, Any]]:
        return self.export("gemini")

    def to_mcp(self) -> list[dict[str, Any]]:
        return self.export("mcp")

    def resolve(
        self,
        name: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        provider: str = "openai",
        strict: bool | None = None,
    ) -> tuple[Tool, dict[str, Any]]:
        """Map a model's call back to a picked tool and its original argument names."""
        for tool in self.tools:
            if name in (tool.name, self.exporter.name(tool, provider)):
                return self.exporter.resolve(provider, name, arguments, strict=strict)
        raise UnknownToolError(
            f"The selection has no tool named {name!r:.200}. It has: {', '.join(self.names)}."
        )

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `toolsift select --json`."""
        return {
            "tools": [pick.to_dict() for pick in self.picks],
            "near_misses": [pick.to_dict() for pick in self.near_misses],
            "confidence": round(self.confidence, 4),
            "tokens": self.tokens,
            "tokens_saved": self.tokens_saved,
            "tokens_estimated": self.tokens_estimated,
        }
