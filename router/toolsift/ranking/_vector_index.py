"""The tools' vectors from one encoder: of their texts, their boundaries and their examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolsift._errors import EncoderError
from toolsift.encoding import Encoder, Vectors, VectorStore, embed_stored
from toolsift.ranking._anchors import BACKGROUND_ANCHOR, NO_TOOL_ANCHOR, UNRELATED, WORKSPACE_ROLES
from toolsift.ranking._arrays import Mask, Positions, ranges
from toolsift.ranking._indexed_tool import IndexedTool
from toolsift.ranking._nearest import Nearest

_ANCHORS = (NO_TOOL_ANCHOR, BACKGROUND_ANCHOR)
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

    Its rows are each tool's text, then the boundaries, then the examples, then the anchors.

    Args:
        previous: The index that it replaces, whose vectors are reused.
    """

    def __init__(
        self,
        encoder: Encoder,
        tools: Sequence[IndexedTool],
        store: VectorStore | None,
        previous: "VectorIndex | None",
    ) -> None:
        self.encoder = encoder
        self._texts = [tool.text for tool in tools]
        self._boundaries = self._add_texts([tool.boundary and (tool.boundary,) for tool in tools])
        self._examples = self._add_texts([tool.examples for tool in tools])
        self._texts += [*WORKSPACE_ROLES, *_ANCHORS, *UNRELATED]
        self._vectors = self._embed(store, previous)

        anchors_end = len(self._texts) - len(UNRELATED)
        self._unrelated = self._vectors[anchors_end:].mean(axis=0)
        self._anchor_rows = np.arange(anchors_end - len(_ANCHORS), anchors_end)
        self._role_rows = np.arange(-len(WORKSPACE_ROLES), 0) + self._anchor_rows[0]
        sample = np.arange(0, len(tools), 1 + len(tools) // _CENTRE_SAMPLE)
        self._centre = self._vectors[sample].mean(axis=0) - self._unrelated
        self._taught = np.flatnonzero(self._examples.sizes)
        self._example_means = self._mean_of_examples()
        self._by_text = Nearest(self._vectors[: len(tools)])
        self._by_example = Nearest(self._example_means)

    def search(self, views: Vectors, depth: int, allowed: Mask | None) -> Positions:
        """By view, the tools whose text is nearest, nearest first."""
        if views.shape[1] != self._vectors.shape[1]:
            raise _resized(self.encoder)
        return self._by_text.search(views, depth, allowed)

    def search_examples(self, views: Vectors, depth: int, allowed: Mask | None) -> Positions:
        """By view, the tools whose examples are nearest on average."""
        if allowed is not None:
            allowed = allowed[self._taught]
        return self._taught[self._by_example.search(views, depth, allowed)]

    def tool_vectors(self, positions: Positions) -> Vectors:
        """A unit vector for each tool's text, less what the encoder gives to unrelated texts."""
        own = self._vectors.take(positions, axis=0) - self._unrelated
        return np.asarray(own / np.sqrt(np.vecdot(own, own) + 1e-12)[:, None])

    def workspace_tools(self, allowed: Mask | None) -> list[int]:
        """The best allowed tool for each role of a workspace, such as reading a file."""
        found = []
        for tools in self._tools_by_role:
            usable = [tool for tool in tools if allowed is None or allowed[tool]]
            found += usable[:1]
        return list(dict.fromkeys(found))

    @cached_property
    def _tools_by_role(self) -> list[list[int]]:
        nearest = self.search(self._vectors[self._role_rows], _TOOLS_FOR_A_ROLE, None)
        by_role = []
        best_fits = []
        for role, tools in zip(self.tool_vectors(self._role_rows), nearest, strict=True):
            fits = self.tool_vectors(tools) @ role
            by_role.append(tools[fits >= _FILLS_ROLE].tolist())
            best_fits.append(fits.max())
        reading, *_, running = best_fits
        if max(reading, running) < _PROVES_WORKSPACE:
            return []
        return by_role

    def vectors_by_text(self) -> dict[str, Vectors]:
        return dict(zip(self._texts, self._vectors, strict=True))

    def similarities(self, views: Vectors, candidates: Positions) -> Similarities:
        zero = (views @ self._unrelated)[:, None]
        stretch = 1 / np.maximum(1 - zero, 1e-3)

        def similarity(vectors: Vectors) -> Vectors:
            return np.asarray((views @ vectors.T - zero) * stretch)

        def nearest_of(extras: _Extras) -> Vectors:
            nearest = np.zeros((len(views), len(candidates)), dtype=np.float32)
            owners = extras.sizes[candidates].nonzero()[0] if extras.total else ()
            if len(owners):
                sizes = extras.sizes[candidates[owners]]
                rows = ranges(extras.starts[candidates[owners]], sizes)
                each = similarity(self._vectors[rows])
                nearest[:, owners] = np.maximum.reduceat(each, sizes.cumsum() - sizes, axis=1)
            return nearest

        rows = np.concatenate([candidates, self._anchor_rows])
        vectors = self._vectors.take(rows, axis=0)
        to_rows = similarity(vectors)
        example_counts = self._examples.sizes[candidates]
        mean_example = np.zeros((len(views), len(candidates)), dtype=np.float32)
        if self._examples.total:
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

    def _add_texts(self, texts_by_tool: Sequence[Sequence[str]]) -> "_Extras":
        """Give rows to those of each tool's further texts that the encoder can read."""
        first_row = len(self._texts)
        sizes = np.zeros(len(texts_by_tool), dtype=np.int64)
        for position, texts in enumerate(texts_by_tool):
            if texts:
                readable = [text for text in texts if reads(self.encoder, text)]
                sizes[position] = len(readable)
                self._texts += readable
        return _Extras(first_row + sizes.cumsum() - sizes, sizes, len(self._texts) - first_row)

    def _embed(self, store: VectorStore | None, previous: "VectorIndex | None") -> Vectors:
        known: dict[str, Vectors] = {}
        if previous:
            known = previous.vectors_by_text()
        missing = [text for text in self._texts if text not in known]
        known.update(embed_stored(self.encoder, missing, store))
        try:
            return np.array([known[text] for text in self._texts])
        except ValueError as error:
            raise _resized(self.encoder) from error

    def _mean_of_examples(self) -> Vectors:
        """A unit vector for each tool that has examples."""
        means = np.zeros((len(self._taught), self._vectors.shape[1]), dtype=np.float32)
        for row, position in enumerate(self._taught):
            start = self._examples.starts[position]
            total = self._vectors[start : start + self._examples.sizes[position]].sum(axis=0)
            means[row] = total / max(float(np.linalg.norm(total)), 1e-9)
        return means


@dataclass(frozen=True)
class _Extras:
    """Where each tool's further texts of one kind are: its first row, and how many."""

    starts: Positions
    sizes: Positions
    total: int


def reads(encoder: Encoder, text: str) -> bool:
    """An encoder that has no `reads` method reads everything."""
    check = getattr(encoder, "reads", None)
    return check is None or bool(check(text))


def _resized(encoder: Encoder) -> EncoderError:
    return EncoderError(
        f"The encoder {encoder.name} now gives vectors of another length than it did. "
        "Give a changed model a new name, or delete the vector cache."
    )
