"""Small ONNX models, made for the tests."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


class Graph:
    """``graph.Conv(x, weights, pads=...)`` adds a node and gives its result. Arrays become initialisers."""

    def __init__(self, shape, dtype=np.float32, batch="N"):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.nodes, self.constants, self.input = (
            [],
            [],
            helper.make_tensor_value_info("x", kind, [batch, *shape]),
        )

    def _name(self, value):
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, operator):
        def add(*inputs, **attributes):
            name = f"{operator}_{len(self.nodes)}"
            self.nodes.append(
                helper.make_node(operator, list(map(self._name, inputs)), [name], name, **attributes)
            )
            return name

        return add

    def qdq(self, x, scale, zero_point):
        settings = np.float32(scale), zero_point
        return self.DequantizeLinear(self.QuantizeLinear(x, *settings), *settings)

    def save(self, path, opset=22):
        graph = helper.make_graph(
            self.nodes, "test", [self.input], [onnx.ValueInfoProto(name=self.nodes[-1].name)], self.constants
        )
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
        return path


def run_onnxruntime(path, x):
    """Unoptimised, so that QDQ operators are computed in floats, as the specification defines them."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
        3,
    )
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]).run(None, {"x": x})[0]


def values(shape, dtype, seed=0, limit=None):
    """Random integers over the whole range of `dtype`, or up to `limit`."""
    info = np.iinfo(dtype)
    low, high = (info.min, info.max) if limit is None else (max(-limit, info.min), limit)
    return np.random.default_rng(seed).integers(low, high, shape, dtype, endpoint=True)
