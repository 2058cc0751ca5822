"""The operators that have weights: convolution and dense layers."""

import math
from typing import Any

import numpy as np

from senseline.conv.conv2d import Conv2d
from senseline.conv.network import ops
from senseline.conv.network.builder import FLOAT, Unsupported, check_convolution
from senseline.conv.network.onnx import windows
from senseline.conv.network.onnx.values import (
    QUANTISE,
    Attributes,
    Builder,
    Pending,
    Real,
    Value,
    Weights,
    as_constant,
)
from senseline.conv.network.ops import Tensor
from senseline.conv.requantize import Requantize
from senseline.conv.window import Sliding


def _convolved(
    build: Builder, x: Real, kernel: Weights, window: Sliding, groups: int, bias: np.ndarray, dense: bool
) -> Pending:
    """Lower a convolution, or a `dense` layer, whose `bias` is already in units of the accumulator."""
    name, outputs = build.name, len(kernel.values)
    if kernel.scale.size > 1 and kernel.scale.shape != (outputs, 1, 1, 1):
        raise Unsupported(
            "its weights are scaled along another axis than the output channels; quantise along those"
        )
    unit = x.scaling.scale * kernel.scale.ravel()
    geometry = window.stride, window.padding, window.dilation
    raw = Conv2d(kernel.values, bias, *geometry, groups, x.scaling.zero_point)
    source = x.tensor
    if dense:  # Each row of features is a pixel.
        source = build.transposed(
            build.reshaped(source, (1, math.prod(x.shape[:-1]), x.shape[-1])), (2, 0, 1)
        )
    check_convolution(raw, source)
    shape = (outputs, *window.output(source.shape[1:]))
    final = (*x.shape[:-1], outputs) if dense else shape
    along = (-1,) if dense else (-1, 1, 1)  # The shape of a number for each channel.

    def layer(**settings: Any) -> Tensor:
        made = raw.changed(**settings)
        out = build.add(ops.Convolution, [source], shape, made.output_type(source.dtype), made, name=name)
        return build.reshaped(build.transposed(out, (1, 2, 0)), final) if dense else out

    def quantized(to: Requantize) -> Tensor:
        # A pruned channel's scale may be zero.
        scale = np.maximum(unit / to.scale, np.finfo(np.float32).tiny)
        return layer(requantize=Requantize(scale, to.zero_point, to.dtype, limits=(to.low, to.high)))

    def as_floats() -> Tensor:
        # A bias that could take the sums past 32 bits is added as they are converted.
        apart = bias * (raw.accumulator(source.dtype) != np.int32)
        by_channel = (np.reshape(each, along) for each in (unit, -apart))
        return build.add(ops.Dequantize, [layer(bias=bias - apart)], final, FLOAT, *by_channel)

    def with_bias(more: np.ndarray) -> Pending | None:
        if more.dtype != FLOAT or np.broadcast_shapes(more.shape, final) != final:
            return None
        by_channel = np.moveaxis(np.broadcast_to(more, final), -len(along), 0).reshape(outputs, -1)
        if (by_channel != by_channel[:, :1]).any():
            return None
        with np.errstate(all="ignore"):
            counts = by_channel[:, 0].astype(float) / unit
        # If the constant is not a whole number of units, adding it in floats is more faithful.
        if not np.allclose(counts, np.rint(counts), rtol=1e-6, atol=1e-3):
            return None
        build.name = name
        return _convolved(build, x, kernel, window, groups, bias + _in_units(by_channel[:, 0], unit), dense)

    return Pending(final, quantized, as_floats, with_bias)


def _in_units(bias: Value | None, unit: np.ndarray) -> Any:
    """Return `bias` in units of the accumulator. It is exact if it was quantised to that unit."""
    if isinstance(bias, Weights) and np.allclose(bias.scale.ravel(), unit, rtol=1e-5, atol=0):
        return bias.values.ravel()
    # A QOperator's bias is in those units already.
    if bias is None or (isinstance(bias, np.ndarray) and bias.dtype.kind == "i"):
        return 0 if bias is None else bias.ravel()
    if (real := as_constant(bias)) is None:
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


@windows.on_lines_too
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
    """Lower Gemm or MatMul to a convolution with a kernel of one pixel."""
    kernel = _weights(weights)
    if attributes.get("transA") or attributes.get("alpha", 1) != 1 or attributes.get("beta", 1) != 1:
        raise Unsupported("transA, alpha and beta must have their defaults; fold them into the weights")
    if kernel.values.ndim != 2:
        raise Unsupported("its weights are not a matrix")
    if bias is not None and (added := as_constant(bias)) is not None and added.shape[:-1] not in {(), (1,)}:
        raise Unsupported(f"its bias, {added.shape}, differs along the batch; give one for each output")
    parts = (part if attributes.get("transB") else part.T for part in kernel)
    return _layer(
        build, x, Weights(*(part[..., None, None] for part in parts)), bias, Sliding((1, 1)), 1, dense=True
    )
