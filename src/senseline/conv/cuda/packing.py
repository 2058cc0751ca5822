"""Laying out a layer's tables for the kernel in `tiles`."""

import math
from collections.abc import Callable

import numpy as np

from senseline import gpu
from senseline.conv.conv2d import Conv2d
from senseline.conv.cuda import requantize, tiles
from senseline.conv.cuda.padding import Padding, pad
from senseline.conv.cuda.tiles import CHANNELS, PIXELS, Tables


def _padded_shape(layer: Conv2d, size: tuple[int, ...]) -> tuple[int, ...]:
    """Return the planes, rows and words of a padded image. Rows are long enough for a whole last tile."""
    sliding = layer.sliding
    outputs = gpu.blocks_for(sliding.output(size)[1], PIXELS) * PIXELS
    planes = layer.groups * gpu.blocks_for(layer.weights.shape[1], 4)
    return planes, sliding.padded(size)[0], (outputs - 1) * sliding.stride[1] + sliding.span[1]


def suits(layer: Conv2d, like: np.ndarray) -> bool:
    """Return whether the padded planes of a layer of bytes can be counted in 32 bits."""
    return math.prod(_padded_shape(layer, like.shape[2:])) < 2**31


def _by_column(layer: Conv2d, values: np.ndarray) -> np.ndarray:
    """Reshape (outputs, ...) to (columns, channels, ...), filling each group's last column with zeros."""
    groups = values.reshape(layer.groups, -1, *values.shape[1:])
    spare = [(0, 0), (0, -groups.shape[1] % CHANNELS), *[(0, 0)] * (values.ndim - 1)]
    return np.pad(groups, spare).reshape(-1, CHANNELS, *values.shape[1:])


def _tables(layer: Conv2d, sign_offset: int) -> Tables:
    _, inputs, height, width = layer.weights.shape
    planes = gpu.blocks_for(inputs, 4)
    weights = _by_column(
        layer, np.pad(layer.weights, ((0, 0), (0, -inputs % 4), (0, 0), (0, 0))).astype(np.int8)
    )
    columns = len(weights)
    weights = weights.reshape(columns, CHANNELS // 2, 2, planes, 4, height * width).transpose(
        3, 5, 1, 0, 2, 4
    )
    words = np.ascontiguousarray(weights).reshape(-1, CHANNELS // 2, 8 * columns).view("<i8")
    bias = layer.folded_bias(sign_offset).astype(np.int32)
    arrays = words, _by_column(layer, bias).T, _by_column(layer, requantize.scales(layer)).T
    sizes = columns // layer.groups, layer.outputs // layer.groups, planes, height
    return Tables._make(
        [
            *(gpu.upload(np.ascontiguousarray(array)) for array in arrays),
            requantize.rounding(layer),
            *map(np.uint32, (*sizes, layer.sliding.stride[0], layer.sliding.dilation[0])),
        ]
    )


def prepare(layer: Conv2d, like: np.ndarray) -> tuple[Callable[[np.ndarray, np.ndarray], None], int]:
    """Return a function that launches that kernel, and the scratch bytes that it needs for each image.

    The function takes images, and writes their results with the channels last.
    """
    sliding, flip = layer.sliding, 128 * (like.dtype == np.int8)
    table, shape = _tables(layer, flip), _padded_shape(layer, like.shape[2:])
    numbers = layer.weights.shape[1], table.group_planes, layer.input_zero_point + flip, flip
    padding = Padding._make([*map(np.int32, sliding.padding[:2]), *map(np.uint32, numbers)])
    whole, size = bool(table.group_outputs % CHANNELS == 0), layer.output_type(like.dtype).itemsize
    convolve = tiles.kernel(sliding.kernel[1], sliding.stride[1], sliding.dilation[1], size, whole)

    def launch(images: np.ndarray, out: np.ndarray) -> None:
        padded = gpu.empty((len(images), *shape), np.uint32)
        pad(images, padding, padded)
        jobs = out.shape[1] * gpu.blocks_for(out.shape[2], PIXELS) * table.bias.shape[1]
        convolve[gpu.blocks_for(jobs, tiles.THREADS), len(out)](
            padded, table, out.view(np.int64) if whole else out
        )

    return launch, 4 * math.prod(shape)
