"""BM25 over each field of a tool, and over the fields together (BM25F).

See Robertson and Zaragoza, "The Probabilistic Relevance Framework: BM25 and Beyond" (2009).

An occurrence of a term is packed into one integer, so that a single sort builds the index:

    | term: 32 bits | tool: 26 bits | field: 3 bits |

A posting's key is the same without the field.
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from toolsift.encoding import Vectors
from toolsift.ranking._arrays import Mask, Positions, ranges
from toolsift.ranking._terms import term_list

_K1 = 1.2
_B = 0.75
_TOOL_BITS = 26
_FIELD_BITS = 3
_TOOL_MASK = (1 << _TOOL_BITS) - 1
_FIELD_MASK = (1 << _FIELD_BITS) - 1
# A term in more tools than this finds none of them. It still scores the candidates.
_LONGEST_POSTING_LIST = 20_000


class Field(IntEnum):
    """The columns of a posting's scores. The first five are a tool's texts."""

    NAME = 0
    PURPOSE = 1
    PARAMETERS = 2
    EXAMPLES = 3
    BOUNDARY = 4
    ALL = 5
    # The term's part of the name, by IDF. A request that has the whole name sums to 1.
    NAME_SHARE = 6


# What an occurrence in each text counts for in ALL.
_FIELD_WEIGHTS = np.array([2.0, 1.0, 0.5, 0.0, 0.0], dtype=np.float32)
_TEXT_COUNT = len(_FIELD_WEIGHTS)


def occurrences(texts: Sequence[str]) -> Positions:
    """One tool's occurrences, with the tool's bits left empty. `texts` has the order of Field."""
    shift = _TOOL_BITS + _FIELD_BITS
    packed = []
    for field, text in enumerate(texts):
        if text:
            packed += [term << shift | field for term in term_list(text)]
    return np.array(packed, dtype=np.int64)


class LexicalIndex:
    """Postings sorted by term and then by tool, so that one binary search finds any pair.

    Args:
        tools: Each tool's `occurrences`.
    """

    def __init__(self, tools: Sequence[Positions]) -> None:
        self._tool_count = len(tools)
        keys, tf = _term_frequencies(tools)
        self._tools = keys & _TOOL_MASK
        idf = _inverse_document_frequencies(keys >> _TOOL_BITS, len(tools))
        tf = np.column_stack([tf, tf @ _FIELD_WEIGHTS])

        # One more row, of zeros, answers for every pair that is absent.
        self._keys = np.append(keys, np.iinfo(np.int64).max)
        self._scores = np.zeros((len(self._keys), len(Field)), dtype=np.float32)
        scores = self._scores[:-1]
        scores[:, : Field.NAME_SHARE] = tf / (tf + _K1) * idf[:, None]
        name_idf = idf * (tf[:, Field.NAME] > 0)
        whole_name_idf = np.bincount(self._tools, name_idf) + 1e-9
        scores[:, Field.NAME_SHARE] = name_idf / whole_name_idf[self._tools]
        self._search_scores = scores[:, Field.ALL] + scores[:, Field.EXAMPLES] / 2

    def search(
        self, terms: Positions, weights: Vectors, depth: int, allowed: Mask | None
    ) -> list[Positions]:
        """The best tools for each row of `weights`, which has a column for each term."""
        starts, sizes = self._posting_lists(terms)
        sizes[sizes > _LONGEST_POSTING_LIST] = 0
        rows = ranges(starts, sizes)
        tools = self._tools[rows]
        scores = self._search_scores[rows]
        if allowed is not None:
            scores = scores * allowed[tools]
        found = []
        for term_weights in weights:
            totals = np.bincount(tools, scores * term_weights.repeat(sizes))
            best = totals.nonzero()[0]
            if len(best) > depth:
                best = best[totals[best].argpartition(-depth)[-depth:]]
            found.append(best)
        return found

    def scores(self, terms: Positions, tools: Positions) -> Vectors:
        """An array by term, tool and Field."""
        wanted = terms[:, None] << _TOOL_BITS | tools
        rows = self._keys.searchsorted(wanted)
        rows[self._keys[rows] != wanted] = -1
        return self._scores.take(rows, axis=0)

    def postings(self, terms: Positions) -> tuple[Positions, Vectors]:
        """The tool and the scores of each posting of these terms."""
        rows = ranges(*self._posting_lists(terms))
        return self._tools[rows], self._scores[rows]

    def has_all(self, terms: list[int]) -> bool:
        """Whether each term is in some tool's own text. Examples may be in any language."""
        for start, size in zip(*self._posting_lists(np.array(terms, np.int64)), strict=True):
            if not self._scores[start : start + size, Field.ALL].any():
                return False
        return True

    def term_sums(self, field: Field, values: Vectors) -> Vectors:
        """For each tool, the sum over a field's terms of `values`, which are by hash bucket.

        The sum is divided by the root of the number of terms, so that long texts gain nothing.
        """
        rows = self._scores[:, field].nonzero()[0]
        tools = self._tools[rows]
        buckets = (self._keys[rows] >> _TOOL_BITS) % len(values)
        sums = np.bincount(tools, values[buckets], minlength=self._tool_count)
        counts = np.bincount(tools, minlength=self._tool_count)
        return np.asarray(sums / np.sqrt(np.maximum(counts, 1)), dtype=np.float32)

    def _posting_lists(self, terms: Positions) -> tuple[Positions, Positions]:
        """The first row and the number of rows of each term."""
        starts = self._keys.searchsorted(terms << _TOOL_BITS)
        ends = self._keys.searchsorted((terms + 1) << _TOOL_BITS)
        return starts, ends - starts


def _term_frequencies(tools: Sequence[Positions]) -> tuple[Positions, Vectors]:
    """The postings' sorted keys, and each one's frequency in each text, normalised by length."""
    tool_bits = np.repeat(np.arange(len(tools)) << _FIELD_BITS, [len(each) for each in tools])
    packed = np.sort(np.concatenate([np.empty(0, np.int64), *tools]) | tool_bits)
    pairs = packed >> _FIELD_BITS
    fields = packed & _FIELD_MASK
    starts_posting = np.diff(pairs, prepend=-1) != 0
    keys = pairs[starts_posting]

    lengths = _count_by_text(pairs & _TOOL_MASK, fields, len(tools))
    # Only the tools that have a text count towards its average: most have no examples.
    average_length = np.maximum(lengths.sum(axis=0), 1) / np.maximum((lengths > 0).sum(axis=0), 1)
    normaliser = (1 - _B + _B * lengths / average_length).astype(np.float32)
    tf = _count_by_text(starts_posting.cumsum() - 1, fields, len(keys)).astype(np.float32)
    return keys, tf / normaliser[keys & _TOOL_MASK]


def _count_by_text(owners: Positions, fields: Positions, owner_count: int) -> Positions:
    counts = np.bincount(owners * _TEXT_COUNT + fields, minlength=owner_count * _TEXT_COUNT)
    return counts.reshape(owner_count, _TEXT_COUNT)


def _inverse_document_frequencies(sorted_terms: Positions, tool_count: int) -> Vectors:
    """For each posting, its term's IDF as a share of the highest possible.

    Scores then mean the same at every catalog size.
    """
    list_starts = np.flatnonzero(np.diff(sorted_terms, prepend=-1, append=-1))
    df = np.diff(list_starts)
    idf = np.log((tool_count + 1) / (df + 0.5)) / np.log(tool_count + 1.5)
    return np.repeat(idf, df).astype(np.float32)
