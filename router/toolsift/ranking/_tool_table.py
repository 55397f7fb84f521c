"""The analysis of a whole catalog, as arrays with a row for each tool."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolsift.catalog import Catalog, Effect, Tool, ToolId
from toolsift.examples import Example
from toolsift.ranking._analysis_cache import CachedAnalysis
from toolsift.ranking._arrays import ABSENT, Positions, carried_over, digests_of, places_in
from toolsift.ranking._indexed_tool import IndexedTool, ToolAnalysis
from toolsift.ranking._lexical import LexicalIndex, Postings
from toolsift.ranking._popularity import expected_popularity

Columns = Mapping[str, NDArray[Any]]
_PART = "tools"


class ToolTable:
    """Immutable once built. Only the tools that are new or changed are analysed.

    Args:
        examples: Each tool's learned examples, by their request.
        previous: The table that it replaces.

    Attributes:
        origins: Each tool's position in `previous`, or ABSENT if it is new or changed.
        cached: Where the arrays of this catalog are kept between starts, if anywhere.
    """

    def __init__(
        self,
        catalog: Catalog,
        examples: Mapping[ToolId, Mapping[str, Example]],
        analyse: Callable[[IndexedTool], ToolAnalysis],
        previous: "ToolTable | None" = None,
        cached: CachedAnalysis | None = None,
    ) -> None:
        self._tools = list(catalog)
        self._examples = examples
        # An unchanged tool is the same object, and a table keeps its tools' addresses in use.
        self._addresses = np.fromiter(map(id, self._tools), np.int64, len(self._tools))
        self.origins = self._origins_in(previous, catalog)
        self.cached = cached

        stored = cached.load(_PART) if cached else None
        self._columns: Columns
        self.postings: Postings
        if stored is None:
            self._analyse_changes(analyse, previous)
            if cached:
                cached.save(_PART, {**self._columns, **self.postings._asdict()})
        else:
            columns = dict(stored)
            self.postings = Postings(*(columns.pop(name) for name in Postings._fields))
            self._columns = columns

    def __len__(self) -> int:
        return len(self._tools)

    def __getitem__(self, position: int) -> IndexedTool:
        tool = self._tools[position]
        return IndexedTool(tool, tuple(self._examples.get(tool.id, ())))

    def __iter__(self) -> Iterator[IndexedTool]:
        return map(self.__getitem__, range(len(self)))

    def tool_at(self, position: int) -> Tool:
        return self._tools[position]

    def column(self, name: str) -> NDArray[Any]:
        """One of the arrays that `_columns_of` makes."""
        return self._columns[name]

    def _origins_in(self, previous: "ToolTable | None", catalog: Catalog) -> Positions:
        if previous is None:
            return np.full(len(self), ABSENT)
        origins = places_in(previous._addresses, self._addresses)
        if self._examples is previous._examples:
            return origins
        for tool_id in self._examples.keys() | previous._examples.keys():
            now = self._examples.get(tool_id, ())
            before = previous._examples.get(tool_id, ())
            if now is not before and list(now) != list(before) and tool_id in catalog.positions:
                origins[catalog.positions[tool_id]] = ABSENT
        return origins

    def _analyse_changes(
        self, analyse: Callable[[IndexedTool], ToolAnalysis], previous: "ToolTable | None"
    ) -> None:
        changed = np.flatnonzero(self.origins == ABSENT)
        analyses = [analyse(self[position]) for position in changed.tolist()]
        postings = Postings.of([analysis.terms for analysis in analyses])
        columns = _columns_of(analyses, postings)
        if previous is not None and len(changed) < len(self):
            postings = previous.postings.updated(self.origins, postings)
            for name, fresh in columns.items():
                columns[name] = carried_over(previous._columns[name], self.origins, fresh)
        self._columns = columns
        self.postings = postings


def _columns_of(tools: Sequence[ToolAnalysis], postings: Postings) -> dict[str, NDArray[Any]]:
    """Each value depends on its own tool alone, so that an update can keep it."""
    return {
        "tokens": np.array([tool.tokens for tool in tools], dtype=np.int64),
        "digest": np.array([tool.digest for tool in tools], dtype="<i8"),
        "width": np.array([tool.width for tool in tools], dtype=np.int64),
        "has_boundary": np.array([tool.has_boundary for tool in tools], dtype=bool),
        "has_examples": np.array([tool.has_examples for tool in tools], dtype=bool),
        "readable": np.array([tool.readable for tool in tools], dtype=bool),
        "is_jargon": np.array([tool.is_jargon for tool in tools], dtype=bool),
        "reads": np.array([tool.effect is Effect.READS for tool in tools], dtype=bool),
        "writes": np.array([tool.effect is Effect.WRITES for tool in tools], dtype=bool),
        "destroys": np.array([tool.effect is Effect.DESTROYS for tool in tools], dtype=bool),
        "source": digests_of([tool.source for tool in tools]),
        "prefix": digests_of([tool.prefix for tool in tools]),
        "popularity": expected_popularity(LexicalIndex(postings)),
    }
