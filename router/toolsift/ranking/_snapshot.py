"""A catalog with its examples and indexes. A search reads one snapshot; an update builds the next."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from toolsift._lru import LRUCache
from toolsift.catalog import Catalog, Exporter, Tool, ToolFilter
from toolsift.encoding import Encoder, Vectors, VectorStore
from toolsift.ranking._indexed_tool import Entry
from toolsift.ranking._lexical import LexicalIndex, Mask, Positions
from toolsift.ranking._terms import term_list
from toolsift.ranking._vector_index import Space, reads

Learned = Mapping[tuple[str, str], tuple[str, ...]]
_FILTERS_KEPT = 64
_ODD_SHARE = 0.05  # This few doubtful tools in an English catalog are taken for English too.


@dataclass(frozen=True)
class Setup:
    """What stays the same from one snapshot to the next. `fallback` takes the text that `encoder` cannot read."""

    encoder: Encoder
    fallback: Callable[[], Encoder]
    store: VectorStore | None
    count_tokens: Callable[[str], int]
    estimates_tokens: bool


class Snapshot:
    def __init__(
        self, catalog: Catalog, learned: Learned, setup: Setup, previous: "Snapshot | None" = None
    ) -> None:
        self.catalog, self.learned, self.setup = catalog, learned, setup
        kept = {entry.tool.id: entry for entry in previous.entries} if previous else {}
        readable = partial(reads, setup.encoder)
        self.entries: list[Entry] = []
        self.position: dict[tuple[str, str], int] = {}
        for position, tool in enumerate(catalog):
            entry, examples = kept.get(key := tool.id), learned.get(key, ())
            if entry is None or entry.tool is not tool or entry.learned != examples:
                entry = Entry(tool, examples, readable, setup.count_tokens)
            self.entries.append(entry)
            self.position[key] = position
        self.tokens = np.array([entry.tokens for entry in self.entries], dtype=np.int64)
        self.taught_share = sum(bool(entry.examples) for entry in self.entries) / max(
            1, len(self.entries)
        )
        numbers: dict[str, int] = {}
        self.sources = np.array(
            [numbers.setdefault(tool.source, len(numbers)) for tool in catalog], dtype=np.int32
        )
        self.widths = np.array([entry.width for entry in self.entries])
        self.source_count = len(numbers)
        self._filters: LRUCache[object, tuple[Mask | None, int]] = LRUCache(_FILTERS_KEPT)
        self.lexical = LexicalIndex([entry.terms for entry in self.entries])

        self.bounded = np.array([bool(entry.boundary) for entry in self.entries], dtype=bool)
        self.referrals: dict[int, list[int]] = {}  # From a tool to those that its boundary names.
        for position, entry in enumerate(self.entries):
            for name in entry.refers_to:
                for other in catalog.matching(name):
                    if other.source == entry.tool.source and other is not entry.tool:
                        self.referrals.setdefault(position, []).append(self.position[other.id])
        is_readable = np.array([entry.readable for entry in self.entries], dtype=bool)
        odd = [self.entries[position] for position in np.flatnonzero(~is_readable)]
        if len(odd) <= _ODD_SHARE * len(self.entries) and all(entry.doubtful for entry in odd):
            is_readable[:] = True
        self._readable, unreadable = np.flatnonzero(is_readable), np.flatnonzero(~is_readable)
        self._native: Space | None = self._space(
            self._readable, False, previous._native if previous else None
        )
        self._foreign: Space | None = self._space(
            unreadable, True, previous._foreign if previous else None
        )
        # The readable tools are needed in the fallback's space too, but only once a request needs the fallback.
        self._crossing = threading.Lock()
        self._crossed: Space | None = None
        if previous and previous._crossed:
            self._crossed = self._space(self._readable, True, previous._crossed)

    @cached_property
    def exporter(self) -> Exporter:
        return Exporter(self.catalog)

    def permitted(self, rules: ToolFilter, *, check: bool) -> tuple[Mask | None, int]:
        """Which tools pass a filter, or None if it has no rules, and the tokens of their schemas."""
        # A predicate may answer differently next time, so only rules of text are remembered.
        is_fixed = all(isinstance(rule, str) for rule in (*(rules.allow or ()), *rules.deny))
        if not is_fixed:
            return self._apply(rules, check)
        key = (rules.allow, rules.deny, check)
        return self._filters.get(key) or self._filters.put(key, self._apply(rules, check))

    def _apply(self, rules: ToolFilter, check: bool) -> tuple[Mask | None, int]:
        positions = rules.permitted(self.catalog, check=check)
        if positions is None:
            return None, int(self.tokens.sum())
        allowed = np.zeros(len(self.catalog), dtype=bool)
        allowed[np.fromiter(positions, np.int64, len(positions))] = True
        return allowed, int(self.tokens[allowed].sum())

    def reads(self, text: str) -> bool:
        """Whether the main encoder can read a request. The jargon of a catalog that it reads does not count."""
        if reads(self.setup.encoder, text):
            return True
        if self._foreign or not text.isascii():
            return False
        strange = [word for word in text.split() if not self.lexical.has_all(term_list(word))]
        return not strange or reads(self.setup.encoder, " ".join(strange))

    def spaces(self, *, readable: bool) -> list[Space]:
        """Spaces that hold each tool once, for a request that the main encoder can or cannot read."""
        if not readable:
            with self._crossing:
                self._crossed = self._crossed or self._space(self._readable, True, None)
        return [
            space for space in (self._native if readable else self._crossed, self._foreign) if space
        ]

    def likeness(self, positions: Positions) -> Vectors:
        """The cosine between each two tools, or zero where different encoders read them."""
        spaces = self.spaces(readable=True)
        if len(spaces) == 1:
            vectors = spaces[0].tool_vectors(positions)
            return vectors @ vectors.T
        cosines = np.zeros((len(positions), len(positions)), dtype=np.float32)
        for space in spaces:
            held = space.holds(positions).nonzero()[0]
            vectors = space.tool_vectors(positions[held])
            cosines[held[:, None], held] = vectors @ vectors.T
        return cosines

    def positions_of(self, tools: Iterable[Tool]) -> list[int]:
        return [self.position[tool.id] for tool in tools]

    def called(self, name: str) -> list[Tool]:
        """The tools that a name in a conversation may mean, be it the catalog's name or a provider's form of it."""
        return [tool] if (tool := self.exporter.find(name)) else self.catalog.matching(name)

    def _space(self, positions: Positions, fallback: bool, previous: Space | None) -> Space | None:
        if not len(positions):
            return None
        encoder = self.setup.fallback() if fallback else self.setup.encoder
        return Space(encoder, self.entries, positions, self.setup.store, previous)
