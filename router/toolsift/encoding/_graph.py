"""Build an int8 ONNX graph from a BERT model's weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from toolsift.encoding._protocol import Vectors

_HEADS = 12
# Without VNNI, x86 adds pairs of int8 products in 16 bits, which full-range weights overflow.
_WEIGHT_RANGE = 63
# The domain of ONNX Runtime's own fused operators.
_FUSED = "com.microsoft"


def build_graph(weights: Mapping[str, Vectors], first_position: int) -> bytes:
    """Return a graph from one text's word embeddings, [1, tokens, width], to its token vectors.

    One text runs at a time. So there is no padding, and quantization cannot make a vector depend
    on its batch.
    """
    builder = _Builder(weights)
    state = builder.embeddings("words", first_position)
    depth = sum(name.endswith("attention.self.query.weight") for name in weights)
    for number in range(depth):
        state = builder.attention(state, f"encoder.layer.{number}.attention")
        state = builder.feed_forward(state, f"encoder.layer.{number}")

    width = weights["embeddings.position_embeddings.weight"].shape[1]
    words = helper.make_tensor_value_info("words", TensorProto.FLOAT, [1, "tokens", width])
    output = helper.make_tensor_value_info(state, TensorProto.FLOAT, None)
    graph = helper.make_graph(builder.nodes, "encoder", [words], [output], builder.constants)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    model = helper.make_model(graph, opset_imports=versions, ir_version=8)
    return bytes(model.SerializeToString())


class _Builder:
    """Each method adds nodes. Values go in and come out by their names in the graph."""

    def __init__(self, weights: Mapping[str, Vectors]) -> None:
        self._weights = weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def embeddings(self, words: str, first_position: int) -> str:
        positions = self._weights["embeddings.position_embeddings.weight"][first_position:]
        token_type = self._weights["embeddings.token_type_embeddings.weight"][0]
        token_count = self._node("Shape", words, start=1, end=2)
        used = self._node("Slice", (positions + token_type)[None], [0], token_count, [1])
        return self._add_and_normalize(words, used, "embeddings")

    def attention(self, state: str, name: str) -> str:
        parts = [f"{name}.self.{part}" for part in ("query", "key", "value")]
        projected = self._linear(state, *parts)
        query, key, value = self._add_node("Split", [projected], 3, axis=2)
        attended = self._node(
            "MultiHeadAttention", query, key, value, domain=_FUSED, num_heads=_HEADS
        )
        output = self._linear(attended, f"{name}.output.dense")
        return self._add_and_normalize(output, state, f"{name}.output")

    def feed_forward(self, state: str, layer: str) -> str:
        inner = self._linear(state, f"{layer}.intermediate.dense")
        inner = self._node("Gelu", inner, domain=_FUSED)
        output = self._linear(inner, f"{layer}.output.dense")
        return self._add_and_normalize(output, state, f"{layer}.output")

    def _linear(self, value: str, *names: str) -> str:
        """Several dense layers side by side, with a scale for each output."""
        matrix = np.concatenate([self._weights[f"{name}.weight"] for name in names]).T
        bias = np.concatenate([self._weights[f"{name}.bias"] for name in names])
        scale = np.abs(matrix).max(axis=0) / _WEIGHT_RANGE
        quantized = np.rint(matrix / scale).astype(np.int8)
        no_zero_point = ""
        return self._node(
            "DynamicQuantizeMatMul", value, quantized, scale, no_zero_point, bias, domain=_FUSED
        )

    def _add_and_normalize(self, value: str, skip: str, name: str) -> str:
        gain = self._weights[f"{name}.LayerNorm.weight"]
        bias = self._weights[f"{name}.LayerNorm.bias"]
        # SkipLayerNormalization, the fused form of these two, is five times slower.
        total = self._node("Add", value, skip)
        return self._node("LayerNormalization", total, gain, bias, epsilon=1e-12)

    def _node(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        return self._add_node(operator, list(inputs), 1, domain=domain, **attributes)[0]

    def _add_node(
        self, operator: str, inputs: list[Any], output_count: int, domain: str = "", **options: Any
    ) -> list[str]:
        names = [self._name_of(value) for value in inputs]
        outputs = [f"n{len(self.nodes)}_{index}" for index in range(output_count)]
        self.nodes.append(helper.make_node(operator, names, outputs, domain=domain, **options))
        return outputs

    def _name_of(self, value: Any) -> str:
        """Anything that is not a name yet becomes a constant."""
        if isinstance(value, str):
            return value
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
