"""Some of a catalog's tools as one encoder sees them."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from toolsift._errors import EncoderError
from toolsift.encoding import Encoder, Vectors, VectorStore, embed_stored
from toolsift.ranking._indexed_tool import Entry
from toolsift.ranking._lexical import Mask, Positions, ranges
from toolsift.ranking._nearest import Nearest

# Encoders differ in the cosine that they give unrelated texts. A request's mean cosine to these is its zero.
_UNRELATED = (
    "tune piano: Schedule a piano tuning.",
    "get tide table: Tide heights for a harbour.",
    "delete glossary term: Remove a word from the glossary.",
    "list beehives: Show the hives in an apiary.",
    "convert knitting pattern: Resize a pattern for another yarn.",
    "update telescope firmware: Install a new version on the mount.",
    "search fossils: Find specimens by era.",
    "create crossword: Build a puzzle from clues.",
)


class Signal(IntEnum):
    """What a space says of a view and a candidate."""

    TEXT = 0
    BOUNDARY = 1
    NEAREST_EXAMPLE = 2
    MEAN_EXAMPLE = 3
    EXAMPLE_COUNT = 4


class Space:
    """Immutable once built.

    Args:
        positions: The catalog positions of its tools, ascending.
        previous: The space that it replaces, whose vectors are reused.
    """

    def __init__(
        self,
        encoder: Encoder,
        entries: Sequence[Entry],
        positions: Positions,
        store: VectorStore | None,
        previous: "Space | None",
    ) -> None:
        self.encoder, self.positions = encoder, positions
        own = [entries[position] for position in positions.tolist()]
        size = len(own)
        # Each tool has two runs of extra texts: its boundary and its examples.
        runs = [
            [text for text in texts if reads(encoder, text)] if texts else ()
            for entry in own
            for texts in (entry.boundary and [entry.boundary], entry.examples)
        ]
        self._texts = [entry.text for entry in own]
        self._texts += [*(text for run in runs for text in run), *_UNRELATED]
        known = dict(zip(previous._texts, previous._vectors, strict=True)) if previous else {}
        known |= embed_stored(encoder, [text for text in self._texts if text not in known], store)
        try:
            self._vectors: Vectors = np.array([known[text] for text in self._texts])
        except ValueError as error:
            raise _resized(encoder) from error

        self._sizes = np.array([len(run) for run in runs]).reshape(size, 2)
        self._starts = (size + self._sizes.cumsum()).reshape(size, 2) - self._sizes
        self._unrelated = self._vectors[-len(_UNRELATED) :].mean(axis=0)
        tools = self._vectors[:size]
        self._taught = np.flatnonzero(self._sizes[:, 1])
        self._means = np.zeros((len(self._taught) + 1, tools.shape[1]), dtype=np.float32)
        for mean, tool in zip(self._means, self._taught, strict=False):
            mean += self._vectors[self._starts[tool, 1] :][: self._sizes[tool, 1]].sum(axis=0)
            mean /= max(float(np.linalg.norm(mean)), 1e-9)
        self._mean_of = np.full(size, -1)
        self._mean_of[self._taught] = np.arange(len(self._taught))
        self._by_text, self._by_example = Nearest(tools), Nearest(self._means[:-1])

    def search(self, views: Vectors, depth: int, allowed: Mask | None) -> Positions:
        """The catalog positions of the tools nearest to each view, by their text and by their examples."""
        if views.shape[1] != self._vectors.shape[1]:
            raise _resized(self.encoder)
        own = None if allowed is None else allowed[self.positions]
        found = self._by_text.search(views, depth, own)
        if len(self._taught):
            taught = self._by_example.search(
                views, depth // 2, None if own is None else own[self._taught]
            )
            found = np.concatenate([found, self._taught[taught]])
        return self.positions[found]

    def tool_vectors(self, positions: Positions) -> Vectors:
        """A unit vector for each tool's text, less what the encoder gives to unrelated texts."""
        own = self._vectors.take(self.positions.searchsorted(positions), axis=0) - self._unrelated
        return np.asarray(own / np.sqrt(np.vecdot(own, own) + 1e-12)[:, None])

    def holds(self, positions: Positions) -> Mask:
        return np.asarray(
            self.positions.take(self.positions.searchsorted(positions), mode="clip") == positions
        )

    def signals(self, views: Vectors, positions: Positions) -> Vectors:
        """An array of Signal by view by tool, for tools that this space holds."""
        tools = self.positions.searchsorted(positions)
        zero = (views @ self._unrelated)[:, None]
        stretch = 1 / np.maximum(1 - zero, 1e-3)

        def closeness(vectors: Vectors) -> Vectors:
            return np.asarray((views @ vectors.T - zero) * stretch)

        signals = np.zeros((len(Signal), len(views), len(tools)), dtype=np.float32)
        signals[Signal.TEXT] = closeness(self._vectors.take(tools, axis=0))
        sizes = self._sizes[tools]
        holder, run = sizes.nonzero()
        if len(holder):
            counts = sizes[holder, run]
            extras = closeness(self._vectors[ranges(self._starts[tools[holder], run], counts)])
            signals[Signal.BOUNDARY + run, :, holder] = np.maximum.reduceat(
                extras, counts.cumsum() - counts, axis=1
            ).T
        if len(self._taught):
            signals[Signal.MEAN_EXAMPLE] = closeness(self._means[self._mean_of[tools]]) * (
                sizes[:, 1] > 0
            )
            signals[Signal.EXAMPLE_COUNT] = np.log1p(np.minimum(sizes[:, 1], 5), dtype=np.float32)
        return signals


def reads(encoder: Encoder, text: str) -> bool:
    check = getattr(encoder, "reads", None)
    return check is None or bool(check(text))


def _resized(encoder: Encoder) -> EncoderError:
    return EncoderError(
        f"The encoder {encoder.name} now gives vectors of another length than it did. "
        "Give a changed model a new name, or delete the vector cache."
    )
