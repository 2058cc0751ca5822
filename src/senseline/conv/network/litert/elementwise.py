"""The operators that work value by value, and softmax."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from senseline.conv.network import activations, ops
from senseline.conv.network.builder import FLOAT, Builder, Unsupported
from senseline.conv.network.litert import lookup
from senseline.conv.network.litert.nodes import Node
from senseline.conv.network.ops import Scaling, Tensor

_MULTIPLIER_BITS = 21  # The greater multiplier of a sum has this many.


def operands(build: Builder, node: Node) -> list[Tensor]:
    """Return all of a node's inputs as tensors, although some may be constants."""
    axes = len(node.output.shape) - 1
    return [slot.lowered or build.constant(slot.values, axes) for slot in node.inputs]


def _table(entries: Callable[[Node], np.ndarray], build: Builder, node: Node) -> Tensor:
    return build.looked_up(node.inputs[0].tensor, node.output.rounding().rounded(entries(node)))


def _sum(sign: int, build: Builder, node: Node) -> Tensor:
    (a, b), result = operands(build, node), node.output.rounding(node.option("FusedActivationFunction"))
    ratios = [slot.scaling.scale / result.scale for slot in node.inputs]
    if not 1 <= (shift := _MULTIPLIER_BITS - math.frexp(max(ratios))[1]) <= 30:
        raise Unsupported("its inputs' scales are too far from its result's")
    first, second = (round(float(ratio) * 2**shift) for ratio in ratios)
    zero_points = tuple(slot.scaling.zero_point for slot in node.inputs)
    return build.combined(
        ops.FixedAdd, a, b, result.dtype, zero_points, (first, sign * second), shift, result
    )


def _product(build: Builder, node: Node) -> Tensor:
    """Lower MUL, whose exact product is requantised as a convolution's sum is."""
    (a, b), result = operands(build, node), node.output.rounding(node.option("FusedActivationFunction"), 1)
    first, second = (slot.scaling for slot in node.inputs)
    units = tuple(Scaling(np.float32(1), each.zero_point) for each in (first, second))
    gain = first.scale * second.scale / node.output.scaling.scale
    if not np.isfinite(gain):
        raise Unsupported("its inputs' scales are too far from its result's")
    return build.combined(ops.Multiply, a, b, result.dtype, units, gain, result)


def _extreme(operation: str, build: Builder, node: Node) -> Tensor:
    a, b = operands(build, node)
    if a.dtype == b.dtype == FLOAT:
        return build.combined(ops.Arithmetic, a, b, FLOAT, operation)
    if len({(slot.scaling, slot.dtype) for slot in (*node.inputs, node.output)}) > 1:
        raise Unsupported("its inputs and its result are scaled differently")
    every = ops.byte_values(a.dtype).astype(a.dtype)
    return build.combined(ops.PairLookup, a, b, a.dtype, getattr(np, operation).outer(every, every))


def _prelu(build: Builder, node: Node) -> Tensor:
    table = node.output.rounding().rounded(lookup.prelu(node))
    x, slopes = operands(build, node)
    return build.combined(ops.PairLookup, x, slopes, table.dtype, table)


def _quantize(build: Builder, node: Node) -> Tensor:
    if (x := node.inputs[0].tensor).dtype != FLOAT:
        return _table(lookup.rescaled, build, node)
    return build.add(ops.Quantize, [x], x.shape, node.output.dtype, node.output.rounding(), True)


def _dequantize(build: Builder, node: Node) -> Tensor:
    scaling = node.inputs[0].scaling
    return build.dequantized(node.inputs[0].tensor, scaling)


def _softmax(build: Builder, node: Node) -> Tensor:
    x, beta = node.inputs[0].tensor, np.float32(node.option("Beta", 1))
    if not 0 < beta < np.inf:
        raise Unsupported(f"its beta is {beta}")
    if x.dtype == FLOAT:
        return build.add(ops.Softmax, [build.adjusted(x, "multiply", beta)], x.shape, FLOAT, len(x.shape) - 1)
    powers = activations.exp(-node.inputs[0].scaling.scale * beta * np.arange(256, dtype=np.float32))
    return build.add(ops.TableSoftmax, [x], x.shape, node.output.dtype, powers, node.output.rounding())


def _log_softmax(build: Builder, node: Node) -> Tensor:
    x = node.inputs[0].tensor
    floats = x if x.dtype == FLOAT else _dequantize(build, node)
    out = build.add(ops.Softmax, [floats], x.shape, FLOAT, len(x.shape) - 1, True)
    if x.dtype == FLOAT:
        return out
    return build.add(ops.Quantize, [out], x.shape, node.output.dtype, node.output.rounding())


OPERATORS: dict[str, Callable[[Builder, Node], Any]] = {
    "ADD": partial(_sum, 1),
    "SUB": partial(_sum, -1),
    "MUL": _product,
    "MAXIMUM": partial(_extreme, "maximum"),
    "MINIMUM": partial(_extreme, "minimum"),
    "PRELU": _prelu,
    "QUANTIZE": _quantize,
    "DEQUANTIZE": _dequantize,
    "SOFTMAX": _softmax,
    "LOG_SOFTMAX": _log_softmax,
    **{name: partial(_table, entries) for name, entries in lookup.TABLES.items()},
}
