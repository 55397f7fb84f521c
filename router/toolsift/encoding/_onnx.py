"""The default encoders: int8 in ONNX Runtime, with no PyTorch."""

import hashlib
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from toolsift._cache import cache_folder, read_cached, write_cached
from toolsift._errors import EncoderError
from toolsift.encoding._base import (
    ENGLISH,
    MULTILINGUAL,
    MULTILINGUAL_MINILM,
    BaseModel,
    as_float32,
    map_weights,
)
from toolsift.encoding._download import is_at_hand, locate, verified
from toolsift.encoding._language import is_english
from toolsift.encoding._protocol import Span, Vectors, span_masks
from toolsift.encoding._update import base_named_in, load_update

MAX_TOKENS = 256
_GRAPH_VERSION = 1
_WORDS = "embeddings.word_embeddings.weight"
_POOL_FROM = 16  # Fewer texts than this are not worth starting threads for.


class OnnxEncoder:
    """One of toolsift's two tuned encoders. It loads on first use.

    Args:
        folder: Holds each base model in a subfolder of its name, so that nothing is downloaded.
            The default is $TOOLSIFT_MODELS, or else the model hub.
        update: A trained update to the base weights. True is the one that toolsift ships, False the stock model.
        threads: How many texts are indexed at once. One request always takes one thread.
    """

    def __init__(
        self,
        language: Literal["english", "multilingual"] = "english",
        *,
        folder: str | os.PathLike[str] | None = None,
        update: bool | str | os.PathLike[str] = True,
        threads: int | None = None,
    ) -> None:
        bases = {base.language: base for base in (ENGLISH, MULTILINGUAL)}
        if language not in bases:
            raise EncoderError(f"The language is 'english' or 'multilingual', not {language!r}.")
        self.base = bases[language]
        self.update = (
            None if update is False else self.base.update if update is True else Path(update)
        )
        fingerprint = _fingerprint(self.update)
        if self.update and language == "multilingual" and base_named_in(self.update) is None:
            self.base = MULTILINGUAL_MINILM
        self.name = f"onnx{_GRAPH_VERSION}-{language}-{self.base.revision[:7]}-{fingerprint}"
        folder = folder or os.environ.get("TOOLSIFT_MODELS")
        self._folder = Path(folder) if folder else None
        self._threads = threads or min(8, os.cpu_count() or 1)
        self._lock = threading.Lock()
        self._loaded: _Model | None = None

    def reads(self, text: str) -> bool:
        return self.base.language == "multilingual" or is_english(text)

    def is_at_hand(self) -> bool:
        """Whether it can answer with no download."""
        return self._loaded is not None or is_at_hand(self.base, self._folder)

    def encode(self, texts: Sequence[str], /) -> Vectors:
        model = self._model()
        if len(texts) < _POOL_FROM or self._threads == 1:
            return np.array([model.run(text) for text in texts])
        with ThreadPoolExecutor(self._threads) as pool:
            return np.array(list(pool.map(model.run, texts)))

    def encode_spans(self, text: str, spans: Sequence[Span], /) -> Vectors:
        """Return the vector of the whole text, then that of each span, from one pass."""
        return self._model().pool(text, spans)

    def _model(self) -> "_Model":
        with self._lock:
            self._loaded = self._loaded or _Model(self.base, self._folder, self.update, self.name)
            return self._loaded


class _Model:
    def __init__(
        self, base: BaseModel, folder: Path | None, update: Path | None, name: str
    ) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        vocabulary, weights = (
            verified(base, "tokenizer.json", folder),
            locate(base, "model.safetensors", folder),
        )
        # The graph vouches for the weights file as it was when verified; a file changed since is verified again.
        stamp = weights.stat()
        stored = cache_folder() / "graphs" / f"{name}-{stamp.st_size}-{stamp.st_mtime_ns}"
        if (graph := read_cached(stored)) is None:
            weights = verified(base, "model.safetensors", folder)
            graph = _compile(base, weights, update)
            write_cached(stored, graph)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # At this size a second thread costs more than it saves.
        options.graph_optimization_level = (
            onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        )  # See build_graph.
        options.enable_mem_pattern = False  # It would keep a plan for each length of text.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"]
        )
        self._pooling = base.pooling
        self._words = map_weights(weights)[_WORDS]
        self._tokenizer = Tokenizer.from_file(str(vocabulary))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)

    def run(self, text: str) -> Vectors:
        return np.asarray(self.pool(text, ())[0])

    def pool(self, text: str, spans: Sequence[Span]) -> Vectors:
        # A lone surrogate, which JSON allows, would stop the tokenizer.
        encoded = self._tokenizer.encode(text.encode(errors="replace").decode())
        words = as_float32(self._words[encoded.ids])
        tokens: Vectors = self._session.run(None, {"words": words[None]})[0][0]
        if spans:
            return span_masks(encoded.offsets, spans, self._pooling) @ tokens
        if self._pooling == "cls":
            return tokens[:1]
        return np.asarray(tokens.sum(axis=0, keepdims=True) / len(tokens))


def _compile(base: BaseModel, file: Path, update: Path | None) -> bytes:
    from toolsift.encoding._graph import build_graph

    # The word table stays out of the graph, so that it is never read whole.
    weights = {name: as_float32(each) for name, each in map_weights(file).items() if name != _WORDS}
    for name, change in (load_update(update) if update else {}).items():
        if name not in weights or weights[name].shape != change.shape:
            raise EncoderError(
                f"{update} was trained for another model: {name} does not fit. Check the language."
            )
        weights[name] = weights[name] + change
    return build_graph(weights, base.first_position)


def _fingerprint(update: Path | None) -> str:
    try:
        return hashlib.sha256(update.read_bytes()).hexdigest()[:12] if update else "stock"
    except OSError as error:
        raise EncoderError(f"Cannot read the encoder update {update}: {error.strerror}.") from error


def default_encoder(language: Literal["english", "multilingual"]) -> OnnxEncoder:
    """The instance that every Router in the process shares."""
    return _shared(language, os.environ.get("TOOLSIFT_MODELS"))


@cache
def _shared(language: Literal["english", "multilingual"], folder: str | None) -> OnnxEncoder:
    return OnnxEncoder(language, folder=folder)
