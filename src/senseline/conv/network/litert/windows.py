"""The operators that slide a window: convolution, dense layers, pooling and means.

A file's images have their channels last and the layers' first, so each is lowered between two transpositions.
Those cost nothing, as the cpu back end keeps channels last in memory.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tflite

from senseline.conv import window as geometry
from senseline.conv.conv2d import Conv2d
from senseline.conv.network import ops
from senseline.conv.network.builder import BYTES, Builder, Unsupported, axis_of, check_convolution
from senseline.conv.network.litert.nodes import QUANTISE, Node, Slot
from senseline.conv.network.ops import Scaling, Tensor
from senseline.conv.requantize import Requantize
from senseline.conv.window import Sliding

_FIRST, _LAST = (2, 0, 1), (1, 2, 0)
#: Dividing by this moves an average that is a tie away from zero, and carries no other across one.
_UNDER_ONE = 1 - 2.0**-23
_MOST_AVERAGED = 2**13  # That holds for windows of up to this many values.


def _image(build: Builder, slot: Slot) -> Tensor:
    if len(slot.tensor.shape) != 3:
        raise Unsupported(f"its input, {slot.tensor.shape}, is not an image")
    return build.transposed(slot.tensor, _FIRST)


def _window(node: Node, kernel: Any, image: Tensor, dilation: Any = 1) -> Sliding:
    window = geometry.sliding(kernel, (node.option("StrideH"), node.option("StrideW")), dilation, 0)
    same = node.option("Padding") == tflite.Padding.SAME
    return geometry.with_same_padding(window, image.shape[1:]) if same else window


def _weights(slot: Slot, axis: int) -> np.ndarray:
    """Return weights less their zero point, with the output channels moved from `axis` to the front."""
    if slot.dtype not in BYTES:
        raise Unsupported(f"its weights are {slot.type}; {QUANTISE}")
    if slot.scales.size != 1 and (slot.scales.size, slot.axis) != (slot.shape[axis], axis):
        raise Unsupported("its weights have neither one scale, nor one for each output channel")
    weights = np.moveaxis(slot.values, axis, 0).astype(np.int64)
    return weights - slot.zero_points.reshape(-1, *[1] * (weights.ndim - 1))


def _convolved(build: Builder, node: Node, image: Tensor, weights: np.ndarray, window: Sliding) -> Tensor:
    """Emit the layer of a node whose inputs are an activation, weights and perhaps a bias."""
    x, kernel, bias = map(node.optional, range(3))
    if bias and bias.dtype != np.int32:
        raise Unsupported(f"its bias is {bias.type}; {QUANTISE}")
    scale = x.scaling.scale * kernel.scales / node.output.scaling.scale
    # A pruned channel's scale may be zero.
    scale = np.where(scale == 0, np.finfo(np.float32).tiny, scale)
    layer = Conv2d(
        weights,
        bias.values.ravel() if bias else None,
        window.stride,
        window.padding,
        window.dilation,
        max(image.shape[0] // weights.shape[1], 1),
        x.scaling.zero_point,
        node.output.rounding(node.option("FusedActivationFunction"), scale),
    )
    check_convolution(layer, image)
    shape = layer.outputs, *window.output(image.shape[1:])
    return build.transposed(build.add(ops.Convolution, [image], shape, node.output.dtype, layer), _LAST)


def convolution(build: Builder, node: Node) -> Tensor:
    """Lower CONV_2D, or DEPTHWISE_CONV_2D, whose weights have the output channels last."""
    weights = _weights(node.inputs[1], 0 if node.operator == "CONV_2D" else 3)
    weights = weights.transpose(0, 3, 1, 2) if node.operator == "CONV_2D" else weights
    image, dilation = _image(build, node.inputs[0]), (node.option(f"Dilation{a}Factor") for a in "HW")
    return _convolved(build, node, image, weights, _window(node, weights.shape[2:], image, tuple(dilation)))


def dense(build: Builder, node: Node) -> Tensor:
    """Lower FULLY_CONNECTED to a convolution, with a pixel for each row of the input."""
    if node.option("WeightsFormat"):
        raise Unsupported("its weights are shuffled")
    x, weights = node.inputs[0].tensor, _weights(node.inputs[1], 0)
    rows = build.reshaped(x, (1, math.prod(x.shape) // weights.shape[1], weights.shape[1]))
    out = _convolved(build, node, build.transposed(rows, _FIRST), weights[..., None, None], Sliding((1, 1)))
    return build.reshaped(
        out, (*x.shape[:-1], len(weights)) if node.option("KeepNumDims") else (len(weights),)
    )


def pool(build: Builder, node: Node) -> Tensor:
    """Lower MAX_POOL_2D, or AVERAGE_POOL_2D, which rounds the mean of the bytes with ties away from zero."""
    if node.inputs[0].scaling != node.output.scaling:
        raise Unsupported("its input and its result are scaled differently")
    image, limits = (
        _image(build, node.inputs[0]),
        node.output.rounding(node.option("FusedActivationFunction")),
    )
    window = _window(node, (node.option("FilterHeight"), node.option("FilterWidth")), image)
    shape, dtype = (image.shape[0], *window.output(image.shape[1:])), image.dtype
    if node.operator == "MAX_POOL_2D":
        out = build.add(ops.MaxPool, [image], shape, dtype, window)
        if limits.high - limits.low < 255:
            out = build.looked_up(out, ops.byte_values(dtype).clip(limits.low, limits.high).astype(dtype))
        return build.transposed(out, _LAST)
    if (counts := geometry.counts(window, image.shape[1:])).max() > _MOST_AVERAGED:
        raise Unsupported(f"its window has over {_MOST_AVERAGED:,} values; use MEAN")
    result = Requantize(_UNDER_ONE, 0, dtype, limits=(limits.low, limits.high))
    return build.transposed(build.averaged(image, window, counts, Scaling(np.float32(1), 0), result), _LAST)


def mean(build: Builder, node: Node) -> Tensor:
    """Lower MEAN: the sum times one factor, to which the zero point is added before it is rounded."""
    x, given, wanted = node.inputs[0].tensor, node.inputs[0].scaling, node.output.scaling
    over = sorted({axis_of(axis, x.shape) for axis in node.inputs[1].values.ravel().tolist()})
    kept = [axis for axis in range(len(x.shape)) if axis not in over]
    count, channels = (math.prod(x.shape[axis] for axis in axes) for axes in (over, kept))
    rows = build.reshaped(build.transposed(x, over + kept), (1, count, channels))
    factor = Scaling(1 / np.float32(count) * (given.scale / wanted.scale), given.zero_point)
    result = Requantize(1, 0, node.output.dtype)
    settings = Sliding((1, count)), np.ones((1, 1), np.float32), factor, result, wanted.zero_point
    out = build.averaged(build.transposed(rows, _FIRST), *settings)
    sizes = [size if axis in kept else 1 for axis, size in enumerate(x.shape)]
    return build.reshaped(out, sizes if node.option("KeepDims") else [sizes[axis] for axis in kept])


OPERATORS: dict[str, Callable[[Builder, Node], Any]] = {
    "CONV_2D": convolution,
    "DEPTHWISE_CONV_2D": convolution,
    "FULLY_CONNECTED": dense,
    "AVERAGE_POOL_2D": pool,
    "MAX_POOL_2D": pool,
    "MEAN": mean,
}
