"""BM25 over each field of a tool, and over the fields together (BM25F).

See Robertson and Zaragoza, "The Probabilistic Relevance Framework: BM25 and Beyond" (2009).

An occurrence of a term is packed into one integer, so that a single sort builds the index:

    | term: 32 bits | tool: 26 bits | field: 3 bits |

A posting's key is the same without the field.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolsift.encoding import Vectors
from toolsift.ranking._arrays import ABSENT, Mask, Positions, carried_over, ranges
from toolsift.ranking._terms import term_list

_K1 = 1.2
_B = 0.75
_TOOL_BITS = 26
_FIELD_BITS = 3
_TOOL_MASK = (1 << _TOOL_BITS) - 1
_FIELD_MASK = (1 << _FIELD_BITS) - 1
_PAST_EVERY_KEY = 1 << (32 + _TOOL_BITS)
# BM25 has long since levelled off.
_HIGHEST_TF = np.iinfo(np.uint16).max
# Scoring this many postings, those of about 3,000 tools, takes a few milliseconds.
_SCORED_AT_ONCE_UP_TO = 100_000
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


class Postings(NamedTuple):
    """What is known of each tool's terms without looking at the other tools.

    Attributes:
        keys: Sorted by term and then by tool, so that one binary search finds any pair.
        tf: By posting and text, the occurrences of the term.
        lengths: By tool and text, the occurrences of all terms.
    """

    keys: Positions
    tf: NDArray[np.uint16]
    lengths: Positions

    @classmethod
    def of(cls, tools: Sequence[Positions]) -> "Postings":
        """From each tool's `occurrences`."""
        tool_bits = np.repeat(np.arange(len(tools)) << _FIELD_BITS, [len(each) for each in tools])
        packed = np.sort(np.concatenate([np.empty(0, np.int64), *tools]) | tool_bits)
        pairs = packed >> _FIELD_BITS
        fields = packed & _FIELD_MASK
        starts_posting = np.diff(pairs, prepend=-1) != 0
        keys = pairs[starts_posting]
        tf = _count_by_text(starts_posting.cumsum() - 1, fields, len(keys))
        lengths = _count_by_text(pairs & _TOOL_MASK, fields, len(tools))
        return cls(keys, np.minimum(tf, _HIGHEST_TF).astype(np.uint16), lengths)

    def updated(self, origins: Positions, fresh: "Postings") -> "Postings":
        """The postings of the next catalog.

        Args:
            origins: For each of its tools, the position that it has here, or ABSENT.
            fresh: The postings of those that are ABSENT, as a catalog of their own.
        """
        kept = np.flatnonzero(origins != ABSENT)
        changed = np.flatnonzero(origins == ABSENT)
        # Adding a tool's move to its keys renumbers it. The keys of one that is gone sort last.
        moves = np.full(len(self.lengths), _PAST_EVERY_KEY)
        moves[origins[kept]] = kept - origins[kept]
        fresh_moves = changed - np.arange(len(changed))
        keys = np.concatenate([self.keys, fresh.keys + fresh_moves[fresh.keys & _TOOL_MASK]])
        keys[: len(self.keys)] += moves.take(self.keys & _TOOL_MASK)

        # A stable sort takes linear time on keys that are nearly in order.
        order = keys.argsort(kind="stable")
        order = order[: keys.searchsorted(_PAST_EVERY_KEY, sorter=order)]
        tf = np.concatenate([self.tf, fresh.tf]).take(order, axis=0)
        return Postings(keys.take(order), tf, carried_over(self.lengths, origins, fresh.lengths))


class LexicalIndex:
    """Scores postings. It is safe across threads.

    Any change to a catalog changes every score. So in a large one, a posting is scored only when
    a request first needs it.
    """

    def __init__(self, postings: Postings) -> None:
        self._keys, self._tf, lengths = postings
        self._tool_count = len(lengths)
        # Only the tools that have a text count towards its average: most have no examples.
        tools_with_text = np.maximum(np.count_nonzero(lengths, axis=0), 1)
        average_length = np.maximum(lengths.sum(axis=0), 1) / tools_with_text
        self._length_norms = (1 - _B + _B * lengths / average_length).astype(np.float32)
        name_keys = self._keys[self._tf[:, Field.NAME] > 0]
        name_idf = self._idf(name_keys >> _TOOL_BITS)
        self._whole_name_idf = np.bincount(name_keys & _TOOL_MASK, name_idf, len(lengths)) + 1e-9

        # One more row, of zeros, answers for every pair that is ABSENT.
        self._scores = np.zeros((len(self._keys) + 1, len(Field)), dtype=np.float32)
        self._is_scored = np.zeros(len(self._scores), dtype=bool)
        self._is_scored[ABSENT] = True
        if len(self._keys) <= _SCORED_AT_ONCE_UP_TO:
            self._score(np.arange(len(self._keys)))

    def search(
        self, terms: Positions, weights: Vectors, depth: int, allowed: Mask | None
    ) -> list[Positions]:
        """The best tools for each row of `weights`, which has a column for each term."""
        starts, sizes = self._posting_lists(terms)
        sizes[sizes > _LONGEST_POSTING_LIST] = 0
        rows = ranges(starts, sizes)
        tools = self._keys[rows] & _TOOL_MASK
        by_field = self._scores_of(rows)
        scores = by_field[:, Field.ALL] + by_field[:, Field.EXAMPLES] / 2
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
        if len(self._keys):
            rows[self._keys.take(rows, mode="clip") != wanted] = ABSENT
        return self._scores_of(rows)

    def postings(self, terms: Positions) -> tuple[Positions, Vectors]:
        """The tool and the scores of each posting of these terms."""
        rows = ranges(*self._posting_lists(terms))
        return self._keys[rows] & _TOOL_MASK, self._scores_of(rows)

    def has_all(self, terms: list[int]) -> bool:
        """Whether each term is in some tool's own text. Examples may be in any language."""
        starts, sizes = self._posting_lists(np.array(terms, np.int64))
        for start, size in zip(starts, sizes, strict=True):
            if not self._tf[start : start + size, : Field.EXAMPLES].any():
                return False
        return True

    def term_sums(self, field: Field, values: Vectors) -> Vectors:
        """For each tool, the sum over a text's terms of `values`, which are by hash bucket.

        The sum is divided by the root of the number of terms, so that long texts gain nothing.
        """
        keys = self._keys[self._tf[:, field] > 0]
        tools = keys & _TOOL_MASK
        buckets = (keys >> _TOOL_BITS) % len(values)
        sums = np.bincount(tools, values[buckets], minlength=self._tool_count)
        counts = np.bincount(tools, minlength=self._tool_count)
        return np.asarray(sums / np.sqrt(np.maximum(counts, 1)), dtype=np.float32)

    def _posting_lists(self, terms: Positions) -> tuple[Positions, Positions]:
        """The first row and the number of rows of each term."""
        starts = self._keys.searchsorted(terms << _TOOL_BITS)
        ends = self._keys.searchsorted((terms + 1) << _TOOL_BITS)
        return starts, ends - starts

    def _scores_of(self, rows: Positions) -> Vectors:
        is_scored = self._is_scored.take(rows)
        if not is_scored.all():
            self._score(rows[~is_scored])
        return self._scores.take(rows, axis=0)

    def _score(self, rows: Positions) -> None:
        keys = self._keys[rows]
        tools = keys & _TOOL_MASK
        idf = self._idf(keys >> _TOOL_BITS)
        tf = self._tf.take(rows, axis=0) / self._length_norms.take(tools, axis=0)
        tf = np.column_stack([tf, tf @ _FIELD_WEIGHTS])
        name_share = idf * (tf[:, Field.NAME] > 0) / self._whole_name_idf[tools]
        self._scores[rows, : Field.NAME_SHARE] = tf / (tf + _K1) * idf[:, None]
        self._scores[rows, Field.NAME_SHARE] = name_share
        # Set last, so that another thread finds the scores whole or works them out too.
        self._is_scored[rows] = True

    def _idf(self, terms: Positions) -> Vectors:
        """As a share of the highest possible, so that scores mean the same at every size."""
        # The postings of a term come together, and one search serves them all.
        is_first = np.diff(terms, prepend=-1) != 0
        _, df = self._posting_lists(terms[is_first])
        idf = np.log((self._tool_count + 1) / (df + 0.5)) / np.log(self._tool_count + 1.5)
        return np.asarray(idf[is_first.cumsum() - 1], dtype=np.float32)


def _count_by_text(owners: Positions, fields: Positions, owner_count: int) -> Positions:
    counts = np.bincount(owners * _TEXT_COUNT + fields, minlength=owner_count * _TEXT_COUNT)
    return counts.reshape(owner_count, _TEXT_COUNT)
