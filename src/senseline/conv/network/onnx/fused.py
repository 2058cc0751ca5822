"""Lowering the QOperator form, in which each operator takes and gives integers.

Each is treated as a standard operator between DequantizeLinear and QuantizeLinear.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from senseline.conv.network.builder import Unsupported
from senseline.conv.network.onnx import elementwise, operators, shapes, values, weighted
from senseline.conv.network.onnx.values import Attributes, Builder, Value


def _optional(inputs: tuple[Any, ...], count: int) -> tuple[Any, ...]:
    """Return an operator's `count` optional inputs, with None for those that are left out."""
    if len(inputs) > count:
        raise Unsupported("it has more inputs than its operator takes")
    return inputs + (None,) * (count - len(inputs))


def _finish(build: Builder, result: Value, like: Any, scale: Any, zero_point: Any) -> Value:
    """Quantise `result`, unless there is no scale. With no zero point, it takes the type of `like`."""
    if scale is None:
        return result
    return operators.quantize(
        build, {}, result, scale, np.zeros((), like.dtype) if zero_point is None else zero_point
    )


def _weighted(
    lower: Callable[..., Value], axis: int, build: Builder, attributes: Attributes, *inputs: Any
) -> Value:
    """Lower an operator that has weights.

    `inputs` are the input with its scale and zero point, the weights with theirs, the result's scale and zero
    point, and a bias.
    """
    scale, zero_point, bias = _optional(inputs[6:], 3)
    x, kernel = (
        operators.dequantize(build, {}, *inputs[:3]),
        values.weights(inputs[3], inputs[4], inputs[5], axis),
    )
    return _finish(build, lower(build, attributes, x, kernel, bias), inputs[0], scale, zero_point)


def _gemm(build: Builder, attributes: Attributes, *inputs: Any) -> Value:
    bias, scale, zero_point = _optional(inputs[6:], 3)
    axis = 0 if attributes.get("transB") else 1
    return _weighted(weighted.dense, axis, build, attributes, *inputs[:6], scale, zero_point, bias)


def _binary(operation: str, build: Builder, attributes: Attributes, *inputs: Any) -> Value:
    a, b = (operators.dequantize(build, {}, *inputs[first : first + 3]) for first in (0, 3))
    return _finish(
        build, elementwise.arithmetic(operation, build, {}, a, b), inputs[0], *_optional(inputs[6:], 2)
    )


def _unary(lower: Callable[..., Value], build: Builder, attributes: Attributes, *inputs: Any) -> Value:
    if attributes.get("channels_last"):
        raise Unsupported("it has channels last, after a runtime's optimiser; use the model from before that")
    result = lower(build, attributes, operators.dequantize(build, {}, *inputs[:3]))
    return _finish(build, result, inputs[0], *_optional(inputs[3:], 2))


def _concat(build: Builder, attributes: Attributes, scale: Any, zero_point: Any, *inputs: Any) -> Value:
    parts = (
        operators.dequantize(build, {}, *inputs[first : first + 3]) for first in range(0, len(inputs), 3)
    )
    return _finish(build, shapes.concat(build, attributes, *parts), inputs[0], scale, zero_point)


STANDARD: dict[str, Callable[..., Value]] = {
    "QLinearConv": partial(_weighted, weighted.convolution, 0),
    "QLinearMatMul": partial(_weighted, weighted.dense, 1),
}
MICROSOFT: dict[str, Callable[..., Value]] = {
    "QGemm": _gemm,
    "QLinearAdd": partial(_binary, "add"),
    "QLinearMul": partial(_binary, "multiply"),
    "QLinearAveragePool": partial(_unary, operators.average_pool),
    "QLinearGlobalAveragePool": partial(_unary, operators.average_pool),
    "QLinearConcat": _concat,
    "QLinearLeakyRelu": partial(_unary, elementwise.OPERATORS["LeakyRelu"]),
    "QLinearSigmoid": partial(_unary, elementwise.OPERATORS["Sigmoid"]),
    "QLinearSoftmax": partial(_unary, operators.softmax),
    "QuantizeLinear": operators.quantize,
    "DequantizeLinear": operators.dequantize,
}
