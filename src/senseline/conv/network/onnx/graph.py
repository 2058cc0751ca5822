"""Reading a file, and walking the nodes that its outputs need."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from senseline._base.files import PathLike
from senseline.conv.network.builder import BYTES, Network, Unsupported, refuse_missing, source_tensor
from senseline.conv.network.onnx import attributes, fused, operators
from senseline.conv.network.onnx.values import QUANTISE, Builder, Value, Weights
from senseline.conv.network.ops import Tensor

_OPERATORS = {"": operators.STANDARD | fused.STANDARD, "com.microsoft": fused.MICROSOFT}
_CUT = "replace what is missing, or cut the model there with onnx.utils.extract_model"
_REMEDIES = {
    **dict.fromkeys(
        ["DynamicQuantizeLinear", "ConvInteger", "MatMulInteger", "DynamicQuantizeMatMul"], QUANTISE
    ),
    "BatchNormalization": "fold BatchNormalization into a convolution just before it, as onnxruntime's "
    "quant_pre_process does, or else write it as Mul and Add",
}
#: The operators that are evaluated at load if their inputs are constants. Exporters use them to work out
#: shapes and to prepare weights.
_FOLDED = {
    *("Constant", "Identity", "Cast", "Shape", "Gather", "Slice", "Concat", "Squeeze", "Unsqueeze"),
    *("Reshape", "Transpose", "Add", "Sub", "Mul", "Div", "QuantizeLinear", "Split", "Neg", "Floor", "Ceil"),
    *("ConstantOfShape", "Expand", "Range", "Equal", "Where", "Mod", "Min", "Max", "Sqrt", "Pow"),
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
    return inputs[0].name, source_tensor(stated, dtype, shape), max(batch, 1)


def _needed(graph: Any, outputs: list[str]) -> list[Any]:
    wanted, nodes = set(outputs), []
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            nodes.append(node)
            wanted.update(filter(None, node.input))
        if node.domain == "ai.onnx":  # This is another name for the standard domain.
            node.domain = ""
    return nodes[::-1]


def _name(node: Any) -> str:
    return node.name or node.output[0]


def _check_operators(nodes: list[Any], constants: set[str]) -> None:
    """Refuse all the operators that can be neither lowered nor evaluated at load."""
    missing: dict[str, str] = {}
    for node in nodes:
        folds = not node.domain and node.op_type in _FOLDED and constants.issuperset(filter(None, node.input))
        if folds or node.op_type == "Shape":
            constants.update(node.output)
        elif node.op_type not in _OPERATORS.get(node.domain, {}):
            missing.setdefault(node.op_type, f"node {_name(node)!r}")
    refuse_missing(missing, [_REMEDIES.get(operator, _CUT) for operator in missing])


def _folded(node: Any, inputs: list[Any], opset: int) -> list[Value]:
    """Evaluate a node whose inputs are all constants."""
    from onnx.reference import ReferenceEvaluator

    # The evaluator takes a lone node at the newest opset, so the node is wrapped in a model.
    given = {name: value for name, value in zip(node.input, inputs, strict=True) if name}
    ends = ([onnx.ValueInfoProto(name=name) for name in names] for names in (given, node.output))
    graph = helper.make_graph([node], "constant", *ends)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    return list(map(np.asarray, ReferenceEvaluator(model).run(None, given)))


def _lower(build: Builder, node: Any, known: dict[str, Value]) -> list[Value]:
    if missing := [name for name in node.input if name and name not in known]:
        raise Unsupported(f"its input {missing[0]!r} is a second output, or comes from nowhere")
    inputs: list[Any] = [known.get(name) for name in node.input]
    if not node.domain:
        attributes.check_schema(node, build.opset)
        if node.op_type in _FOLDED and all(x is None or isinstance(x, np.ndarray) for x in inputs):
            return _folded(node, inputs, build.opset)
    settings = attributes.read(node)
    if node.op_type == "Transpose" and isinstance(inputs[0], Weights):
        return [Weights(*(part.transpose(settings.get("perm")) if part.ndim else part for part in inputs[0]))]
    result = _OPERATORS[node.domain][node.op_type](build, settings, *inputs)
    return result if isinstance(result, list) else [result]


def lower(path: PathLike, shape: Sequence[int] | None, count: int | None) -> Network:
    """Return the network that gives the file's first `count` outputs, or all of them."""
    model = _read(path)
    versions = (each.version for each in model.opset_import if each.domain in {"", "ai.onnx"})
    outputs, results, where = [each.name for each in model.graph.output[:count]], {}, ""
    try:
        known: dict[str, Value] = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
        nodes = _needed(model.graph, outputs)
        name, source, batch = _input(model.graph, known, shape)
        _check_operators(nodes, set(known))
        build, known[name] = Builder(batch, max(versions, default=13)), source
        for node in nodes:
            build.name, build.outputs = _name(node), len(node.output)
            where = f"node {build.name!r} ({node.op_type}): "
            known.update(zip(node.output, _lower(build, node, known), strict=False))
        for output in outputs:
            where = f"output {output!r}: "
            if (result := known.get(output)) is None:
                raise Unsupported("it is a node's second output, or comes from nowhere")
            results[output] = result if isinstance(result, Tensor) else build.floats(result)
        scalings = {name: build.scalings[each] for name, each in results.items() if each in build.scalings}
        scaling = build.first_scaling if source.dtype in BYTES else None
        return Network(build.layers, source, results, scaling, scalings)
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {where}{error}") from error
    except (ArithmeticError, AssertionError, AttributeError, LookupError, RuntimeError, TypeError) as error:
        raise ValueError(
            f"cannot load {path}: {where}its inputs or attributes are not valid: {error!r}"
        ) from error
