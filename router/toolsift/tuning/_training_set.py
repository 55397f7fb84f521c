"""Turn a catalog and labelled texts into training batches in which siblings compete."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from toolsift._text import clip
from toolsift.catalog import Tool
from toolsift.encoding import Encoder, Span, Vectors, VectorStore, embed_stored
from toolsift.messages import Request, context_text, step_text
from toolsift.ranking import PASSAGE_WIDTH, clauses_of, tool_text

# A tool always trains beside its three nearest siblings, which are its hard negatives.
_FAMILY_SIZE = 4
# The share of short requests that are joined in twos, to keep clauses apart within one pass.
_JOINED_SHARE = 0.2
# How often a tool's text is whole, or lacks its parameters, its description, or its name.
_TEXT_FORM_WEIGHTS = (0.75, 0.1, 0.05, 0.1)

Item = TypeVar("Item")


@dataclass(frozen=True)
class Query:
    """A text to train on. Tools are given by their positions.

    Attributes:
        needed: The tools that it should be near. None are for a text that no tool serves.
        spans: Its clauses, if it needs several tools.
        neutral: Tools that are neither right nor wrong, such as those already called.
        is_background: It asks for nothing at all, like a signature or a line of a log.
    """

    text: str
    needed: Sequence[int]
    spans: Sequence[Span] = ()
    neutral: Sequence[int] = ()
    is_background: bool = False

    @property
    def has_history(self) -> bool:
        return " << " in self.text or " >> " in self.text

    @classmethod
    def of(cls, request: Request, needed: Sequence[int], neutral: Sequence[int] = ()) -> "Query":
        """The text that says most of what a request needs now."""
        if request.is_under_way:
            return cls(step_text(request), needed, neutral=neutral)
        if request.asked:
            return cls(context_text(request), needed, neutral=neutral)
        text = clip(request.latest, PASSAGE_WIDTH)
        spans = clauses_of(text) if len(needed) > 1 else []
        return cls(text, needed, spans, neutral)


@dataclass(frozen=True)
class Batch:
    """`documents` are the tools' texts, some with a part left out. `whole_documents` are whole."""

    documents: list[str]
    whole_documents: list[str]
    queries: list[Query]


@dataclass(frozen=True)
class TrainingSet:
    """One catalog's data: each tool's text, any encoder's vectors for those, and queries."""

    documents: Sequence[str]
    vectors: Vectors
    queries: Sequence[Query]

    @classmethod
    def of(
        cls,
        tools: Sequence[Tool],
        queries: Iterable[Query],
        encoder: Encoder,
        store: VectorStore | None = None,
    ) -> "TrainingSet":
        """`encoder` only finds each tool's siblings."""
        documents = [tool_text(tool) for tool in tools]
        vectors = embed_stored(encoder, documents, store)
        return cls(documents, np.array([vectors[text] for text in documents]), list(queries))

    def batches(self, tools: int, queries: int, rng: random.Random) -> Iterator[Batch]:
        """Use each query once, in batches of about `tools` tools and at most `queries` queries."""
        queries_by_tool = self._queries_by_tool(rng)
        seeds = rng.sample(list(queries_by_tool), len(queries_by_tool))
        families = list(self._families(seeds))
        group_count = max(1, round(len(families) * _FAMILY_SIZE / tools))
        for group in _deal(families, group_count):
            members = [tool for family in group for tool in family]
            own = [query for tool in members for query in queries_by_tool.get(tool, ())]
            rng.shuffle(own)
            for part in _deal(own, math.ceil(len(own) / queries)):
                yield self._batch(members, part, rng)

    def _queries_by_tool(self, rng: random.Random) -> dict[int, list[Query]]:
        """File each query under one of its tools. One that needs none goes under any."""
        wanted = sorted({tool for query in self.queries for tool in query.needed})
        queries_by_tool: dict[int, list[Query]] = {}
        if wanted:
            for query in self.queries:
                queries_by_tool.setdefault(rng.choice(query.needed or wanted), []).append(query)
        return queries_by_tool

    def _families(self, seeds: list[int]) -> Iterator[list[int]]:
        """Each seed that is in no family yet, with its nearest tools that are in none."""
        free = np.ones(len(self.vectors), dtype=bool)
        for seed in seeds:
            if not free[seed]:
                continue
            closeness = self.vectors @ self.vectors[seed]
            closeness[seed] = np.inf
            others = np.flatnonzero(free)
            family = others[np.argsort(-closeness[others])[:_FAMILY_SIZE]]
            free[family] = False
            yield family.tolist()

    def _batch(self, members: list[int], queries: list[Query], rng: random.Random) -> Batch:
        needed = [tool for query in queries for tool in query.needed]
        present = list(dict.fromkeys([*members, *needed]))
        place = {tool: index for index, tool in enumerate(present)}
        placed = []
        for query in queries:
            neutral = [place[tool] for tool in query.neutral if tool in place]
            placed.append(
                replace(query, needed=[place[tool] for tool in query.needed], neutral=neutral)
            )
        whole = [self.documents[tool] for tool in present]
        return Batch([_thinned(text, rng) for text in whole], whole, list(_join_some(placed, rng)))


def _thinned(document: str, rng: random.Random) -> str:
    """Now and then leave out the parameters, the description or the name, as real catalogs do."""
    name, _, without_name = document.partition(": ")
    without_parameters = document.rpartition(" (")[0]
    forms = (document, without_parameters, f"{name}: ", without_name)
    return rng.choices(forms, _TEXT_FORM_WEIGHTS)[0] or document


def _join_some(queries: list[Query], rng: random.Random) -> Iterator[Query]:
    waiting = None
    for query in queries:
        if not _is_short_request(query) or rng.random() > _JOINED_SHARE:
            yield query
        elif waiting is None:
            waiting = query
        else:
            yield _joined(waiting, query, rng)
            waiting = None
    if waiting:
        yield waiting


def _is_short_request(query: Query) -> bool:
    return len(query.needed) == 1 and len(query.text) <= 140 and not query.has_history


def _joined(first: Query, second: Query, rng: random.Random) -> Query:
    joints = ["，", "。"]
    if first.text.isascii():
        joints = [". ", " and ", ", and ", ". Also ", ", then "]
    opening = first.text.rstrip(".。") + rng.choice(joints)
    text = opening + second.text
    spans = [(0, len(opening)), (len(opening), len(text))]
    return Query(text, [*first.needed, *second.needed], spans)


def _deal(items: list[Item], hands: int) -> list[list[Item]]:
    return [items[hand::hands] for hand in range(hands)]
