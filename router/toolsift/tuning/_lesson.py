"""Turn a catalog and labelled requests into training batches in which siblings compete."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from toolsift._text import clip
from toolsift.catalog import Tool
from toolsift.encoding import Encoder, Span, Vectors, VectorStore, embed_stored
from toolsift.messages import RequestLike, context_text, read_request
from toolsift.ranking import clauses_of, tool_text

_FAMILY = 4  # A tool always trains beside its three nearest siblings.
_JOINED = 0.2  # The share of short requests that are run together in twos, to keep clauses apart within one pass.
_THINNING = (0.75, 0.1, 0.05, 0.1)

Item = TypeVar("Item")


@dataclass(frozen=True)
class Pair:
    """A request, the positions of the tools that it needs, and its clauses if it needs several."""

    text: str
    needed: Sequence[int]
    spans: Sequence[Span] = ()


@dataclass(frozen=True)
class Batch:
    documents: list[str]
    pairs: list[Pair]


@dataclass(frozen=True)
class Lesson:
    """One catalog's training data: each tool's text, any encoder's vectors for them, and the requests."""

    documents: Sequence[str]
    vectors: Vectors
    pairs: Sequence[Pair]

    @classmethod
    def of(
        cls,
        tools: Sequence[Tool],
        cases: Iterable[tuple[RequestLike, Sequence[int]]],
        encoder: Encoder,
        store: VectorStore | None = None,
    ) -> "Lesson":
        """Pair each request with the positions of its tools, which may be none. `encoder` finds the siblings."""
        documents = [tool_text(tool) for tool in tools]
        vectors = embed_stored(encoder, documents, store)
        pairs = []
        for given, needed in cases:
            request = read_request(given)
            text = context_text(request) if request.asked else clip(request.latest, 420)
            pairs.append(
                Pair(
                    text, needed, clauses_of(text) if len(needed) > 1 and not request.asked else ()
                )
            )
        return cls(documents, np.array([vectors[text] for text in documents]), pairs)

    def batches(self, tools: int, requests: int, rng: random.Random) -> Iterator[Batch]:
        """Use each request once, in batches of about `tools` tools and at most `requests` requests."""
        anchors = sorted({tool for pair in self.pairs for tool in pair.needed})
        by_tool: dict[int, list[Pair]] = {}
        for pair in self.pairs if anchors else ():
            by_tool.setdefault(rng.choice(pair.needed or anchors), []).append(pair)
        families = list(self._families(rng.sample(list(by_tool), len(by_tool))))
        for group in _deal(families, max(1, round(len(families) * _FAMILY / tools))):
            members = [tool for family in group for tool in family]
            pairs = [pair for tool in members for pair in by_tool.get(tool, ())]
            for part in _deal(rng.sample(pairs, len(pairs)), -(-len(pairs) // requests)):
                present = dict.fromkeys(
                    [*members, *(tool for pair in part for tool in pair.needed)]
                )
                place = {tool: index for index, tool in enumerate(present)}
                placed = [
                    Pair(pair.text, [place[tool] for tool in pair.needed], pair.spans)
                    for pair in part
                ]
                yield Batch(
                    [_thinned(self.documents[tool], rng) for tool in present],
                    list(_join_some(placed, rng)),
                )

    def _families(self, seeds: list[int]) -> Iterator[list[int]]:
        free = np.ones(len(self.vectors), dtype=bool)
        for seed in seeds:
            if free[seed]:
                closeness = self.vectors @ self.vectors[seed]
                closeness[seed] = np.inf
                others = np.flatnonzero(free)
                family = others[np.argsort(-closeness[others])[:_FAMILY]]
                free[family] = False
                yield family.tolist()


def _thinned(document: str, rng: random.Random) -> str:
    """Now and then leave out the parameters, the description or the name, as real catalogs do."""
    name, _, rest = document.partition(": ")
    forms = (document, document.rpartition(" (")[0], f"{name}: ", rest)
    return rng.choices(forms, _THINNING)[0] or document


def _join_some(pairs: list[Pair], rng: random.Random) -> Iterator[Pair]:
    waiting = None
    for pair in pairs:
        if (
            len(pair.needed) != 1
            or len(pair.text) > 140
            or " << " in pair.text
            or rng.random() > _JOINED
        ):
            yield pair
        elif waiting is None:
            waiting = pair
        else:
            joints = (
                (". ", " and ", ", and ", ". Also ", ", then ")
                if waiting.text.isascii()
                else ("，", "。")
            )
            first = waiting.text.rstrip(".。") + rng.choice(joints)
            text = first + pair.text
            yield Pair(
                text, [*waiting.needed, *pair.needed], [(0, len(first)), (len(first), len(text))]
            )
            waiting = None
    if waiting:
        yield waiting


def _deal(items: list[Item], hands: int) -> list[list[Item]]:
    return [items[hand::hands] for hand in range(hands)]
