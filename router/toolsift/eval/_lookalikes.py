"""Find the tools that look alike, from their vectors and the words of their names."""

import re
from collections.abc import Collection
from functools import cached_property, lru_cache

import numpy as np

from toolsift._text import words_of
from toolsift.catalog import Tool
from toolsift.encoding import Vectors
from toolsift.eval._neighbours import neighbours
from toolsift.ranking import Router

_NEIGHBOURS = 8
_NAME_WEIGHT = (
    0.25  # Of the share of their words that two names have in common, added to the cosine.
)
_ALIKE = 0.62
_COHESION = 0.5  # The least mean cosine between two groups that merge.
_LARGEST = 6
_DESTRUCTIVE = re.compile(
    r"\b(?:delete|destroy|drop|purge|erase|wipe|remove|truncate|terminate|revoke|kill|trash|void|cancel|rollback|"
    r"suspend|rm|rmdir)\b|删除|清空|销毁|注销|作废|撤销|取消"
)
_READING = frozenset(
    ("get", "list", "search", "read", "find", "describe", "query", "check", "view")
)


class Lookalikes:
    """Each tool's nearest others, and the groups that they form.

    Args:
        around: Look only at these tools and their neighbours, which saves time in a large catalog.
    """

    def __init__(self, router: Router, around: Collection[str] | None = None) -> None:
        self.catalog = router.catalog
        self._vectors: dict[str, Vectors] = {}
        self.nearest: dict[str, dict[str, float]] = {}
        for tools, vectors in router.tool_vectors():
            names = [tool.name for tool in tools]
            self._vectors |= zip(names, vectors, strict=True)
            words = [name_words(tool.original_name) for tool in tools]
            rows = [row for row, name in enumerate(names) if around is None or name in around]
            cosines, best = neighbours(
                vectors if around is None else vectors[rows], vectors, _NEIGHBOURS + 1
            )
            for row, others, own in zip(rows, best.tolist(), cosines.tolist(), strict=True):
                likeness = {
                    names[other]: cosine + _NAME_WEIGHT * overlap(words[row], words[other])
                    for other, cosine in zip(others, own, strict=True)
                    if other not in (row, -1)
                }
                self.nearest[names[row]] = dict(
                    sorted(likeness.items(), key=lambda item: (-item[1], item[0]))
                )

    def cosine(self, one: str, other: str) -> float:
        return float(self._vectors[one] @ self._vectors[other])

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """Look-alikes two by two, the closest first."""
        found = {
            (min(name, other), max(name, other)): likeness
            for name, others in self.nearest.items()
            for other, likeness in others.items()
            if likeness >= _ALIKE
        }
        return sorted(found, key=lambda pair: (-found[pair], pair))

    @cached_property
    def group_of(self) -> dict[str, tuple[str, ...]]:
        """The group of each tool that has one. Groups do not overlap, and are small enough to take in at a glance."""
        groups: dict[str, tuple[str, ...]] = {}
        for one, other in self.pairs:
            left, right = groups.get(one, (one,)), groups.get(other, (other,))
            if left is not right and len(left) + len(right) <= _LARGEST:
                sums = [
                    np.add.reduce([self._vectors[name] for name in side]) for side in (left, right)
                ]
                if sums[0] @ sums[1] / (len(left) * len(right)) >= _COHESION:
                    groups |= dict.fromkeys(merged := tuple(sorted(left + right)), merged)
        return groups

    def siblings(self, name: str) -> list[str]:
        """The tools that this one could be taken for, which may lie outside its group."""
        close = (
            other for other, likeness in self.nearest.get(name, {}).items() if likeness >= _ALIKE
        )
        return [
            other
            for other in dict.fromkeys([*close, *self.group_of.get(name, ())])
            if other != name
        ]


@lru_cache(maxsize=1 << 14)
def name_words(name: str) -> frozenset[str]:
    return frozenset(words_of(name).split())


def overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / max(1, len(one | other))


def is_destructive(tool: Tool) -> bool:
    """By its MCP hints where it has them, and otherwise by its HTTP method or its name."""
    if tool.annotations.get("readOnlyHint") is True or (
        tool.http and tool.http.method in ("GET", "HEAD")
    ):
        return False
    if isinstance(hint := tool.annotations.get("destructiveHint"), bool):
        return hint
    name = words_of(tool.original_name)
    named = name.partition(" ")[0] not in _READING and _DESTRUCTIVE.search(name) is not None
    return named or (tool.http is not None and tool.http.method == "DELETE")
