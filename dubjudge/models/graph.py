"""Writes a network as an ONNX graph, straight from its weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Weights = Mapping[str, NDArray[np.float32]]
# The name of a tensor in the graph.
Value = str

RUNTIME_OPERATORS = frozenset({"BiasGelu", "MatMulIntegerToFloat", "MultiHeadAttention"})
OPSET = 20
INT8_PEAK = 127


class Graph:
    """Each method adds nodes and returns their result. A layer's input has a row per position."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def input(self, name: str, dtype: type, *shape: int | str) -> Value:
        from onnx import helper

        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, *values: Value) -> None:
        from onnx import TensorProto, helper

        self._outputs += [helper.make_tensor_value_info(v, TensorProto.FLOAT, None) for v in values]

    def op(self, kind: str, *inputs: Value | ArrayLike, **attributes: Any) -> Value:
        """An input that is not a name becomes a constant."""
        return self.op_with_outputs(1, kind, *inputs, **attributes)[0]

    def op_with_outputs(
        self, count: int, kind: str, *inputs: Value | ArrayLike, **attributes: Any
    ) -> list[Value]:
        from onnx import helper

        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        results = [f"value{len(self._nodes)}.{index}" for index in range(count)]
        domain = "com.microsoft" if kind in RUNTIME_OPERATORS else None
        self._nodes.append(helper.make_node(kind, names, results, domain=domain, **attributes))
        return results

    def constant(self, value: ArrayLike) -> Value:
        from onnx import numpy_helper

        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def layer_norm(self, x: Value, name: str, epsilon: float = 1e-5) -> Value:
        gain, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.op("LayerNormalization", x, gain, bias, epsilon=epsilon)

    def linear(self, x: Value, name: str) -> Value:
        """In floating point."""
        return self.op(
            "Gemm", x, *(self.weights[f"{name}.{p}"] for p in ("weight", "bias")), transB=1
        )

    def int8_linears(self, x: Value, *names: str) -> list[Value]:
        """Several layers over one input, which is rounded once."""
        results = []
        products = self.int8_products(x, [self.weights[f"{name}.weight"] for name in names])
        for name, product in zip(names, products, strict=True):
            bias = self.weights.get(f"{name}.bias")
            results.append(product if bias is None else self.op("Add", product, bias))
        return results

    def int8_feed_forward(self, x: Value, first: str, second: str) -> Value:
        (wide,) = self.int8_products(x, [self.weights[f"{first}.weight"]])
        return self.int8_linears(self.op("BiasGelu", wide, self.weights[f"{first}.bias"]), second)[
            0
        ]

    def int8_products(self, x: Value, matrices: Sequence[NDArray[np.float32]]) -> list[Value]:
        """Each row has a scale of its own, so its result does not depend on the other rows."""
        highest, lowest = (self.op(kind, x, [1], keepdims=0) for kind in ("ReduceMax", "ReduceMin"))
        peak = self.op("Max", highest, self.op("Neg", lowest), 1e-12)
        step = self.op("Div", peak, float(INT8_PEAK))
        middle = np.uint8(INT8_PEAK + 1)
        middles = self.op("Expand", middle, self.op("Shape", step))
        rounded = self.op("QuantizeLinear", x, step, middles, axis=0)
        steps = self.op("Unsqueeze", step, [1])
        products = []
        for matrix in matrices:
            whole, scales = round_rows(matrix)
            product = self.op(
                "MatMulIntegerToFloat", rounded, whole.T, 1.0, scales, middle, np.int8(0)
            )
            products.append(self.op("Mul", product, steps))
        return products

    def int8_lookup(self, indices: Value, table: NDArray[np.float32]) -> Value:
        from onnx import TensorProto

        whole, scales = round_rows(table)
        rows = self.op("Cast", self.op("Gather", whole, indices), to=TensorProto.FLOAT)
        return self.op("Mul", rows, self.op("Gather", scales[:, None], indices))

    def attention(
        self, query: Value, key: Value, value: Value, heads: int, bias: Value = ""
    ) -> Value:
        """Every position attends to every other. `bias` is added to each head's scores."""
        batched = (self.op("Unsqueeze", each, [0]) for each in (query, key, value))
        mixed = self.op("MultiHeadAttention", *batched, "", "", bias, num_heads=heads)
        return self.op("Squeeze", mixed, [0])

    def attention_bias(self, by_key: Value) -> Value:
        """The same row of biases for every query."""
        square = self.op("Concat", [1, 1], *[self.op("Shape", by_key)] * 2, axis=0)
        return self.op("Expand", by_key, square)

    def first_rows(self, table: NDArray[np.float32], like: Value) -> Value:
        """As many of a table's rows as `like` has."""
        return self.op("Slice", table, [0], self.op("Shape", like, end=1))

    def save(self, path: Path) -> None:
        from onnx import helper

        graph = helper.make_graph(
            self._nodes, path.stem, self._inputs, self._outputs, self._constants
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(model.SerializeToString())


def round_rows(matrix: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """The rows as int8, and the scale of each.

    Without VNNI, x86 adds each pair of neighbours' products with bytes in 16 bits. A scale that
    keeps each pair within one weight's range makes that exact, as it is on other processors.
    """
    pair_sums = np.abs(matrix[:, ::2] + matrix[:, 1::2])
    peaks = np.maximum(np.abs(matrix).max(axis=1), pair_sums.max(axis=1))
    scales = np.maximum(peaks, 1e-12) / INT8_PEAK
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales
