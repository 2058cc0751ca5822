"""Evaluating nodes whose inputs are constants, with which exporters work out shapes and prepare weights."""

from typing import Any

import numpy as np
import onnx
from onnx import helper

from senseline.conv.network.onnx.values import Value, Weights, as_constant

#: These only pick or move the values of their first input, so quantised weights stay quantised.
_MOVES = {
    "Identity",
    "Gather",
    "Slice",
    "Split",
    "Squeeze",
    "Unsqueeze",
    "Flatten",
    "Reshape",
    "Transpose",
    "Expand",
    "Tile",
}
OPERATORS = _MOVES | {
    *(
        "Constant",
        "ConstantOfShape",
        "Cast",
        "Shape",
        "Range",
        "Concat",
        "Pad",
        "QuantizeLinear",
        "Equal",
        "Where",
    ),
    *("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Pow", "Sqrt", "Reciprocal", "Neg", "Abs"),
    *("Floor", "Ceil", "Round", "Clip", "Relu"),
}


def _evaluated(node: Any, inputs: list[Any], opset: int) -> list[np.ndarray]:
    from onnx.reference import ReferenceEvaluator

    # The evaluator takes a lone node at the newest opset, so the node is wrapped in a model.
    given = {name: as_constant(value) for name, value in zip(node.input, inputs, strict=True) if name}
    ends = ([onnx.ValueInfoProto(name=name) for name in names] for names in (given, node.output))
    graph = helper.make_graph([node], "constant", *ends)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    return list(map(np.asarray, ReferenceEvaluator(model).run(None, given)))


def _shortened(scale: np.ndarray) -> np.ndarray:
    """Return a scale for each value as the fewest that broadcast to them."""
    for axis in range(scale.ndim):
        if (scale == (first := scale.take([0], axis))).all():
            scale = first
    return scale.reshape(()) if scale.size == 1 else scale


def folded(node: Any, inputs: list[Any], opset: int) -> list[Value]:
    """Return the results of one of `OPERATORS`, whose inputs are all constants."""
    if not (inputs and isinstance(weights := inputs[0], Weights)):
        return list(_evaluated(node, inputs, opset))
    if node.op_type == "Cast" and helper.get_node_attr_value(node, "to") == onnx.TensorProto.FLOAT:
        return [weights]
    if node.op_type not in _MOVES:
        return list(_evaluated(node, inputs, opset))
    values, scales = (_evaluated(node, [part, *inputs[1:]], opset) for part in np.broadcast_arrays(*weights))
    return [Weights(part, _shortened(scale)) for part, scale in zip(values, scales, strict=True)]
