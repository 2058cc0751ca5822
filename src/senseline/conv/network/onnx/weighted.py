"""The operators that have weights: convolution and dense layers."""

import math
from functools import cache, partial
from typing import Any

import numpy as np

from senseline.conv.conv2d import Conv2d
from senseline.conv.network import ops, upsampling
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

_NEGLIGIBLE = 1e-25  # No unit of float32 could count a smaller bias.
_OTHER_AXIS = "its weights are scaled along another axis than the output channels; quantise along those"
_MOST_LOST = 1 / 4  # Rounding a bias may move a result by this much of a step. More is added in floats.


def _convolved(
    build: Builder, x: Real, kernel: Weights, window: Sliding, groups: int, exact: np.ndarray, dense: bool
) -> Pending:
    """Lower a convolution, or a `dense` layer, whose `exact` bias is in units of the accumulator."""
    name, outputs = build.name, len(kernel.values)
    unit, bias = x.scaling.scale * kernel.scale.ravel(), np.rint(exact).astype(np.int64)
    lost = (exact - bias) * unit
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
        if abs(lost).max() > _MOST_LOST * to.scale:
            return build.add(ops.Quantize, [as_floats()], final, to.dtype, to)
        # A pruned channel's scale may be zero.
        scale = np.maximum(unit / to.scale, np.finfo(np.float32).tiny)
        return layer(requantize=Requantize(scale, to.zero_point, to.dtype, limits=(to.low, to.high)))

    @cache
    def as_floats() -> Tensor:
        # A bias's fraction is added as the sums are converted, and so is all of one that could overflow them.
        summed = bias * (raw.accumulator(source.dtype) == np.int32)
        by_channel = (np.reshape(each, along) for each in (unit, summed - exact))
        return build.add(ops.Dequantize, [layer(bias=summed)], final, FLOAT, *by_channel)

    def with_bias(more: np.ndarray) -> Pending | None:
        if more.dtype != FLOAT or np.broadcast_shapes(more.shape, final) != final:
            return None
        by_channel = np.moveaxis(np.broadcast_to(more, final), -len(along), 0).reshape(outputs, -1)
        if (by_channel != by_channel[:, :1]).any():
            return None
        counts = _in_units(by_channel[:, 0], unit)
        # If the constant is not a whole number of units, or too many, adding it in floats is more faithful.
        if not np.allclose(counts, np.rint(counts), rtol=1e-6, atol=1e-3) or abs(counts).max() > 2**31:
            return None
        build.name = name
        return _convolved(build, x, kernel, window, groups, exact + counts, dense)

    return Pending(final, quantized, as_floats, with_bias)


def _in_units(real: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """Return how many of the accumulator's units make `real`. A pruned channel's unit may be zero."""
    return np.divide(real.astype(float), unit, out=np.zeros(len(real)), where=real != 0)


def _with_room_for(bias: np.ndarray, kernel: Weights, step: np.float32) -> Weights:
    """Return weights in whose units a real `bias` can be counted, for an input whose scale is `step`.

    A dead channel's scale may be too fine for that, so it gets a coarser one. A pruned one's is free.
    """
    least = (abs(bias.astype(float)).reshape(-1, 1, 1, 1) / step / 2**30).astype(np.float32)
    is_free = ~kernel.values.any(axis=(1, 2, 3), keepdims=True) & (least > 0)
    if not (is_free | (least > kernel.scale)).any():
        return kernel
    scale = np.where(is_free, least * 64, np.maximum(kernel.scale, least))
    return Weights(
        np.rint(kernel.values * (kernel.scale / scale.clip(1e-38)).clip(max=1)).astype(np.int64), scale
    )


def _layer(
    build: Builder, x: Value, kernel: Weights, bias: Value | None, window: Sliding, groups: int, dense: bool
) -> Pending:
    real, zeros = build.real(x), np.zeros(len(kernel.values))
    if kernel.scale.size > 1 and kernel.scale.shape != (len(zeros), 1, 1, 1):
        raise Unsupported(_OTHER_AXIS)
    step = real.scaling.scale
    if isinstance(bias, Weights) and np.allclose(
        bias.scale.ravel(), step * kernel.scale.ravel(), rtol=1e-5, atol=0
    ):
        bias = bias.values
    if (given := zeros.astype(int) if bias is None else as_constant(bias)) is None:
        raise Unsupported("its bias is computed at run time; it must be a constant")
    counts = zeros + given.ravel()
    if given.dtype.kind != "i":  # Integers are in the accumulator's units already, as a QOperator's are.
        counts[abs(counts) < _NEGLIGIBLE] = 0
        kernel = _with_room_for(counts, kernel, step)
        counts = _in_units(counts, step * kernel.scale.ravel())
    if not abs(counts).max() < 2**40:
        raise Unsupported("its bias is not finite, or far too large for its scales")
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
    window = windows.sliding(attributes, kernel.values.shape[2:], x.shape)
    return _layer(build, x, kernel, bias, window, attributes.get("group", 1), dense=False)


@windows.on_lines_too
def transposed_convolution(
    build: Builder, attributes: Attributes, x: Any, weights: Value, bias: Value | None = None
) -> Value:
    """Lower ConvTranspose, whose weights are (inputs, outputs / groups, height, width)."""
    if not isinstance(weights, Weights):
        raise Unsupported(f"its weights are floats; {QUANTISE}, in QDQ form, since QOperator leaves it out")
    (values, scale), groups = weights, attributes.get("group", 1)
    window, cut, size = windows.transposed(attributes, values.shape[2:], x.shape)
    values, scale = (
        part.reshape(groups, -1, *part.shape[1:])
        .swapaxes(1, 2)
        .reshape(groups * part.shape[1], -1, *window.kernel)
        for part in np.broadcast_arrays(values, scale)
    )
    if (scale != scale[:, :1, :1, :1]).any():
        raise Unsupported(_OTHER_AXIS)
    phases = upsampling.phases(values, groups, window, x.shape[1:], cut, size)
    if isinstance(bias, Weights):
        bias = Weights(*(part[phases.channels] for part in np.broadcast_arrays(*bias)))
    elif isinstance(bias, np.ndarray):
        bias = bias[phases.channels]
    kernel = Weights(phases.weights, scale[phases.channels, :1, :1, :1])
    out = _layer(build, x, kernel, bias, phases.window, groups, dense=False)
    return build.moved(out, partial(phases.arranged, build))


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
