"""Reading a file, and walking the nodes that its first output needs."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from senseline import arguments
from senseline.conv.geometry import MAX_VALUES
from senseline.conv.layers import Layer, Scaling, Tensor
from senseline.conv.onnx import attributes, fused, operators
from senseline.conv.onnx.values import BYTES, FLOAT, QUANTISE, Builder, Unsupported, Value, Weights
from senseline.files import PathLike

_OPERATORS = {"": operators.STANDARD | fused.STANDARD, "com.microsoft": fused.MICROSOFT}
_MOST_OPEN = 2**16  # This limits the size that `shape` may give an axis.
_REMEDIES = {
    **dict.fromkeys(
        ["DynamicQuantizeLinear", "ConvInteger", "MatMulInteger", "DynamicQuantizeMatMul"], QUANTISE
    ),
    "Pad": "move its padding into the pads of the convolution after it, before quantising",
    "BatchNormalization": "fold it into the convolution before it, as onnxruntime's quant_pre_process does",
}
#: The operators that are evaluated at load if their inputs are constants. Exporters use them to work out
#: shapes and to prepare weights.
_FOLDED = {
    *("Constant", "Identity", "Cast", "Shape", "Gather", "Slice", "Concat", "Squeeze", "Unsqueeze"),
    *("Reshape", "Transpose", "Add", "Sub", "Mul", "Div", "QuantizeLinear"),
}


def _read(path: PathLike) -> Any:
    try:
        model = onnx.load(os.fspath(path), format="protobuf")
    except OSError:
        raise
    except Exception as error:  # The errors of protobuf and of onnx share no base.
        raise ValueError(f"cannot read {path} as an ONNX model: {error}") from error
    if not model.graph.output:
        raise ValueError(f"cannot read {path} as an ONNX model: it has no graph")
    return model


def _input(graph: Any, constants: dict[str, Value], shape: Sequence[int] | None) -> tuple[str, Tensor, int]:
    """Return the input's name, its tensor, and the batch size that the graph's constants assume."""
    inputs = [value for value in graph.input if value.name not in constants]
    if len(inputs) != 1:
        raise ValueError(f"the model has {len(inputs)} inputs, and only one is supported")
    kind = inputs[0].type.tensor_type
    dtype, (batch, *stated) = (
        helper.tensor_dtype_to_np_dtype(kind.elem_type),
        [d.dim_value for d in kind.shape.dim] or [0],
    )
    if shape is not None:
        given = [arguments.integer("shape", size, 1, _MOST_OPEN) for size in shape]
        if stated and (
            len(given) != len(stated) or any(0 < a != b for a, b in zip(stated, given, strict=True))
        ):
            raise ValueError(f"shape {tuple(given)} does not fit the model's input, {tuple(stated)}")
        stated = given
    if not stated or min(stated) < 1:
        raise ValueError(
            "the model leaves its input's size open; give shape=(channels, height, width), or --shape"
        )
    if dtype not in (FLOAT, *BYTES) or len(stated) > 3:
        raise ValueError(
            f"the input is {dtype} {tuple(stated)}; only float32 or 8 bits, with 2 to 4 axes, is supported"
        )
    if math.prod(stated) > MAX_VALUES:
        raise ValueError(f"the input, {tuple(stated)}, is over the limit of {MAX_VALUES:,} values")
    return inputs[0].name, Tensor(tuple(stated), dtype), max(batch, 1)


def _needed(graph: Any) -> list[Any]:
    wanted, nodes = {graph.output[0].name}, []
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            nodes.append(node)
            wanted.update(filter(None, node.input))
    return nodes[::-1]


def _folded(node: Any, inputs: list[Any], opset: int) -> np.ndarray:
    """Evaluate a node whose inputs are all constants."""
    from onnx.reference import ReferenceEvaluator

    # The evaluator takes a lone node at the newest opset, so the node is wrapped in a model.
    given = {name: value for name, value in zip(node.input, inputs, strict=True) if name}
    ends = ([onnx.ValueInfoProto(name=name) for name in names] for names in (given, node.output))
    graph = helper.make_graph([node], "constant", *ends)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    return np.asarray(ReferenceEvaluator(model).run(None, given)[0])


def _lower(build: Builder, node: Any, known: dict[str, Value]) -> Value:
    if missing := [name for name in node.input if name and name not in known]:
        raise Unsupported(f"its input {missing[0]!r} is a second output, or comes from nowhere")
    inputs: list[Any] = [known.get(name) for name in node.input]
    if node.domain == "ai.onnx":  # This is another name for the standard domain.
        node.domain = ""
    constant = all(x is None or isinstance(x, np.ndarray) for x in inputs)
    if not node.domain and node.op_type in _FOLDED and constant:
        attributes.check_schema(node, build.opset)
        return _folded(node, inputs, build.opset)
    if not (operator := _OPERATORS.get(node.domain, {}).get(node.op_type)):
        remedy = _REMEDIES.get(
            node.op_type, "replace it, or cut the model there with onnx.utils.extract_model"
        )
        raise Unsupported(f"this operator is not supported; {remedy}")
    if not node.domain:
        attributes.check_schema(node, build.opset)
    settings = attributes.read(node)
    if node.op_type == "Transpose" and isinstance(inputs[0], Weights):
        return Weights(*(part.transpose(settings.get("perm")) if part.ndim else part for part in inputs[0]))
    return operator(build, settings, *inputs)


def lower(path: PathLike, shape: Sequence[int] | None) -> tuple[list[Layer], Tensor, Tensor, Scaling | None]:
    """Return the layers, the input, the first output, and the input's scaling if it is of integers."""
    model = _read(path)
    known: dict[str, Value] = {
        tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer
    }
    name, source, batch = _input(model.graph, known, shape)
    known[name] = source
    build = Builder(
        batch,
        max((each.version for each in model.opset_import if each.domain in {"", "ai.onnx"}), default=13),
    )
    output, where = model.graph.output[0].name, "its output"
    try:
        for node in _needed(model.graph):
            build.name = node.name or node.output[0]
            where = f"node {build.name!r} ({node.op_type})"
            known[node.output[0]] = _lower(build, node, known)
        if (result := known.get(output)) is None:
            raise Unsupported(f"the model's output {output!r} is a second output, or comes from nowhere")
        result = result if isinstance(result, Tensor) else build.floats(result)
        return build.layers, source, result, build.first_scaling if source.dtype in BYTES else None
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {where}: {error}") from error
    except (AssertionError, AttributeError, IndexError, KeyError, RuntimeError, TypeError) as error:
        raise ValueError(
            f"cannot load {path}: {where}: its inputs or attributes are not valid: {error!r}"
        ) from error
