"""Find the tools that look alike, from their vectors and the words of their names."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from toolsift._text import words_of
from toolsift.catalog import Catalog, Effect, Rules, Tool, ToolFilter, effect_of
from toolsift.encoding import Vectors
from toolsift.eval._neighbours import neighbours
from toolsift.ranking import Router

_NEIGHBOURS = 8
# Likeness is the cosine, plus this much of the share of their words that two names have in common.
_NAME_WEIGHT = 0.25
_ALIKE = 0.62
# The least mean cosine between two groups that merge.
_COHESION = 0.5
_LARGEST_GROUP = 6


class Lookalikes:
    """Each tool's nearest others, and the groups that they form.

    Args:
        around: Look only at these tools and their neighbours, which saves time in a large catalog.

    Attributes:
        nearest: For each tool, the likeness of its nearest others, the closest first.
    """

    def __init__(self, router: Router, around: Collection[str] | None = None) -> None:
        self.catalog = router.catalog
        self._vectors: dict[str, Vectors] = {}
        self.nearest: dict[str, dict[str, float]] = {}
        for tools, vectors in router.tool_vectors():
            self._add(tools, vectors, around)

    def cosine(self, one: str, other: str) -> float:
        return float(self._vectors[one] @ self._vectors[other])

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """Look-alikes two by two, the closest first."""
        likeness_of = {}
        for name, others in self.nearest.items():
            for other, likeness in others.items():
                if likeness >= _ALIKE:
                    likeness_of[min(name, other), max(name, other)] = likeness
        return sorted(likeness_of, key=lambda pair: (-likeness_of[pair], pair))

    @cached_property
    def group_of(self) -> dict[str, tuple[str, ...]]:
        """The group of each tool that has one. Groups are small, and do not overlap."""
        groups: dict[str, tuple[str, ...]] = {}
        for one, other in self.pairs:
            left = groups.get(one, (one,))
            right = groups.get(other, (other,))
            if left is right or len(left) + len(right) > _LARGEST_GROUP:
                continue
            if self._centre(left) @ self._centre(right) >= _COHESION:
                merged = tuple(sorted(left + right))
                groups |= dict.fromkeys(merged, merged)
        return groups

    def siblings(self, name: str) -> list[str]:
        """The tools that this one could be taken for, which may lie outside its group."""
        nearest = self.nearest.get(name, {})
        close = [other for other, likeness in nearest.items() if likeness >= _ALIKE]
        group = [other for other in self.group_of.get(name, ()) if other != name]
        return list(dict.fromkeys([*close, *group]))

    def _add(self, tools: Sequence[Tool], vectors: Vectors, around: Collection[str] | None) -> None:
        names = [tool.name for tool in tools]
        words = [name_words(tool.original_name) for tool in tools]
        self._vectors |= zip(names, vectors, strict=True)
        rows = [row for row, name in enumerate(names) if around is None or name in around]
        queries = vectors if around is None else vectors[rows]
        # One more, as each tool is its own nearest.
        all_cosines, all_rows = neighbours(queries, vectors, _NEIGHBOURS + 1)

        for row, others, cosines in zip(rows, all_rows.tolist(), all_cosines.tolist(), strict=True):
            likeness = {}
            for other, cosine in zip(others, cosines, strict=True):
                if other not in (row, -1):
                    shared = _overlap(words[row], words[other])
                    likeness[names[other]] = cosine + _NAME_WEIGHT * shared
            closest_first = sorted(likeness.items(), key=lambda item: (-item[1], item[0]))
            self.nearest[names[row]] = dict(closest_first)

    def _centre(self, names: Sequence[str]) -> Vectors:
        return np.asarray(np.add.reduce([self._vectors[name] for name in names]) / len(names))


def name_words(name: str) -> frozenset[str]:
    return frozenset(words_of(name).split())


def is_destructive(tool: Tool) -> bool:
    return effect_of(tool) is Effect.DESTROYS


def permitted_names(catalog: Catalog, allow: Rules, deny: Rules = None) -> list[str]:
    """The names of the tools that pass a filter, in the catalog's order."""
    positions = ToolFilter(allow, deny).permitted(catalog)
    if positions is None:
        return list(catalog.names)
    return [catalog.names[position] for position in sorted(positions)]


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / max(1, len(one | other))
