"""The tools' vectors from one encoder: of their texts, their boundaries and their examples."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolsift._errors import EncoderError
from toolsift.encoding import Encoder, Vectors, VectorStore, embed_stored
from toolsift.ranking._analysis_cache import encoder_key, has_known_languages
from toolsift.ranking._anchors import BACKGROUND_ANCHOR, NO_TOOL_ANCHOR, UNRELATED, WORKSPACE_ROLES
from toolsift.ranking._arrays import ABSENT, Mask, Positions, ranges
from toolsift.ranking._indexed_tool import IndexedTool
from toolsift.ranking._nearest import Nearest
from toolsift.ranking._text_vectors import TextVectors
from toolsift.ranking._tool_table import ToolTable
from toolsift.ranking._tool_text import tool_text

_ANCHORS = (NO_TOOL_ANCHOR, BACKGROUND_ANCHOR)
_FIXED_TEXTS = (*WORKSPACE_ROLES, *_ANCHORS, *UNRELATED)
_KINDS = ("text", "boundary", "example")
_EXAMPLES_COUNTED = 5
# A tool this near to a role's text can fill the role. The runners-up stand in under a filter.
_FILLS_ROLE = 0.58
_TOOLS_FOR_A_ROLE = 4
# Many APIs can list or update something, but only a workspace plainly reads files or runs commands.
_PROVES_WORKSPACE = 0.63
_CENTRE_SAMPLE = 500


@dataclass(frozen=True)
class Similarities:
    """How near each view is to each candidate, as arrays by view and candidate.

    They are cosines, stretched so that 0 is what the encoder gives to unrelated texts.

    Attributes:
        example_count: By candidate alone, on a log scale.
        centrality: By candidate alone, how like the catalog as a whole it is. Such a tool is near
            to many requests that it does not serve.
        no_tool: By view alone, as `background` is: the similarity to that anchor.
    """

    text: Vectors
    boundary: Vectors
    nearest_example: Vectors
    mean_example: Vectors
    example_count: Vectors
    centrality: Vectors
    no_tool: Vectors
    background: Vectors


class VectorIndex:
    """Immutable once built.

    Args:
        previous: The index of the table that `tools` replaces, whose vectors are reused.
    """

    def __init__(
        self,
        encoder: Encoder,
        tools: ToolTable,
        store: VectorStore | None,
        previous: "VectorIndex | None",
    ) -> None:
        self.encoder = encoder
        self._tools = tools
        self._store = store
        self._fixed: Vectors = previous._fixed if previous else self._embed(_FIXED_TEXTS)
        self._kinds: dict[str, TextVectors] = self._load_or_build(previous)
        self._texts = self._kinds["text"]
        self._boundaries = self._kinds["boundary"]
        self._examples = self._kinds["example"]

        anchors_start = len(WORKSPACE_ROLES)
        anchors_end = anchors_start + len(_ANCHORS)
        self._roles = self._fixed[:anchors_start]
        self._anchors = self._fixed[anchors_start:anchors_end]
        self._unrelated = self._fixed[anchors_end:].mean(axis=0)
        sample = np.arange(0, len(tools), 1 + len(tools) // _CENTRE_SAMPLE)
        self._centre = self._texts[sample].mean(axis=0) - self._unrelated
        self._taught = np.flatnonzero(self._examples.sizes)
        self._example_means = self._mean_of_examples()
        earlier_by_text = previous._by_text if previous else None
        self._by_text: Nearest = Nearest(self._texts, earlier_by_text, tools.origins)
        self._by_example = Nearest(self._example_means)

    def search(self, views: Vectors, depth: int, allowed: Mask | None) -> Positions:
        """By view, the tools whose text is nearest, nearest first."""
        if views.shape[1] != self._fixed.shape[1]:
            raise _resized(self.encoder)
        return self._by_text.search(views, depth, allowed)

    def search_examples(self, views: Vectors, depth: int, allowed: Mask | None) -> Positions:
        """By view, the tools whose examples are nearest on average."""
        if allowed is not None:
            allowed = allowed[self._taught]
        return self._taught[self._by_example.search(views, depth, allowed)]

    def tool_vectors(self, positions: Positions) -> Vectors:
        """A unit vector for each tool's text, less what the encoder gives to unrelated texts."""
        return _unit(self._texts[positions] - self._unrelated)

    def workspace_tools(self, allowed: Mask | None) -> list[int]:
        """The best allowed tool for each role of a workspace, such as reading a file."""
        found = []
        for tools in self._tools_by_role:
            usable = [tool for tool in tools if allowed is None or allowed[tool]]
            found += usable[:1]
        return list(dict.fromkeys(found))

    @cached_property
    def _tools_by_role(self) -> list[list[int]]:
        nearest = self.search(self._roles, _TOOLS_FOR_A_ROLE, None)
        by_role = []
        best_fits = []
        for role, tools in zip(_unit(self._roles - self._unrelated), nearest, strict=True):
            fits = self.tool_vectors(tools) @ role
            by_role.append(tools[fits >= _FILLS_ROLE].tolist())
            best_fits.append(fits.max())
        reading, *_, running = best_fits
        if max(reading, running) < _PROVES_WORKSPACE:
            return []
        return by_role

    def vectors_by_text(self) -> dict[str, Vectors]:
        vectors = dict(zip(_FIXED_TEXTS, self._fixed, strict=True))
        for kind, held in self._kinds.items():
            texts = [text for tool in self._tools for text in self._texts_of(tool, kind)]
            vectors.update(zip(texts, held.as_array(), strict=True))
        return vectors

    def similarities(self, views: Vectors, candidates: Positions) -> Similarities:
        zero = (views @ self._unrelated)[:, None]
        stretch = 1 / np.maximum(1 - zero, 1e-3)

        def similarity(vectors: Vectors) -> Vectors:
            return np.asarray((views @ vectors.T - zero) * stretch)

        def nearest_of(texts: TextVectors) -> Vectors:
            nearest = np.zeros((len(views), len(candidates)), dtype=np.float32)
            owners = texts.sizes[candidates].nonzero()[0] if len(texts) else ()
            if len(owners):
                sizes = texts.sizes[candidates[owners]]
                each = similarity(texts[ranges(texts.starts[candidates[owners]], sizes)])
                nearest[:, owners] = np.maximum.reduceat(each, sizes.cumsum() - sizes, axis=1)
            return nearest

        vectors = np.concatenate([self._texts[candidates], self._anchors])
        to_rows = similarity(vectors)
        example_counts = self._examples.sizes[candidates]
        mean_example = np.zeros((len(views), len(candidates)), dtype=np.float32)
        if len(self._examples):
            taught = example_counts.nonzero()[0]
            means = self._example_means[self._taught.searchsorted(candidates[taught])]
            mean_example[:, taught] = similarity(means)
        return Similarities(
            text=to_rows[:, : len(candidates)],
            boundary=nearest_of(self._boundaries),
            nearest_example=nearest_of(self._examples),
            mean_example=mean_example,
            example_count=np.log1p(np.minimum(example_counts, _EXAMPLES_COUNTED), dtype=np.float32),
            centrality=vectors[: len(candidates)] @ self._centre,
            no_tool=to_rows[:, -2],
            background=to_rows[:, -1],
        )

    def _load_or_build(self, previous: "VectorIndex | None") -> dict[str, TextVectors]:
        """The vectors of each kind of text."""
        cached = self._tools.cached
        if cached is None or not has_known_languages(self.encoder):
            return self._build(previous)
        # If a model was changed under its name and its stored vectors deleted, these differ.
        part = f"vectors {encoder_key(self.encoder)} {zlib.crc32(self._fixed.tobytes())}"
        stored = cached.load(part)
        if stored is not None:
            return {kind: TextVectors.from_arrays(stored, kind) for kind in _KINDS}
        kinds = self._build(previous)
        arrays: dict[str, NDArray[Any]] = {}
        for kind, vectors in kinds.items():
            arrays.update(vectors.to_arrays(kind))
        cached.save(part, arrays)
        return kinds

    def _build(self, previous: "VectorIndex | None") -> dict[str, TextVectors]:
        if previous:
            origins = self._tools.origins
            earlier = previous._kinds
        else:
            origins = np.full(len(self._tools), ABSENT)
            earlier = dict.fromkeys(_KINDS, TextVectors.empty(self._fixed.shape[1]))
        changed = [self._tools[position] for position in np.flatnonzero(origins == ABSENT).tolist()]
        kinds = {}
        for kind in _KINDS:
            texts = [self._texts_of(tool, kind) for tool in changed]
            kinds[kind] = earlier[kind].updated(origins, texts, self._embed_like_fixed)
        return kinds

    def _texts_of(self, indexed: IndexedTool, kind: str) -> list[str]:
        if kind == "text":
            return [tool_text(indexed.tool)]
        if kind == "example":
            return [text for text in indexed.examples if reads(self.encoder, text)]
        boundary = indexed.boundary
        if boundary and reads(self.encoder, boundary):
            return [boundary]
        return []

    def _embed(self, texts: Sequence[str]) -> Vectors:
        by_text = embed_stored(self.encoder, texts, self._store)
        try:
            return np.array([by_text[text] for text in texts])
        except ValueError as error:
            raise _resized(self.encoder) from error

    def _embed_like_fixed(self, texts: Sequence[str]) -> Vectors:
        if not texts:
            return self._fixed[:0]
        vectors = self._embed(texts)
        if vectors.shape[1] != self._fixed.shape[1]:
            raise _resized(self.encoder)
        return vectors

    def _mean_of_examples(self) -> Vectors:
        """A unit vector for each tool that has examples."""
        starts = self._examples.starts[self._taught]
        return _unit(np.add.reduceat(self._examples.as_array(), starts))


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[:, None])


def reads(encoder: Encoder, text: str) -> bool:
    """An encoder that has no `reads` method reads everything."""
    check = getattr(encoder, "reads", None)
    return check is None or bool(check(text))


def _resized(encoder: Encoder) -> EncoderError:
    return EncoderError(
        f"The encoder {encoder.name} now gives vectors of another length than it did. "
        "Give a changed model a new name, or delete the vector cache."
    )
