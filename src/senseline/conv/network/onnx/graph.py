"""Reading a file, and walking the nodes that its outputs need."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from senseline._base.files import PathLike
from senseline.conv.network import wiring
from senseline.conv.network.builder import BYTES, Network, Unsupported, source_tensor
from senseline.conv.network.onnx import attributes, folding, fused, operators
from senseline.conv.network.onnx.values import QUANTISE, Builder, Value, is_constant
from senseline.conv.network.ops import Tensor
from senseline.conv.network.wiring import Wanted, Wire
from senseline.conv.window import MAX_VALUES

_OPERATORS = {"": operators.STANDARD | fused.STANDARD, "com.microsoft": fused.MICROSOFT}
_REMEDIES = {
    **dict.fromkeys(
        ["DynamicQuantizeLinear", "ConvInteger", "MatMulInteger", "DynamicQuantizeMatMul"], QUANTISE
    ),
    "BatchNormalization": "fold BatchNormalization into a convolution just before it, as onnxruntime's "
    "quant_pre_process does, or else write it as Mul and Add",
}
_NEWEST_OPSETS = {"": 29, "com.microsoft": 1}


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


def _constants(graph: Any) -> dict[str, Value]:
    found: dict[str, Value] = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    for sparse in graph.sparse_initializer:
        if math.prod(sparse.dims) > MAX_VALUES:
            raise Unsupported(f"its sparse constant {sparse.values.name!r} has over {MAX_VALUES:,} values")
        values, places = map(numpy_helper.to_array, (sparse.values, sparse.indices))
        found[sparse.values.name] = dense = np.zeros(sparse.dims, values.dtype)
        dense.flat[places if places.ndim == 1 else np.ravel_multi_index(places.T, dense.shape)] = values
    return found


def _opset(model: Any) -> int:
    """Return the version of the standard operators, once no version is newer than those that are known."""
    for each in (*model.opset_import, *model.graph.node):
        if each.domain == "ai.onnx":  # This is another name for the standard domain.
            each.domain = ""
    used = {node.domain for node in model.graph.node}
    for each in model.opset_import:
        if each.domain in used and each.version > _NEWEST_OPSETS.get(each.domain, math.inf):
            raise Unsupported(
                f"it has opset {each.version} of {each.domain or 'ONNX'}, and only those up to "
                f"{_NEWEST_OPSETS[each.domain]} are known; use a newer senseline, or export an older opset"
            )
    return max((each.version for each in model.opset_import if not each.domain), default=13)


def _name(node: Any) -> str:
    return node.name or node.output[0]


def _unknown(nodes: list[Any], constants: set[str]) -> list[Any]:
    """Return the nodes that can be neither lowered nor evaluated at load. `constants` gains the latter's."""
    unknown = []
    for node in nodes:
        folds = not node.domain and node.op_type in folding.OPERATORS | {"DequantizeLinear"}
        if (folds and constants.issuperset(filter(None, node.input))) or node.op_type == "Shape":
            constants.update(node.output)
        elif node.op_type not in _OPERATORS.get(node.domain, {}):
            unknown.append(node)
    return unknown


def _pass_on_scaling(build: Builder, inputs: list[Any], results: list[Value]) -> None:
    """Give bytes that were only moved or picked the scaling that all their sources have."""
    scalings = {build.scalings.get(each) for each in inputs if isinstance(each, Tensor)}
    if len(scalings) == 1 and (scaling := scalings.pop()):
        for result in results:
            if isinstance(result, Tensor) and result.dtype in BYTES:
                build.scalings.setdefault(result, scaling)


def _lower(build: Builder, node: Any, known: dict[str, Value]) -> list[Value]:
    if missing := [name for name in node.input if name and name not in known]:
        raise Unsupported(f"its input {missing[0]!r} is a second output, or comes from nowhere")
    inputs: list[Any] = [known.get(name) for name in node.input]
    if not node.domain:
        attributes.check_schema(node, build.opset)
        if node.op_type in folding.OPERATORS and all(x is None or is_constant(x) for x in inputs):
            return folding.folded(node, inputs, build.opset)
    result = _OPERATORS[node.domain][node.op_type](build, attributes.read(node), *inputs)
    _pass_on_scaling(build, inputs, results := result if isinstance(result, list) else [result])
    return results


def lower(path: PathLike, shape: Sequence[int] | None, wanted: Wanted) -> Network:
    """Return the network that gives the `wanted` tensors."""
    model, results, where, at = _read(path), {}, "", None
    outputs = [each.name for each in model.graph.output[wanted]] if isinstance(wanted, slice) else wanted

    def reached(refused: list[Any]) -> list[str]:
        return [each for each in wiring.last_reached(wires, refused, name, outputs) if each not in constants]

    try:
        opset, known = _opset(model), _constants(model.graph)
        name, source, batch = _input(model.graph, known, shape)
        wires = [Wire(node, list(filter(None, node.input)), list(node.output)) for node in model.graph.node]
        if not isinstance(wanted, slice):
            wiring.check_names(wanted, [name, *(each for wire in wires for each in wire.outputs)])
        wires, constants = wiring.needed(wires, outputs), set(known)
        unknown = _unknown([wire.node for wire in wires], constants)
        wiring.refuse_missing([(node.op_type, _name(node)) for node in unknown], _REMEDIES, reached(unknown))
        build, known[name] = Builder(batch, opset), source
        for at, _, _ in wires:
            build.name, build.outputs = _name(at), len(at.output)
            where = f"node {build.name!r} ({at.op_type}): "
            known.update(zip(at.output, _lower(build, at, known), strict=False))
        at = None
        for output in outputs:
            where = f"output {output!r}: "
            if (result := known.get(output)) is None:
                raise Unsupported("it is a node's second output, or comes from nowhere")
            if is_constant(result):
                raise Unsupported("it is a constant, and does not depend on the model's input")
            results[output] = result if isinstance(result, Tensor) else build.floats(result)
        scalings = {name: build.scalings[each] for name, each in results.items() if each in build.scalings}
        scaling = build.first_scaling if source.dtype in BYTES else None
        return Network(build.layers, source, results, scaling, scalings)
    except ValueError as error:
        advice = "" if at is None else wiring.advice(reached([at]))
        raise ValueError(f"cannot load {path}: {where}{error}{advice}") from error
    except (ArithmeticError, AssertionError, AttributeError, LookupError, RuntimeError, TypeError) as error:
        raise ValueError(
            f"cannot load {path}: {where}its inputs or attributes are not valid: {error!r}"
        ) from error
