"""BM25 over each field of a tool, and over the fields together."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from toolsift.encoding import Vectors
from toolsift.ranking._terms import term_list

Positions = NDArray[np.int64]
Mask = NDArray[np.bool_]
_K1, _B = 1.2, 0.75
_TOOL_BITS, _FIELD_BITS = 26, 3
_THIS_AND_NEXT = np.array([[0], [1]])
_LONGEST_POSTING = (
    20_000  # A term in more tools than this finds none of them; it still scores the candidates.
)


class Field(IntEnum):
    NAME = 0
    PURPOSE = 1
    PARAMETERS = 2
    EXAMPLES = 3
    BOUNDARY = 4
    ALL = 5
    NAME_SHARE = (
        6  # The term's part of the name, by rarity. A request that has the whole name sums to 1.
    )


_MIX = np.array([2.0, 1.0, 0.5, 0.0, 0.0], dtype=np.float32)


def occurrences(fields: Sequence[str]) -> Positions:
    """One tool's terms, each marked with its field. `fields` follows the order of Field."""
    shift = _TOOL_BITS + _FIELD_BITS
    marked = [
        term << shift | field
        for field, text in enumerate(fields)
        if text
        for term in term_list(text)
    ]
    return np.array(marked, dtype=np.int64)


class LexicalIndex:
    """Postings sorted by term and then tool, so that one binary search finds any pair."""

    def __init__(self, tools: Sequence[Positions]) -> None:
        self._size = size = len(tools)
        owners = np.repeat(np.arange(size) << _FIELD_BITS, [len(marked) for marked in tools])
        marked = np.sort(np.concatenate([np.empty(0, np.int64), *tools]) | owners)
        pairs, fields = marked >> _FIELD_BITS, marked & (1 << _FIELD_BITS) - 1
        opens = np.diff(pairs, prepend=-1) != 0
        keys = pairs[opens]
        self._tools = keys & (1 << _TOOL_BITS) - 1
        kinds = len(_MIX)
        lengths = np.bincount(
            (pairs & (1 << _TOOL_BITS) - 1) * kinds + fields, minlength=size * kinds
        )
        lengths = lengths.reshape(size, kinds)
        typical = np.maximum(lengths.sum(axis=0), 1) / np.maximum((lengths > 0).sum(axis=0), 1)
        counts = np.bincount(
            (opens.cumsum() - 1) * kinds + fields, minlength=len(keys) * kinds
        ).astype(np.float32)
        counts = (
            counts.reshape(-1, kinds)
            / (1 - _B + _B * lengths / typical).astype(np.float32)[self._tools]
        )
        holders = np.diff(np.flatnonzero(np.diff(keys >> _TOOL_BITS, prepend=-1, append=-1)))
        # Relative to the rarest possible term, so that scores mean the same at every catalog size.
        rarity = np.repeat(
            np.log((size + 1) / (holders + 0.5)) / np.log(size + 1.5), holders
        ).astype(np.float32)

        # One more row, of zeros, answers for every pair that is absent.
        self._keys = np.append(keys, np.iinfo(np.int64).max)
        self._scores = np.zeros((len(self._keys), len(Field)), dtype=np.float32)
        counts = np.column_stack([counts, counts @ _MIX])
        self._scores[:-1, : Field.NAME_SHARE] = counts / (counts + _K1) * rarity[:, None]
        in_name = rarity * (counts[:, Field.NAME] > 0)
        self._scores[:-1, Field.NAME_SHARE] = in_name / (
            np.bincount(self._tools, in_name)[self._tools] + 1e-9
        )
        self._finding = self._scores[:-1, Field.ALL] + self._scores[:-1, Field.EXAMPLES] / 2

    def search(
        self, terms: Positions, weights: Vectors, depth: int, allowed: Mask | None
    ) -> list[Positions]:
        """The best tools for each row of `weights`, which has a column for each term."""
        starts, ends = self._keys.searchsorted(terms + _THIS_AND_NEXT << _TOOL_BITS)
        sizes = ends - starts
        sizes *= sizes <= _LONGEST_POSTING
        rows = ranges(starts, sizes)
        tools, scores = self._tools[rows], self._finding[rows]
        if allowed is not None:
            scores = scores * allowed[tools]
        found = []
        for row in weights:
            totals = np.bincount(tools, scores * row.repeat(sizes))
            best = (totals > 0).nonzero()[0]
            found.append(
                best[totals[best].argpartition(-depth)[-depth:]] if len(best) > depth else best
            )
        return found

    def has_all(self, terms: list[int]) -> bool:
        """Whether each term is in some tool's own text. Examples may be in any language."""
        starts, ends = self._keys.searchsorted(
            np.array(terms, np.int64) + _THIS_AND_NEXT << _TOOL_BITS
        )
        return all(
            self._scores[start:end, Field.ALL].any()
            for start, end in zip(starts, ends, strict=True)
        )

    def scores(self, terms: Positions, tools: Positions) -> Vectors:
        """Each term's score for each tool in each Field."""
        wanted = terms[:, None] << _TOOL_BITS | tools
        rows = self._keys.searchsorted(wanted)
        return self._scores.take(np.where(self._keys[rows] == wanted, rows, -1), axis=0)


def ranges(starts: Positions, sizes: Positions) -> Positions:
    """Concatenate `range(start, start + size)` for each pair."""
    offsets: Positions = (starts - sizes.cumsum() + sizes).repeat(sizes)
    return offsets + np.arange(len(offsets))
