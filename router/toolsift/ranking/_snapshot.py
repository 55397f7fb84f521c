"""A catalog with its examples and indexes. A search reads one; an update builds the next."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from toolsift._lru import LRUCache
from toolsift._text import clip
from toolsift.catalog import Catalog, Exporter, Tool, ToolFilter
from toolsift.encoding import DiskStore, Encoder, Vectors, VectorStore
from toolsift.ranking._analysis_cache import cached_analysis
from toolsift.ranking._arrays import Mask, Positions, best_first
from toolsift.ranking._identifiers import identifiers_in
from toolsift.ranking._indexed_tool import IndexedTool, analyse
from toolsift.ranking._languages import VectorIndexes
from toolsift.ranking._learned import Learned
from toolsift.ranking._lexical import LexicalIndex
from toolsift.ranking._lookups import Lookups
from toolsift.ranking._sentences import PASSAGE_WIDTH
from toolsift.ranking._tool_table import ToolTable
from toolsift.ranking._usage import Usage
from toolsift.ranking._vector_index import reads

_FILTERS_KEPT = 64
# A passage has up to nine vectors, so this is 7 MB at most with the default encoders.
_PASSAGES_KEPT = 512


@dataclass(frozen=True)
class Setup:
    """What stays the same from one snapshot to the next.

    Attributes:
        multilingual_encoder: None is the default one, which is made only if it is needed.
        passages: The vectors of recent requests, which each later step of a task reads again.
    """

    encoder: Encoder
    multilingual_encoder: Encoder | None
    store: VectorStore | None
    count_tokens: Callable[[str], int]
    estimates_tokens: bool
    passages: LRUCache[Hashable, Vectors] = field(default_factory=lambda: LRUCache(_PASSAGES_KEPT))


class Snapshot:
    """Immutable once built. Its arrays have one value for each tool, in the catalog's order.

    Attributes:
        sources: A number for each tool's source.
        groups: A number for each tool's server: its source, or else the prefix of its name.
    """

    def __init__(
        self, catalog: Catalog, learned: Learned, setup: Setup, previous: "Snapshot | None" = None
    ) -> None:
        self.catalog = catalog
        self.learned = learned
        self.setup = setup
        self.tools: ToolTable = _tool_table(catalog, learned, setup, previous)
        self.position = catalog.positions

        column = self.tools.column
        self.tokens: Positions = column("tokens")
        self.widths: Positions = column("width")
        self.has_boundary: Mask = column("has_boundary")
        self.reads: Mask = column("reads")
        self.writes: Mask = column("writes")
        self.destroys: Mask = column("destroys")
        self.popularity: Vectors = column("popularity")
        self.taught_share = int(column("has_examples").sum()) / max(1, len(self.tools))
        self.sources = _numbered(column("source"))
        self.source_count = int(self.sources.max(initial=-1)) + 1
        self.groups = self.sources
        if self.source_count == 1:
            self.groups = _numbered(column("prefix"))
        self.group_sizes = np.bincount(self.groups)
        self._redirects: dict[int, list[int]] = {}

        self.lexical = LexicalIndex(self.tools.postings)
        self.by_popularity = best_first(self.popularity)
        may_read = ~(self.writes | self.destroys)
        self.lookups = Lookups(
            catalog, self.tools, self.position, self.lexical, may_read, self.groups
        )
        self.vectors: VectorIndexes = VectorIndexes(
            self.tools,
            setup.encoder,
            setup.multilingual_encoder,
            setup.store,
            previous.vectors if previous else None,
        )
        self._filters: LRUCache[object, tuple[Mask | None, int]] = LRUCache(_FILTERS_KEPT)

    @cached_property
    def exporter(self) -> Exporter:
        return Exporter(self.catalog)

    @cached_property
    def usage(self) -> Usage:
        runs = self.learned.runs.values()
        # A name that several sources share could mean any of them, so it teaches nothing.
        meanings = {name: self.called([name]) for name in {name for run in runs for name in run}}
        return Usage(
            [meanings[name][0] for name in run if len(meanings[name]) == 1] for run in runs
        )

    def taught(self, text: str) -> list[int]:
        """The tools that have this text as an example, whatever its case and spacing."""
        return self._tools_by_example.get(clip(text, PASSAGE_WIDTH).casefold(), [])

    def redirects(self, position: int) -> list[int]:
        """The tools that this one's boundary names instead."""
        if not self.has_boundary[position]:
            return []
        if position not in self._redirects:
            self._redirects[position] = self._find_redirects(self.tools[position])
        return self._redirects[position]

    def permitted(self, rules: ToolFilter, *, check: bool) -> tuple[Mask | None, int]:
        """Which tools pass a filter, or None if it has no rules, and their schemas' tokens."""
        # A predicate may answer differently next time, so only rules of text are remembered.
        is_fixed = all(isinstance(rule, str) for rule in (*(rules.allow or ()), *rules.deny))
        if not is_fixed:
            return self._apply(rules, check)
        key = (rules.allow, rules.deny, check)
        return self._filters.get(key) or self._filters.put(key, self._apply(rules, check))

    def positions_of(self, tools: Iterable[Tool]) -> list[int]:
        return [self.position[tool.id] for tool in tools]

    def called(self, names: Iterable[str]) -> list[int]:
        """The tools that a model means by these names, be they the catalog's or a provider's."""
        positions = []
        for name in names:
            tool = self.exporter.find(name)
            positions += self.positions_of([tool] if tool else self.catalog.matching(name))
        return list(dict.fromkeys(positions))

    def named_in(self, text: str) -> list[int]:
        """The tools whose names a text writes as code."""
        positions = []
        for name in identifiers_in(text):
            positions += self.positions_of(self.catalog.matching(name))
        return list(dict.fromkeys(positions))

    @cached_property
    def _tools_by_example(self) -> dict[str, list[int]]:
        tools: dict[str, list[int]] = {}
        for position in np.flatnonzero(self.tools.column("has_examples")).tolist():
            for example in self.tools[position].examples:
                tools.setdefault(example.casefold(), []).append(position)
        return tools

    def _apply(self, rules: ToolFilter, check: bool) -> tuple[Mask | None, int]:
        positions = rules.permitted(self.catalog, check=check)
        if positions is None:
            return None, int(self.tokens.sum())
        allowed = np.zeros(len(self.catalog), dtype=bool)
        allowed[np.fromiter(positions, np.int64, len(positions))] = True
        return allowed, int(self.tokens[allowed].sum())

    def _find_redirects(self, indexed: IndexedTool) -> list[int]:
        redirects = []
        for name in indexed.refers_to:
            for other in self.catalog.matching(name):
                if other.source == indexed.tool.source and other is not indexed.tool:
                    redirects.append(self.position[other.id])
        return redirects


def _tool_table(
    catalog: Catalog, learned: Learned, setup: Setup, previous: Snapshot | None
) -> ToolTable:
    analyse_tool = partial(
        analyse, reads=partial(reads, setup.encoder), count_tokens=setup.count_tokens
    )
    if previous and previous.tools:
        return ToolTable(catalog, learned.examples, analyse_tool, previous.tools)
    cached = None
    # Learned examples are users' requests, and no key can stand for a user's own `count_tokens`.
    if isinstance(setup.store, DiskStore) and not learned.examples and setup.estimates_tokens:
        cached = cached_analysis(setup.store.folder, catalog, setup.encoder)
    return ToolTable(catalog, learned.examples, analyse_tool, cached=cached)


def _numbered(labels: Positions) -> Positions:
    """The same number for the same label, counting from 0 in the order that they first come."""
    _, first_positions, numbers = np.unique(labels, return_index=True, return_inverse=True)
    ranks = first_positions.argsort().argsort()
    return np.asarray(ranks[numbers])
