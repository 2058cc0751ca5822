"""The operators that slide a window: convolution, dense layers, pooling and reductions.

A file's images have their channels last and the layers' first, so each is lowered between two transpositions.
Those cost nothing, as the cpu back end keeps channels last in memory.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tflite

from senseline.conv import window as geometry
from senseline.conv.conv2d import Conv2d
from senseline.conv.network import ops, upsampling
from senseline.conv.network.builder import (
    BYTES,
    Builder,
    Unsupported,
    axis_of,
    check_convolution,
    reduced_shape,
)
from senseline.conv.network.litert.nodes import QUANTISE, Node, Slot
from senseline.conv.network.ops import Scaling, Tensor
from senseline.conv.requantize import Requantize
from senseline.conv.window import Sliding

_FIRST, CHANNELS_LAST = (2, 0, 1), (1, 2, 0)
#: Dividing by this moves an average that is a tie away from zero, and carries no other across one.
_UNDER_ONE = 1 - 2.0**-23
_MOST_AVERAGED = 2**13  # That holds for windows of up to this many values.


def image_of(build: Builder, x: Tensor) -> Tensor:
    """Return one of the file's images with its channels first."""
    if len(x.shape) != 3:
        raise Unsupported(f"its input, {x.shape}, is not an image")
    return build.transposed(x, _FIRST)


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
    if abs(slot.zero_points).max() > 255:
        raise Unsupported("a zero point of its weights is not of 8 bits")
    weights = np.moveaxis(slot.values, axis, 0)
    return weights - slot.zero_points.astype(np.int16).reshape(-1, *[1] * (weights.ndim - 1))


def _convolved(
    build: Builder, node: Node, image: Tensor, weights: np.ndarray, window: Sliding, channels: Any = ...
) -> Tensor:
    """Emit the layer of a node whose inputs are an activation, weights and perhaps a bias.

    Each of the layer's outputs has the bias and the scale of one of the node's `channels`.
    """
    x, kernel, bias = map(node.optional, range(3))
    if bias and bias.dtype != np.int32:
        raise Unsupported(f"its bias is {bias.type}; {QUANTISE}")
    scale = x.scaling.scale * kernel.scales / node.output.scaling.scale
    # A pruned channel's scale may be zero.
    scale = np.where(scale == 0, np.finfo(np.float32).tiny, scale)
    layer = Conv2d(
        weights,
        bias.values.ravel()[channels] if bias else None,
        window.stride,
        window.padding,
        window.dilation,
        max(image.shape[0] // weights.shape[1], 1),
        x.scaling.zero_point,
        node.output.rounding(
            node.option("FusedActivationFunction"), scale[channels] if scale.size > 1 else scale
        ),
    )
    check_convolution(layer, image)
    shape = layer.outputs, *window.output(image.shape[1:])
    return build.add(ops.Convolution, [image], shape, node.output.dtype, layer)


def dilated(build: Builder, node: Node, x: Tensor, gaps: Sequence[int]) -> Tensor:
    """Lower CONV_2D or DEPTHWISE_CONV_2D of `x`, with its dilation multiplied by `gaps`."""
    weights = _weights(node.inputs[1], 0 if node.operator == "CONV_2D" else 3)
    weights = weights.transpose(0, 3, 1, 2) if node.operator == "CONV_2D" else weights
    image, own = image_of(build, x), [node.option(f"Dilation{axis}Factor") for axis in "HW"]
    window = _window(node, weights.shape[2:], image, own)
    if max(gaps) > 1 or min(gaps) < 1:
        padding = np.multiply(window.padding, [*gaps, *gaps]).tolist()
        window = geometry.sliding(window.kernel, 1, np.multiply(own, gaps).tolist(), padding)
    return build.transposed(_convolved(build, node, image, weights, window), CHANNELS_LAST)


def convolution(build: Builder, node: Node) -> Tensor:
    return dilated(build, node, node.inputs[0].tensor, (1, 1))


def transposed_convolution(build: Builder, node: Node) -> Tensor:
    """Lower TRANSPOSE_CONV, whose padding is that of the convolution from its result to its input."""
    _, kernel, x, *bias = node.inputs
    image, weights = image_of(build, x.tensor), _weights(kernel, 0).transpose(0, 3, 1, 2)
    size = node.result_size(0, slice(1, 3))
    window = _window(node, weights.shape[2:], Tensor((1, *size), image.dtype))
    if (weights.shape[1], *window.output(size)) != image.shape:
        raise Unsupported(f"its result's size, {tuple(size)}, or its weights do not fit its input")
    phases = upsampling.phases(weights, 1, window, image.shape[1:], window.padding[:2], size)
    plain = node._replace(inputs=[x, kernel, *bias])
    out = _convolved(build, plain, image, phases.weights, phases.window, phases.channels)
    return build.transposed(phases.arranged(build, out), CHANNELS_LAST)


def dense(build: Builder, node: Node) -> Tensor:
    """Lower FULLY_CONNECTED to a convolution, with a pixel for each row of the input."""
    if node.option("WeightsFormat"):
        raise Unsupported("its weights are shuffled")
    x, weights = node.inputs[0].tensor, _weights(node.inputs[1], 0)
    rows = build.reshaped(x, (1, math.prod(x.shape) // weights.shape[1], weights.shape[1]))
    out = _convolved(build, node, build.transposed(rows, _FIRST), weights[..., None, None], Sliding((1, 1)))
    return build.reshaped(
        build.transposed(out, CHANNELS_LAST),
        (*x.shape[:-1], len(weights)) if node.option("KeepNumDims") else (len(weights),),
    )


def pool(build: Builder, node: Node) -> Tensor:
    """Lower MAX_POOL_2D, or AVERAGE_POOL_2D, which rounds the mean of the bytes with ties away from zero."""
    if node.inputs[0].scaling != node.output.scaling:
        raise Unsupported("its input and its result are scaled differently")
    image, limits = (
        image_of(build, node.inputs[0].tensor),
        node.output.rounding(node.option("FusedActivationFunction")),
    )
    window = _window(node, (node.option("FilterHeight"), node.option("FilterWidth")), image)
    shape, dtype = (image.shape[0], *window.output(image.shape[1:])), image.dtype
    if node.operator == "MAX_POOL_2D":
        out = build.add(ops.MaxPool, [image], shape, dtype, window)
        if limits.high - limits.low < 255:
            out = build.looked_up(out, ops.byte_values(dtype).clip(limits.low, limits.high).astype(dtype))
        return build.transposed(out, CHANNELS_LAST)
    if (counts := geometry.counts(window, image.shape[1:])).max() > _MOST_AVERAGED:
        raise Unsupported(f"its window has over {_MOST_AVERAGED:,} values; use MEAN")
    result = Requantize(_UNDER_ONE, 0, dtype, limits=(limits.low, limits.high))
    return build.transposed(
        build.averaged(image, window, counts, Scaling(np.float32(1), 0), result), CHANNELS_LAST
    )


def _axes(node: Node) -> list[int]:
    return sorted(
        {axis_of(axis, node.inputs[0].tensor.shape) for axis in node.inputs[1].values.ravel().tolist()}
    )


def mean(build: Builder, node: Node) -> Tensor:
    """Lower MEAN: the sum times one factor, to which the zero point is added before it is rounded."""
    x, given, wanted = node.inputs[0].tensor, node.inputs[0].scaling, node.output.scaling
    row = build.as_row(x, over := _axes(node))
    factor = Scaling(1 / np.float32(row.shape[2]) * (given.scale / wanted.scale), given.zero_point)
    result = Requantize(1, 0, node.output.dtype)
    out = build.averaged(
        row, Sliding(row.shape[1:]), np.ones((1, 1), np.float32), factor, result, wanted.zero_point
    )
    return build.reshaped(out, reduced_shape(x.shape, over, node.option("KeepDims")))


def greatest(build: Builder, node: Node) -> Tensor:
    if node.output.dtype in BYTES and node.inputs[0].scaling != node.output.scaling:
        raise Unsupported("its input and its result are scaled differently")
    return build.greatest(node.inputs[0].tensor, _axes(node), node.option("KeepDims"))


def arg_max(build: Builder, node: Node) -> Tensor:
    [axis] = _axes(node)
    return build.arg_max(node.inputs[0].tensor, axis, False, node.output.dtype)


OPERATORS: dict[str, Callable[[Builder, Node], Any]] = {
    "CONV_2D": convolution,
    "DEPTHWISE_CONV_2D": convolution,
    "FULLY_CONNECTED": dense,
    "AVERAGE_POOL_2D": pool,
    "MAX_POOL_2D": pool,
    "MEAN": mean,
    "REDUCE_MAX": greatest,
    "ARG_MAX": arg_max,
    "TRANSPOSE_CONV": transposed_convolution,
}
