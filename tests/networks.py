"""Small ONNX models, made for the tests."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from senseline import conv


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
        def add(*inputs, results=1, **attributes):
            name = f"{operator}_{len(self.nodes)}"
            names = [name, *(f"{name}_{index}" for index in range(1, results))]
            self.nodes.append(
                helper.make_node(operator, list(map(self._name, inputs)), names, name, **attributes)
            )
            return names if results > 1 else name

        return add

    def qdq(self, x, scale, zero_point):
        settings = np.float32(scale), zero_point
        return self.DequantizeLinear(self.QuantizeLinear(x, *settings), *settings)

    def save(self, path, opset=22, outputs=None):
        results = [onnx.ValueInfoProto(name=name) for name in outputs or [self.nodes[-1].name]]
        graph = helper.make_graph(self.nodes, "test", [self.input], results, self.constants)
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
        return path


def run_onnxruntime(path, x, output=0):
    """Unoptimised, so that QDQ operators are computed in floats, as the specification defines them."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
        3,
    )
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return session.run(None, {session.get_inputs()[0].name: x})[output]


def values(shape, dtype, seed=0, limit=None):
    """Random integers over the whole range of `dtype`, or up to `limit`."""
    info = np.iinfo(dtype)
    low, high = (info.min, info.max) if limit is None else (max(-limit, info.min), limit)
    return np.random.default_rng(seed).integers(low, high, shape, dtype, endpoint=True)


def checked(path, x):
    """A model's first output, once both back ends agree on all of them."""
    model = conv.load(path)
    results, expected = model.run(x), model.run(x, backend="reference")
    for name in model.outputs:
        np.testing.assert_array_equal(results[name], expected[name], strict=True)
    np.testing.assert_array_equal(model(x), next(iter(results.values())), strict=True)
    return model(x)


def weights(graph, shape, axis=0, dtype=np.int8, zero_point=0):
    """Per-channel scales that are powers of two, so that floats compute them exactly."""
    scales = (2.0 ** -(7 + np.arange(shape[axis]) % 3)).astype(np.float32)
    zero_points = (zero_point + np.arange(shape[axis]) * bool(zero_point)).astype(dtype)
    return graph.DequantizeLinear(values(shape, dtype, len(graph.nodes)), scales, zero_points, axis=axis)
