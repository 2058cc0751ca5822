"""The operators that have weights: convolution and dense layers."""

from functools import partial
from typing import Any

import numpy as np

from senseline.conv import layers
from senseline.conv.geometry import Sliding
from senseline.conv.layer import Conv2d
from senseline.conv.layers import Tensor
from senseline.conv.onnx import windows
from senseline.conv.onnx.values import (
    FLOAT,
    QUANTISE,
    Attributes,
    Builder,
    Pending,
    Real,
    Unsupported,
    Value,
    Weights,
    as_constant,
)
from senseline.conv.requantize import Requantize

_WIDEST_WEIGHT = 255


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
        # A pruned channel's scale may be zero.
        scale = np.maximum(unit / to.scale, np.finfo(np.float32).tiny)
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
    """Lower Gemm or MatMul to a convolution on a single pixel."""
    kernel = _weights(weights)
    if attributes.get("transA") or attributes.get("alpha", 1) != 1 or attributes.get("beta", 1) != 1:
        raise Unsupported("transA, alpha and beta must have their defaults; fold them into the weights")
    if len(x.shape) != 1 or kernel.values.ndim != 2:
        raise Unsupported("only (batch, features) times a matrix is supported; flatten its input first")
    if bias is not None and (added := as_constant(bias)) is not None and added.shape[:-1] not in {(), (1,)}:
        raise Unsupported(f"its bias, {added.shape}, differs along the batch; give one for each output")
    parts = (part if attributes.get("transB") else part.T for part in kernel)
    return _layer(
        build, x, Weights(*(part[..., None, None] for part in parts)), bias, Sliding((1, 1)), 1, dense=True
    )
