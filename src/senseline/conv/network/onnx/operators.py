"""Lowering the standard operators.

Each function takes a node's attributes and inputs, and gives its result.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import helper

from senseline.conv.network import ops
from senseline.conv.network.builder import BYTES, FLOAT, INDICES, Unsupported, axis_of
from senseline.conv.network.onnx import elementwise, resize, shapes, values, windows
from senseline.conv.network.onnx.attributes import require_float32
from senseline.conv.network.onnx.values import QUANTISE, Attributes, Builder, Mapped, Pending, Real, Value
from senseline.conv.network.onnx.weighted import convolution, dense, transposed_convolution
from senseline.conv.network.ops import Tensor
from senseline.conv.requantize import Requantize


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
    if dtype not in BYTES:
        raise Unsupported(f"its result is {dtype}; {QUANTISE}")
    result = build.quantized(x, Requantize(to.scale, to.zero_point, dtype))
    build.scalings[result] = to
    return result


def dequantize(build: Builder, attributes: Attributes, x: Value, scale: Any, zero_point: Any = None) -> Value:
    _refuse_blocks(attributes)
    require_float32(attributes, "output_dtype")
    if isinstance(x, np.ndarray):
        return values.weights(x, scale, zero_point, attributes.get("axis", 1))
    if not isinstance(x, Tensor) or x.dtype not in BYTES:
        raise Unsupported(f"its input is not a tensor of 8-bit integers; {QUANTISE}")
    real = Real(x, values.scaling(scale, zero_point))
    build.scalings.setdefault(x, real.scaling)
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


def _falls(x: Value) -> bool:
    return isinstance(x, Mapped) and not (np.diff(x.table) >= 0).all()


@windows.on_lines_too
def max_pool(build: Builder, attributes: Attributes, x: Any) -> Value:
    window, _ = windows.pooling(attributes, x.shape)
    name, shape = build.name, (x.shape[0], *window.output(x.shape[1:]))

    def pool(tensor: Tensor) -> Tensor:
        if tensor.dtype not in BYTES:
            raise Unsupported(
                f"the pooling {name!r} is between floats, and only bytes are pooled; give quantize_static "
                "extra_options={'ForceQuantizeNoInputCheck': True}"
            )
        return build.add(ops.MaxPool, [tensor], shape, tensor.dtype, window)

    # Only a function that never falls keeps the greatest value greatest. A quantiser is one, so one that
    # follows can go before the pooling.
    is_float = isinstance(x, Tensor) and x.dtype == FLOAT
    return build.moved(build.pending(x) if _falls(x) or is_float else x, pool)


@windows.on_lines_too
def average_pool(build: Builder, attributes: Attributes, x: Any) -> Value:
    window, counts = windows.pooling(attributes, x.shape)
    shape = (x.shape[0], *counts.shape)

    def as_floats() -> Tensor:
        return build.add(ops.FloatAverage, [build.floats(x)], shape, FLOAT, window, counts)

    if not isinstance(x, Real):
        return as_floats()
    return Pending(shape, partial(build.averaged, x.tensor, window, counts, x.scaling), as_floats)


def cast(build: Builder, attributes: Attributes, x: Any) -> Value:
    """Lower a Cast to a tensor's own type, or to float32, with which a model of bytes often starts."""
    own = x.dtype if isinstance(x, Tensor) else FLOAT
    if helper.tensor_dtype_to_np_dtype(attributes["to"]) == own:
        return x
    if own in INDICES:
        raise Unsupported("indices cannot be converted within the model; convert the result instead")
    require_float32(attributes, "to")
    return dequantize(build, {}, x, np.ones((), np.float32))


def softmax(build: Builder, attributes: Attributes, x: Any, logarithm: bool = False) -> Tensor:
    modern = attributes.get("opset", build.opset) >= 13
    axis = axis_of(attributes.get("axis", -1 if modern else 1), x.shape)
    # Before opset 13, softmax takes in all the later axes too.
    shape = x.shape if modern else (*x.shape[:axis], math.prod(x.shape[axis:]))
    floats = build.reshaped(build.floats(x), shape)
    return build.reshaped(build.add(ops.Softmax, [floats], shape, FLOAT, axis, logarithm), x.shape)


def reduce_mean(build: Builder, attributes: Attributes, x: Any, axes: Any = None) -> Value:
    """Lower a ReduceMean over all the axes after the channels, which is global average pooling."""
    over = {
        axis_of(axis, x.shape) for axis in (attributes.get("axes", []) if axes is None else axes.tolist())
    }
    if not over or over != set(range(1, len(x.shape))):
        raise Unsupported("only the mean over height and width is supported, as in GlobalAveragePool")
    pooled = average_pool(build, {}, x)
    if attributes.get("keepdims", 1):
        return pooled
    return build.moved(pooled, lambda tensor: build.reshaped(tensor, x.shape[:1]))


def reduce_max(build: Builder, attributes: Attributes, x: Any, axes: Any = None) -> Value:
    if not (
        over := sorted({axis_of(axis, x.shape) for axis in shapes.given(attributes, "axes", axes) or []})
    ):
        if attributes.get("noop_with_empty_axes"):
            return x
        raise Unsupported("without axes it works along the batch too; give it the axes")
    greatest = partial(build.greatest, over=over, keep=attributes.get("keepdims", 1))
    return build.moved(build.pending(x) if _falls(x) else x, greatest)


def arg_max(build: Builder, attributes: Attributes, x: Any) -> Tensor:
    if attributes.get("select_last_index"):
        raise Unsupported("it has select_last_index; export it without")
    # Dequantising keeps the order of bytes. Any other function of them may make ties.
    tensor = x if isinstance(x, Tensor) else x.tensor if isinstance(x, Real) else build.floats(x)
    axis = axis_of(attributes.get("axis", 0), x.shape)
    return build.arg_max(tensor, axis, attributes.get("keepdims", 1), np.dtype(np.int64))


STANDARD: dict[str, Callable[..., Any]] = {
    "QuantizeLinear": quantize,
    "DequantizeLinear": dequantize,
    "Conv": convolution,
    "ConvTranspose": transposed_convolution,
    "Gemm": dense,
    "MatMul": dense,
    "MaxPool": max_pool,
    "AveragePool": average_pool,
    "GlobalAveragePool": average_pool,
    "GlobalMaxPool": max_pool,
    "ReduceMean": reduce_mean,
    "ReduceMax": reduce_max,
    "ArgMax": arg_max,
    "Softmax": softmax,
    "LogSoftmax": partial(softmax, logarithm=True),
    "Cast": cast,
    "Dropout": dropout,
    "Resize": resize.resize,
    "Upsample": resize.resize,
    **elementwise.OPERATORS,
    **shapes.OPERATORS,
}
