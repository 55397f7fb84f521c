"""A base model with its update, compiled to int8 and loaded into ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from toolsift._cache import cache_folder, mark_used, prune, read_cached, write_cached
from toolsift._errors import EncoderError
from toolsift._locks import no_fork
from toolsift.encoding._base import WEIGHTS_FILE, BaseModel, as_float32, map_weights
from toolsift.encoding._protocol import Span, Vectors, span_masks
from toolsift.encoding._tokenizers import load_tokenizer
from toolsift.encoding._update import load_update

# Where in a cache folder the compiled models are. Each default one takes 12 MB.
GRAPHS = "graphs"
MAX_GRAPH_BYTES = 256 * 2**20
# The cache may be in a folder of the user's own, so only these are pruned. It matches drafts too.
_GRAPH_FILES = "*onnx[0-9]*-*-???????-*"
_WORDS = "embeddings.word_embeddings.weight"


class LoadedModel:
    """Safe across threads.

    Args:
        folder: Has the base model's files, checked already.
    """

    def __init__(self, base: BaseModel, folder: Path, graph: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # At this size a second thread costs more than it saves.
        # `build_graph` has fused what is worth fusing.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # It would keep a plan for each length of text.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"]
        )
        self._pooling = base.pooling
        self._words = map_weights(folder / WEIGHTS_FILE)[_WORDS]
        self._tokenize = load_tokenizer(folder / base.tokenizer)

    def encode(self, text: str) -> Vectors:
        return np.asarray(self.encode_spans(text, ())[0])

    def encode_spans(self, text: str, spans: Sequence[Span]) -> Vectors:
        with no_fork():
            # A lone surrogate, which JSON allows, would stop the tokenizer.
            tokens = self._tokenize(text.encode(errors="replace").decode())
            words = as_float32(self._words[tokens.ids])
            states: Vectors = self._session.run(None, {"words": words[None]})[0][0]
        if spans:
            return span_masks(tokens.offsets, spans, self._pooling) @ states
        if self._pooling == "cls":
            return states[:1]
        return np.asarray(states.sum(axis=0, keepdims=True) / len(states))


def compiled_graph(name: str, base: BaseModel, folder: Path, update: Path | None) -> bytes:
    """The graph of the encoder called `name`, from the cache if it is there."""
    path = cache_folder() / GRAPHS / name
    graph = read_cached(path)
    if graph is not None:
        mark_used(path)
        return graph
    graph = _compile(base, folder / WEIGHTS_FILE, update)
    write_cached(path, graph)
    prune(path.parent, _GRAPH_FILES, MAX_GRAPH_BYTES)
    return graph


def _compile(base: BaseModel, file: Path, update: Path | None) -> bytes:
    from toolsift.encoding._graph import build_graph

    # The word table stays out of the graph, so that it is never read whole.
    weights = {name: as_float32(each) for name, each in map_weights(file).items() if name != _WORDS}
    changes = load_update(update) if update else {}
    for name, change in changes.items():
        if name not in weights or weights[name].shape != change.shape:
            raise EncoderError(
                f"{update} was trained for another model: {name} does not fit. Check the language."
            )
        weights[name] = weights[name] + change
    return build_graph(weights, base.first_position)
