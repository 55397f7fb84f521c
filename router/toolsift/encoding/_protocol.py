"""What toolsift needs from an encoder."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from toolsift._errors import EncoderError, ToolsiftError

Vectors = NDArray[np.float32]
Span = tuple[int, int]


class Encoder(Protocol):
    """Turns text into vectors. It is called from several threads at once.

    An encoder that knows only some languages also has `reads(text) -> bool`. Text that it
    cannot read goes to the multilingual encoder.
    """

    @property
    def name(self) -> str:
        """The key of its cached vectors. It must change whenever they would."""

    def encode(self, texts: Sequence[str], /) -> ArrayLike:
        """Return one row for each text, in order."""


def embed(encoder: Encoder, texts: Sequence[str]) -> Vectors:
    """Return checked vectors of unit length."""
    return _checked(encoder, len(texts), lambda: encoder.encode(texts))


def embed_passages(encoder: Encoder, passages: Sequence[tuple[str, Sequence[Span]]]) -> Vectors:
    """For each passage in turn, return the vector of its text, then one for each of its spans."""
    encode_spans = getattr(encoder, "encode_spans", None)
    if encode_spans is None:
        texts = []
        for text, spans in passages:
            texts.append(text)
            texts += [text[start:end] for start, end in spans]
        return embed(encoder, texts)

    def encode() -> ArrayLike:
        return np.concatenate([encode_spans(text, spans) for text, spans in passages])

    count = sum(1 + len(spans) for _, spans in passages)
    return _checked(encoder, count, encode)


def span_masks(offsets: Sequence[Span], spans: Sequence[Span], pooling: str) -> Vectors:
    """The weights that pool a text's tokens: a row for the whole text, then one for each span.

    Args:
        offsets: Where each token stands in the text.
        pooling: "cls" takes the first token for the whole text, and "mean" averages all of them.
    """
    masks = np.ones((1 + len(spans), len(offsets)), dtype=np.float32)
    if pooling == "cls":
        masks[:, 1:] = 0
    token_ends = np.array([end for _, end in offsets])
    for mask, (start, end) in zip(masks[1:], spans, strict=True):
        inside = (start < token_ends) & (token_ends <= end)
        # A span past the encoder's limit has no tokens, and stands for the whole.
        if inside.any():
            mask[:] = inside
    masks /= masks.sum(axis=1, keepdims=True)
    return masks


def _checked(encoder: Encoder, count: int, encode: Callable[[], ArrayLike]) -> Vectors:
    try:
        vectors = np.asarray(encode(), dtype=np.float32)
    except ToolsiftError:
        raise
    except Exception as error:
        raise EncoderError(f"The encoder {encoder.name} failed: {error}") from error
    if vectors.ndim != 2 or len(vectors) != count or not np.isfinite(vectors).all():
        raise EncoderError(
            f"The encoder {encoder.name} must return one row of finite numbers for each text; "
            f"for {count} texts it returned the shape {vectors.shape}."
        )
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return np.asarray(vectors / np.maximum(lengths, 1e-12)[:, None], dtype=np.float32)
