"""Build an int8 ONNX graph from a BERT model's weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from toolsift.encoding._protocol import Vectors

_HEADS = 12
# x86 processors without VNNI add pairs of int8 products in 16 bits, which overflows on full-range weights.
_WEIGHT_RANGE = 63


def build_graph(weights: Mapping[str, Vectors], first_position: int) -> bytes:
    """Return a graph from one text's word embeddings, [1, tokens, width], to its token vectors.

    One text runs at a time, so there is no padding, and quantization cannot make a vector depend on its batch.
    """
    nodes: list[Any] = []
    constants: list[Any] = []

    def node(
        operator: str, *inputs: Any, domain: str = "", outputs: int = 1, **attributes: Any
    ) -> Any:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(constants)}"))
            names.append(value if isinstance(value, str) else constants[-1].name)
        results = [f"n{len(nodes)}_{index}" for index in range(outputs)]
        nodes.append(helper.make_node(operator, names, results, domain=domain, **attributes))
        return results if outputs > 1 else results[0]

    def fused(operator: str, *inputs: Any, **attributes: Any) -> Any:
        return node(operator, *inputs, domain="com.microsoft", **attributes)

    def linear(value: str, *names: str) -> Any:
        matrix = np.concatenate([weights[f"{name}.weight"] for name in names]).T
        bias = np.concatenate([weights[f"{name}.bias"] for name in names])
        scale = np.abs(matrix).max(axis=0) / _WEIGHT_RANGE
        return fused(
            "DynamicQuantizeMatMul", value, np.rint(matrix / scale).astype(np.int8), scale, "", bias
        )

    def norm(value: str, skip: str, name: str) -> Any:
        gain, bias = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        # SkipLayerNormalization, the fused form of these two, is five times slower.
        return node("LayerNormalization", node("Add", value, skip), gain, bias, epsilon=1e-12)

    places = (
        weights["embeddings.position_embeddings.weight"][first_position:]
        + weights["embeddings.token_type_embeddings.weight"][0]
    )
    state = norm(
        "words",
        node("Slice", places[None], [0], node("Shape", "words", start=1, end=2), [1]),
        "embeddings",
    )
    depth = sum(name.endswith("attention.self.query.weight") for name in weights)
    for number in range(depth):
        layer = f"encoder.layer.{number}"
        projected = linear(
            state, *(f"{layer}.attention.self.{part}" for part in ("query", "key", "value"))
        )
        query, key, value = node("Split", projected, axis=2, outputs=3)
        attended = fused("MultiHeadAttention", query, key, value, num_heads=_HEADS)
        state = norm(
            linear(attended, f"{layer}.attention.output.dense"), state, f"{layer}.attention.output"
        )
        inner = fused("Gelu", linear(state, f"{layer}.intermediate.dense"))
        state = norm(linear(inner, f"{layer}.output.dense"), state, f"{layer}.output")

    graph = helper.make_graph(
        nodes,
        "encoder",
        [helper.make_tensor_value_info("words", TensorProto.FLOAT, [1, "tokens", places.shape[1]])],
        [helper.make_tensor_value_info(state, TensorProto.FLOAT, None)],
        constants,
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString())
