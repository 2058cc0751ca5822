"""Each standard operator, from its attributes and its inputs' values to its result's."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from onnx import helper

from senseline.conv import layers
from senseline.conv.geometry import Sliding
from senseline.conv.layer import Conv2d
from senseline.conv.layers import Tensor
from senseline.conv.onnx import values, windows
from senseline.conv.onnx.values import (
    BYTES,
    FLOAT,
    QUANTISE,
    Builder,
    Pending,
    Real,
    Unsupported,
    Value,
    Weights,
)
from senseline.conv.requantize import Requantize

Attributes = dict[str, Any]

_WIDEST_WEIGHT = 255
_MIXES_BATCH = "it mixes the batch with other axes; keep the batch first"


def quantize(build: Builder, attributes: Attributes, x: Value, scale: Any, zero_point: Any = None) -> Tensor:
    to, stated = values.scaling(scale, zero_point), attributes.get("output_dtype")
    dtype = helper.tensor_dtype_to_np_dtype(stated) if stated else np.dtype(np.uint8)
    return build.quantized(x, to, dtype if zero_point is None else zero_point.dtype)


def dequantize(build: Builder, attributes: Attributes, x: Value, scale: Any, zero_point: Any = None) -> Value:
    if attributes.get("block_size"):
        raise Unsupported("it is quantised in blocks; quantise per tensor or per channel")
    if isinstance(x, np.ndarray):
        return values.weights(x, scale, zero_point, attributes.get("axis", 1))
    if not isinstance(x, Tensor) or x.dtype not in BYTES:
        raise Unsupported(f"its input is not a tensor of 8-bit integers; {QUANTISE}")
    return Real(x, values.scaling(scale, zero_point))


def _constant(value: Value) -> np.ndarray | None:
    return value.floats() if isinstance(value, Weights) else value if isinstance(value, np.ndarray) else None


def _convolved(
    build: Builder, x: Real, kernel: Weights, window: Sliding, groups: int, bias: np.ndarray, dense: bool
) -> Pending:
    """A convolution, or a `dense` layer, whose `bias` is already in units of the accumulator."""
    name, outputs = build.name, len(kernel.values)
    if kernel.scale.size > 1 and kernel.scale.shape != (outputs, 1, 1, 1):
        raise Unsupported(
            "its weights are scaled along another axis than the output channels; quantise along those"
        )
    unit = x.scaling.scale * kernel.scale.ravel()
    make = partial(
        Conv2d,
        kernel.values,
        bias,
        window.stride,
        window.padding,
        window.dilation,
        groups,
        x.scaling.zero_point,
    )
    raw = make()
    if abs(kernel.values).max() > _WIDEST_WEIGHT or raw.accumulator(x.tensor.dtype) != np.int32:
        raise Unsupported(f"its weights are wider than 8 bits, or its sums than 32; {QUANTISE}")
    inputs = (*x.shape, 1, 1) if dense else x.shape
    if raw.inputs != inputs[0]:
        raise Unsupported(f"its weights take {raw.inputs} channels, and its input has {inputs[0]}")
    shape = (outputs, *window.output(inputs[1:]))
    final = shape[:1] if dense else shape

    def layer(result: Requantize | None) -> Tensor:
        source = (
            build.add(layers.Reshape, [x.tensor], inputs, x.tensor.dtype, name=name) if dense else x.tensor
        )
        out = build.add(
            layers.Convolution, [source], shape, result.dtype if result else np.int32, make(result), name=name
        )
        return build.add(layers.Reshape, [out], final, out.dtype, name=name) if dense else out

    def quantized(to: Requantize) -> Tensor:
        scale = np.maximum(unit / to.scale, np.finfo(np.float32).tiny)  # a pruned channel's may be zero
        return layer(Requantize(scale, to.zero_point, to.dtype, limits=(to.low, to.high)))

    def as_floats() -> Tensor:
        return build.add(
            layers.Dequantize,
            [layer(None)],
            final,
            FLOAT,
            unit if dense else unit[:, None, None],
            0,
            name=name,
        )

    def with_bias(more: np.ndarray) -> Pending | None:
        by_channel = more.reshape(outputs, -1) if more.shape == final else None
        if by_channel is None or (by_channel != by_channel[:, :1]).any():
            return None
        with np.errstate(all="ignore"):
            counts = by_channel[:, 0].astype(float) / unit
        if not np.allclose(counts, np.rint(counts), rtol=1e-6, atol=1e-3):  # then floats are more faithful
            return None
        build.name = name
        return _convolved(build, x, kernel, window, groups, bias + _in_units(by_channel[:, 0], unit), dense)

    return Pending(final, quantized, as_floats, with_bias)


def _in_units(bias: Value | None, unit: np.ndarray) -> Any:
    """A bias as accumulators count it. One that was quantised to that unit is exact."""
    if isinstance(bias, Weights) and np.allclose(bias.scale.ravel(), unit, rtol=1e-5, atol=0):
        return bias.values.ravel()
    if bias is None or (isinstance(bias, np.ndarray) and bias.dtype.kind == "i"):  # a QOperator's is in units
        return 0 if bias is None else bias.ravel()
    if (real := _constant(bias)) is None:
        raise Unsupported("its bias is computed at run time; it must be a constant")
    with np.errstate(all="ignore"):
        return np.rint(np.nan_to_num(real.ravel().astype(float) / unit).clip(-(2**40), 2**40)).astype(
            np.int64
        )


def _layer(
    build: Builder, x: Value, kernel: Weights, bias: Value | None, window: Sliding, groups: int, dense: bool
) -> Pending:
    real = build.real(x)
    if isinstance(bias, np.ndarray) and bias.dtype == FLOAT:
        # A pruned channel's scale is too fine to count its bias in, so it gets a coarser one.
        least = (abs(bias).reshape(-1, 1, 1, 1) / (real.scaling.scale * 2**30)).astype(np.float32)
        if (least > kernel.scale).any():
            scale = np.maximum(kernel.scale, least) * np.ones((len(kernel.values), 1, 1, 1), np.float32)
            kernel = Weights(
                np.rint(kernel.values * (kernel.scale / scale.clip(1e-38))).astype(np.int64), scale
            )
    counts = np.zeros(len(kernel.values), np.int64) + _in_units(
        bias, real.scaling.scale * kernel.scale.ravel()
    )
    return _convolved(build, real, kernel, window, groups, counts, dense)


def _weights(value: Value) -> Weights:
    if not isinstance(value, Weights):
        raise Unsupported(f"its weights are not quantised constants, as in a float model; {QUANTISE}")
    return value


def convolution(
    build: Builder, attributes: Attributes, x: Any, weights: Value, bias: Value | None = None
) -> Pending:
    kernel = _weights(weights)
    if list(attributes.get("kernel_shape", kernel.values.shape[2:])) != list(kernel.values.shape[2:]):
        raise Unsupported("its kernel_shape is not that of its weights")
    window = windows.sliding(attributes, kernel.values.shape[2:], x.shape)
    return _layer(build, x, kernel, bias, window, attributes.get("group", 1), dense=False)


def dense(
    build: Builder, attributes: Attributes, x: Any, weights: Value, bias: Value | None = None
) -> Pending:
    """Gemm and MatMul."""
    kernel = _weights(weights)
    if attributes.get("transA") or attributes.get("alpha", 1) != 1 or attributes.get("beta", 1) != 1:
        raise Unsupported("transA, alpha and beta must have their defaults; fold them into the weights")
    if len(x.shape) != 1 or kernel.values.ndim != 2:
        raise Unsupported("only (batch, features) times a matrix is supported; flatten its input first")
    parts = (part if attributes.get("transB") else part.T for part in kernel)
    return _layer(
        build, x, Weights(*(part[..., None, None] for part in parts)), bias, Sliding((1, 1)), 1, dense=True
    )


def _sum(build: Builder, a: Value, b: Value) -> Pending:
    first, second, name = build.real(a), build.real(b), build.name
    if first.shape != second.shape:
        raise Unsupported(f"it broadcasts {first.shape} with {second.shape}; both must have one shape")
    inputs, scalings = [first.tensor, second.tensor], (first.scaling, second.scaling)
    return Pending(
        first.shape, lambda to: build.add(layers.Add, inputs, first.shape, to.dtype, scalings, to, name=name)
    )


def arithmetic(operation: str, build: Builder, attributes: Attributes, a: Any, b: Any) -> Value:
    """The sum of two tensors; or a tensor with a constant."""
    if operation in {"add", "multiply"} and _constant(a) is not None:
        a, b = b, a
    constant = _constant(b)
    if constant is None and operation == "add":
        return _sum(build, a, b)
    if constant is None or _constant(a) is not None or constant.dtype != FLOAT:
        raise Unsupported("it is supported only for a tensor and then a float32 constant")
    constant = np.broadcast_to(-constant if operation == "subtract" else constant, (1, *a.shape))[0]
    operation = operation.replace("subtract", "add")
    if operation == "add" and isinstance(a, Pending) and a.with_bias and (biased := a.with_bias(constant)):
        return biased
    return build.add(layers.Adjust, [build.floats(a)], a.shape, FLOAT, operation, constant)


def clip(build: Builder, attributes: Attributes, x: Any, low: Any = None, high: Any = None) -> Value:
    """Clip, and Relu with a `low` of 0."""
    if not all(limit is None or _constant(limit) is not None for limit in (low, high)):
        raise Unsupported("its limits are computed at run time; they must be constants")
    low, high = (
        attributes.get(name, far) if limit is None else np.asarray(_constant(limit)).item()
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
    flat = (*x.shape[:axis], math.prod(x.shape[axis:]))  # before opset 13, it takes in all the later axes
    tensor = build.add(
        layers.Softmax, [build.add(layers.Reshape, [build.floats(x)], flat, FLOAT)], flat, FLOAT, axis
    )
    return build.add(layers.Reshape, [tensor], x.shape, FLOAT)


def _reshaping(change: Callable[[np.ndarray, Attributes, Any], np.ndarray]) -> Callable[..., Value]:
    """The operator that changes a shape as `change` does that of an array."""

    def lower(build: Builder, attributes: Attributes, x: Any, argument: Any = None) -> Value:
        if argument is not None and not isinstance(argument, np.ndarray):
            raise Unsupported("its shape is computed at run time; it must be a constant")
        whole = np.broadcast_to(np.uint8(0), (build.batch, *x.shape))
        shape = change(
            whole, attributes, attributes.get("axes") if argument is None else argument.tolist()
        ).shape
        if shape[:1] != (build.batch,):
            raise Unsupported(_MIXES_BATCH)
        return build.moved(x, shape[1:], layers.Reshape)

    return lower


def _flatten(x: np.ndarray, attributes: Attributes, _: Any) -> np.ndarray:
    if not (before := x.shape[: attributes.get("axis", 1)]):
        raise Unsupported(_MIXES_BATCH)
    return x.reshape(math.prod(before), -1)


def _unsqueeze(x: np.ndarray, _: Attributes, axes: list[int]) -> np.ndarray:
    if {0, -x.ndim - len(axes)} & set(axes):
        raise Unsupported(_MIXES_BATCH)
    return np.expand_dims(x, tuple(axes))


def reduce_mean(build: Builder, attributes: Attributes, x: Any, axes: Any = None) -> Value:
    """Over height and width, it is global average pooling."""
    over = {axis % 4 for axis in (attributes.get("axes", []) if axes is None else axes.tolist())}
    if len(x.shape) != 3 or over != {2, 3}:
        raise Unsupported("only the mean over height and width is supported, as in GlobalAveragePool")
    pooled = average_pool(build, {}, x)
    return pooled if attributes.get("keepdims", 1) else build.moved(pooled, x.shape[:1], layers.Reshape)


def transpose(build: Builder, attributes: Attributes, x: Any) -> Value:
    first, *rest = attributes.get("perm", range(len(x.shape), -1, -1))
    if sorted([first, *rest]) != list(range(len(x.shape) + 1)):
        raise Unsupported(f"perm {[first, *rest]} is no order of its input's {len(x.shape) + 1} axes")
    if first:
        raise Unsupported("it moves the batch axis; keep the batch first")
    order = tuple(axis - 1 for axis in rest)
    return build.moved(x, tuple(x.shape[axis] for axis in order), layers.Transpose, order)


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
    "Transpose": transpose,
    "Reshape": _reshaping(
        lambda x, _, sizes: x.reshape([size or x.shape[i] for i, size in enumerate(sizes)])
    ),
    "Flatten": _reshaping(_flatten),
    "Squeeze": _reshaping(
        lambda x, _, axes: x.squeeze(tuple(axes or [i for i in range(1, x.ndim) if x.shape[i] == 1]))
    ),
    "Unsqueeze": _reshaping(_unsqueeze),
    "Identity": lambda build, attributes, x: x,
    "Dropout": lambda build, attributes, x, *unused: x,
    "Shape": lambda build, attributes, x: np.array((build.batch, *x.shape), np.int64)[
        attributes.get("start") : attributes.get("end")
    ],
}
