"""A catalog with its examples and indexes. A search reads one snapshot; an update builds the next."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from toolsift._lru import LRUCache
from toolsift._text import clip
from toolsift.catalog import Catalog, Effect, Exporter, Tool, ToolFilter
from toolsift.encoding import Encoder, Vectors, VectorStore
from toolsift.ranking._arrays import Mask, Positions, best_first
from toolsift.ranking._identifiers import identifiers_in
from toolsift.ranking._indexed_tool import IndexedTool
from toolsift.ranking._languages import VectorIndexes
from toolsift.ranking._learned import Learned
from toolsift.ranking._lexical import LexicalIndex
from toolsift.ranking._lookups import Lookups
from toolsift.ranking._popularity import expected_popularity
from toolsift.ranking._sentences import PASSAGE_WIDTH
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
        redirects: From a tool to those that its boundary names instead.
    """

    def __init__(
        self, catalog: Catalog, learned: Learned, setup: Setup, previous: "Snapshot | None" = None
    ) -> None:
        self.catalog = catalog
        self.learned = learned
        self.setup = setup
        self.tools = _index_tools(catalog, learned, setup, previous)
        self.position = {tool.id: position for position, tool in enumerate(catalog)}

        self.tokens = np.array([tool.tokens for tool in self.tools], dtype=np.int64)
        self.widths = np.array([tool.width for tool in self.tools])
        self.has_boundary = np.array([bool(tool.boundary) for tool in self.tools], dtype=bool)
        self.reads = self._has_effect(Effect.READS)
        self.writes = self._has_effect(Effect.WRITES)
        self.destroys = self._has_effect(Effect.DESTROYS)
        taught_count = sum(bool(tool.examples) for tool in self.tools)
        self.taught_share = taught_count / max(1, len(self.tools))
        self.sources = _numbered(tool.source for tool in catalog)
        self.source_count = int(self.sources.max(initial=-1)) + 1
        self.groups = self.sources
        if self.source_count == 1:
            self.groups = _numbered(tool.prefix for tool in self.tools)
        self.group_sizes = np.bincount(self.groups)
        self.redirects = self._find_redirects()

        self.lexical = LexicalIndex([tool.terms for tool in self.tools])
        self.popularity = expected_popularity(self.lexical)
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

    def permitted(self, rules: ToolFilter, *, check: bool) -> tuple[Mask | None, int]:
        """Which tools pass a filter, or None if it has no rules, and the tokens of their schemas."""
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
        for position, indexed in enumerate(self.tools):
            for example in indexed.examples:
                tools.setdefault(example.casefold(), []).append(position)
        return tools

    def _apply(self, rules: ToolFilter, check: bool) -> tuple[Mask | None, int]:
        positions = rules.permitted(self.catalog, check=check)
        if positions is None:
            return None, int(self.tokens.sum())
        allowed = np.zeros(len(self.catalog), dtype=bool)
        allowed[np.fromiter(positions, np.int64, len(positions))] = True
        return allowed, int(self.tokens[allowed].sum())

    def _has_effect(self, effect: Effect) -> Mask:
        return np.array([tool.effect is effect for tool in self.tools], dtype=bool)

    def _find_redirects(self) -> dict[int, list[int]]:
        redirects: dict[int, list[int]] = {}
        for position in np.flatnonzero(self.has_boundary).tolist():
            indexed = self.tools[position]
            for name in indexed.refers_to:
                for other in self.catalog.matching(name):
                    if other.source == indexed.tool.source and other is not indexed.tool:
                        redirects.setdefault(position, []).append(self.position[other.id])
        return redirects


def _index_tools(
    catalog: Catalog, learned: Learned, setup: Setup, previous: Snapshot | None
) -> list[IndexedTool]:
    """Work out the tools that are new or changed, and keep the rest from the previous snapshot."""
    kept = {indexed.tool.id: indexed for indexed in previous.tools} if previous else {}
    is_readable = partial(reads, setup.encoder)
    tools = []
    for tool in catalog:
        indexed = kept.get(tool.id)
        examples = tuple(learned.examples.get(tool.id, ()))
        if indexed is None or indexed.tool is not tool or indexed.learned != examples:
            indexed = IndexedTool(tool, examples, is_readable, setup.count_tokens)
        tools.append(indexed)
    return tools


def _numbered(labels: Iterable[str]) -> Positions:
    """The same number for the same label, counting from 0."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.int64)
