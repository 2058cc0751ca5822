"""The plain kernel, for any layer. Each thread computes one result, with a sum of 64 bits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from senseline import gpu
from senseline.conv.conv2d import Conv2d
from senseline.conv.cuda import requantize
from senseline.conv.cuda.requantize import Rounding, requantized
from senseline.gpu import cuda, i64, u32, u64

_THREADS = gpu.block_size(256)


class _Tables(NamedTuple):
    weights: np.ndarray  # The shape is (inputs of a group, height, width, outputs).
    bias: np.ndarray
    scales: np.ndarray
    rounding: Rounding
    group_outputs: np.int64
    zero_point: np.int64
    top: np.int64
    left: np.int64
    stride_down: np.int64
    stride_across: np.int64
    dilation_down: np.int64
    dilation_across: np.int64


@gpu.kernel("wide convolution", _THREADS)
def _convolve(images: np.ndarray, table: _Tables, out: np.ndarray) -> None:
    index, image = u32(cuda.grid(1)), u64(cuda.blockIdx.y)
    inputs, height, width, outputs = table.weights.shape
    pixel, output = u32(index // u32(outputs)), u32(index % u32(outputs))
    row, column = u32(pixel // u32(out.shape[2])), u32(pixel % u32(out.shape[2]))
    if row >= out.shape[1]:
        return
    first, total = u32(output // u32(table.group_outputs)) * inputs, table.bias[output]
    for down in range(height):
        y = row * table.stride_down + down * table.dilation_down - table.top
        for across in range(width):
            x = column * table.stride_across + across * table.dilation_across - table.left
            if 0 <= y < images.shape[2] and 0 <= x < images.shape[3]:
                for channel in range(inputs):
                    value = i64(images[image, u64(first + channel), u64(y), u64(x)]) - table.zero_point
                    total += value * table.weights[u64(channel), u64(down), u64(across), output]
    if out.itemsize < 4:
        total = requantized(total, table.scales[output], table.rounding)
    out[image, row, column, output] = total


def prepare(layer: Conv2d, like: np.ndarray) -> tuple[Callable[[np.ndarray, np.ndarray], None], int]:
    """Return a function that launches the plain kernel, and the scratch bytes for each image, which are 0.

    The function takes images, and writes their results with the channels last.
    """
    sliding = layer.sliding
    arrays = layer.weights.transpose(1, 2, 3, 0), layer.bias, requantize.scales(layer)
    sizes = layer.outputs // layer.groups, layer.input_zero_point, *sliding.padding[:2]
    table = _Tables._make(
        [
            *(gpu.upload(np.ascontiguousarray(array)) for array in arrays),
            requantize.rounding(layer),
            *map(np.int64, (*sizes, *sliding.stride, *sliding.dilation)),
        ]
    )

    def launch(images: np.ndarray, out: np.ndarray) -> None:
        _convolve[gpu.blocks_for(out.size // len(out), _THREADS), len(out)](images, table, out)

    return launch, 0
