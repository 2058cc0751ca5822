"""Lowering the standard operators.

Each function takes a node's attributes and inputs, and gives its result.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from onnx import helper

from senseline.conv import layers
from senseline.conv.layers import Tensor
from senseline.conv.onnx import shapes, values, windows
from senseline.conv.onnx.attributes import require_float32
from senseline.conv.onnx.values import (
    BYTES,
    FLOAT,
    QUANTISE,
    Attributes,
    Builder,
    Pending,
    Real,
    Unsupported,
    Value,
    as_constant,
)
from senseline.conv.onnx.weighted import convolution, dense


def _refuse_blocks(attributes: Attributes) -> None:
    if attributes.get("block_size"):
        raise Unsupported("it is quantised in blocks (block_size); quantise per tensor or per channel")


def quantize(build: Builder, attributes: Attributes, x: Value, scale: Any, zero_point: Any = None) -> Tensor:
    _refuse_blocks(attributes)
    require_float32(attributes, "precision")
    to, stated = values.scaling(scale, zero_point), attributes.get("output_dtype")
    dtype = np.dtype(np.uint8) if zero_point is None else zero_point.dtype
    if stated:
        dtype = helper.tensor_dtype_to_np_dtype(stated)
        if zero_point is not None and zero_point.dtype != dtype:
            raise Unsupported(f"its output_dtype is {dtype}, and its zero point is {zero_point.dtype}")
    return build.quantized(x, to, dtype)


def dequantize(build: Builder, attributes: Attributes, x: Value, scale: Any, zero_point: Any = None) -> Value:
    _refuse_blocks(attributes)
    require_float32(attributes, "output_dtype")
    if isinstance(x, np.ndarray):
        return values.weights(x, scale, zero_point, attributes.get("axis", 1))
    if not isinstance(x, Tensor) or x.dtype not in BYTES:
        raise Unsupported(f"its input is not a tensor of 8-bit integers; {QUANTISE}")
    real = Real(x, values.scaling(scale, zero_point))
    build.first_scaling = build.first_scaling or real.scaling
    return real


def dropout(
    build: Builder, attributes: Attributes, x: Value, ratio: Any = None, training: Any = None
) -> Value:
    """Lower Dropout, which outside training passes its input on."""
    if build.opset < 7:
        ratio, training = np.array(attributes.get("ratio", 0.5)), np.array(not attributes.get("is_test"))
    drops_nothing = (isinstance(value, np.ndarray) and not value.any() for value in (training, ratio))
    if training is not None and not any(drops_nothing):
        raise Unsupported("it is in training mode, which drops values at random; export for inference")
    return x


def _sum(build: Builder, a: Value, b: Value) -> Pending:
    first, second, name = build.real(a), build.real(b), build.name
    if first.shape != second.shape:
        raise Unsupported(f"it broadcasts {first.shape} with {second.shape}; both must have one shape")
    inputs, scalings = [first.tensor, second.tensor], (first.scaling, second.scaling)
    return Pending(
        first.shape, lambda to: build.add(layers.Add, inputs, first.shape, to.dtype, scalings, to, name=name)
    )


def arithmetic(operation: str, build: Builder, attributes: Attributes, a: Any, b: Any) -> Value:
    """Lower the sum of two tensors, or an arithmetic operation on a tensor and a constant."""
    if operation in {"add", "multiply"} and as_constant(a) is not None:
        a, b = b, a
    constant = as_constant(b)
    if constant is None and operation == "add":
        return _sum(build, a, b)
    if constant is None or as_constant(a) is not None or constant.dtype != FLOAT:
        raise Unsupported("it is supported only for a tensor and then a float32 constant")
    constant = np.broadcast_to(-constant if operation == "subtract" else constant, (1, *a.shape))[0]
    operation = operation.replace("subtract", "add")
    if operation == "add" and isinstance(a, Pending) and a.with_bias and (biased := a.with_bias(constant)):
        return biased
    return build.add(layers.Adjust, [build.floats(a)], a.shape, FLOAT, operation, constant)


def clip(build: Builder, attributes: Attributes, x: Any, low: Any = None, high: Any = None) -> Value:
    """Lower Clip, or Relu, which is a Clip with a `low` of 0."""
    if not all(limit is None or as_constant(limit) is not None for limit in (low, high)):
        raise Unsupported("its limits are computed at run time; they must be constants")
    low, high = (
        attributes.get(name, far) if limit is None else np.asarray(as_constant(limit)).item()
        for name, limit, far in (("min", low, -np.inf), ("max", high, np.inf))
    )
    if isinstance(x, Real | Pending):
        x = build.pending(x)
        return replace(x, limits=tuple(min(max(limit, low), high) for limit in x.limits), with_bias=None)
    if x.dtype in BYTES:
        table = np.clip(np.arange(256) + np.iinfo(x.dtype).min, low, high).astype(x.dtype)
        return build.add(layers.Lookup, [x], x.shape, x.dtype, table)
    return build.clipped(build.floats(x), low, high)


def max_pool(build: Builder, attributes: Attributes, x: Any) -> Value:
    window, _ = windows.pooling(attributes, x.shape)
    return build.moved(x, (x.shape[0], *window.output(x.shape[1:])), layers.MaxPool, window)


def average_pool(build: Builder, attributes: Attributes, x: Value) -> Pending:
    real, name = build.real(x), build.name
    window, counts = windows.pooling(attributes, real.shape)
    shape, settings = (real.shape[0], *counts.shape), (window, counts, real.scaling)
    return Pending(
        shape,
        lambda to: build.add(layers.AveragePool, [real.tensor], shape, to.dtype, *settings, to, name=name),
    )


def softmax(build: Builder, attributes: Attributes, x: Any) -> Tensor:
    modern = attributes.get("opset", build.opset) >= 13
    axis = normalize_axis_index(attributes.get("axis", -1 if modern else 1), len(x.shape) + 1) - 1
    if axis < 0:
        raise Unsupported("it runs over the batch; use the axis of the classes")
    if modern:
        return build.add(layers.Softmax, [build.floats(x)], x.shape, FLOAT, axis)
    # Before opset 13, softmax takes in all the later axes too.
    flat = (*x.shape[:axis], math.prod(x.shape[axis:]))
    tensor = build.add(
        layers.Softmax, [build.add(layers.Reshape, [build.floats(x)], flat, FLOAT)], flat, FLOAT, axis
    )
    return build.add(layers.Reshape, [tensor], x.shape, FLOAT)


def reduce_mean(build: Builder, attributes: Attributes, x: Any, axes: Any = None) -> Value:
    """Lower a ReduceMean over height and width, which is global average pooling."""
    over = {axis % 4 for axis in (attributes.get("axes", []) if axes is None else axes.tolist())}
    if len(x.shape) != 3 or over != {2, 3}:
        raise Unsupported("only the mean over height and width is supported, as in GlobalAveragePool")
    pooled = average_pool(build, {}, x)
    return pooled if attributes.get("keepdims", 1) else build.moved(pooled, x.shape[:1], layers.Reshape)


STANDARD: dict[str, Callable[..., Value]] = {
    "QuantizeLinear": quantize,
    "DequantizeLinear": dequantize,
    "Conv": convolution,
    "Gemm": dense,
    "MatMul": dense,
    "Add": partial(arithmetic, "add"),
    "Sub": partial(arithmetic, "subtract"),
    "Mul": partial(arithmetic, "multiply"),
    "Div": partial(arithmetic, "divide"),
    "Relu": partial(clip, low=np.zeros((), np.float32)),
    "Clip": clip,
    "MaxPool": max_pool,
    "AveragePool": average_pool,
    "GlobalAveragePool": average_pool,
    "ReduceMean": reduce_mean,
    "Softmax": softmax,
    "Dropout": dropout,
    **shapes.OPERATORS,
}
