"""The vectors of one kind of text, such as examples, of which each tool has any number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from toolsift.encoding import Vectors
from toolsift.ranking._analysis_cache import Arrays
from toolsift.ranking._arrays import ABSENT, Positions, carried_over, digests_of, places_in, ranges

# Copying fewer vectors than this takes a few milliseconds.
_SHARED_FROM = 4_000
# The share of `base` that updates may add or leave unused, before it is made anew.
_MOST_WASTE = 0.05


@dataclass
class TextVectors:
    """Immutable. Its rows are the first tool's texts, then the second's, and so on.

    Copying a large catalog's vectors would be most of an update's time. So an update shares
    `base` with the version before it, and puts the vectors of new texts in `added`.

    Attributes:
        sizes: Each tool's number of rows.
        places: Where each row's vector is, counting through `base` and then `added`.
        digests: Of the text of the vector at each place.
        starts: Each tool's first row.
    """

    sizes: Positions
    places: Positions
    digests: Positions
    base: Vectors
    added: Vectors
    starts: Positions = field(init=False)

    def __post_init__(self) -> None:
        self.starts = self.sizes.cumsum() - self.sizes

    @classmethod
    def of(cls, sizes: Positions, digests: Positions, vectors: Vectors) -> "TextVectors":
        """From a digest and a vector for each row."""
        return cls(sizes, np.arange(len(vectors)), digests, vectors, vectors[:0].copy())

    @classmethod
    def empty(cls, dimensions: int) -> "TextVectors":
        nothing = np.empty(0, dtype=np.int64)
        return cls.of(nothing, nothing, np.empty((0, dimensions), dtype=np.float32))

    @classmethod
    def from_arrays(cls, arrays: Arrays, name: str) -> "TextVectors":
        return cls.of(arrays[f"{name}.sizes"], arrays[f"{name}.digests"], arrays[f"{name}.vectors"])

    def to_arrays(self, name: str) -> Arrays:
        return {
            f"{name}.sizes": self.sizes,
            f"{name}.digests": self.digests[self.places],
            f"{name}.vectors": self.as_array(),
        }

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Positions) -> Vectors:
        places = self.places[rows]
        if not len(self.added):
            return self.base.take(places, axis=0)
        vectors = self.base.take(places, axis=0, mode="clip")
        is_added = places >= len(self.base)
        vectors[is_added] = self.added[places[is_added] - len(self.base)]
        return vectors

    def as_array(self) -> Vectors:
        rows = np.arange(len(self))
        if len(self) == len(self.base) and np.array_equal(self.places, rows):
            return self.base
        return self[rows]

    def updated(
        self,
        origins: Positions,
        changed_texts: Sequence[Sequence[str]],
        embed: Callable[[Sequence[str]], Vectors],
    ) -> "TextVectors":
        """The vectors of the next catalog. A text that is here already is not embedded again.

        Args:
            origins: For each of its tools, the position that it has here, or ABSENT.
            changed_texts: The texts of each tool that is ABSENT.
        """
        changed_sizes = np.array([len(texts) for texts in changed_texts], dtype=np.int64)
        sizes = carried_over(self.sizes, origins, changed_sizes)
        texts = [text for each in changed_texts for text in each]
        digests = digests_of(texts)
        text_places = places_in(self.digests, digests)
        unknown = np.flatnonzero(text_places == ABSENT)
        text_places[unknown] = len(self.digests) + np.arange(len(unknown))
        new_vectors = embed([texts[index] for index in unknown.tolist()])
        if not len(self.base):
            return TextVectors.of(sizes, digests, new_vectors)

        is_kept = origins != ABSENT
        is_kept_row = is_kept.repeat(sizes)
        earlier_rows = ranges(self.starts[origins[is_kept]], sizes[is_kept])
        places = np.empty(len(is_kept_row), dtype=np.int64)
        places[is_kept_row] = self.places[earlier_rows]
        places[~is_kept_row] = text_places
        all_digests = np.concatenate([self.digests, digests[unknown]])
        added = np.concatenate([self.added, new_vectors])
        return TextVectors(sizes, places, all_digests, self.base, added)._without_waste()

    def _without_waste(self) -> "TextVectors":
        waste = max(len(self.added), len(self.digests) - len(self))
        if len(self) >= _SHARED_FROM and waste <= _MOST_WASTE * len(self.base):
            return self
        return TextVectors.of(self.sizes, self.digests[self.places], self.as_array())
