"""The kernel for bytes without tensor cores, which sums four products to an instruction.

A thread sums a tile of `PIXELS` along a row by `CHANNELS` outputs in registers. Neighbouring threads take
the same pixels and the next channels, so they share the pixels' loads and their stores are contiguous.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from senseline import gpu
from senseline.conv.cuda.requantize import Rounding, requantized
from senseline.gpu import Kernel, cuda, device, dot4, i32, i64, u32, u64

PIXELS, CHANNELS = 8, 8
THREADS = gpu.block_size(128)


class Tables(NamedTuple):
    """A layer, for images of one size. A *column* is `CHANNELS` outputs of one group."""

    weights: np.ndarray  # The shape is (taps, pairs of channels, columns), with two words in each element.
    bias: np.ndarray  # The shape is (channels, columns), and the zero point's term is folded in.
    scales: np.ndarray  # The shape is that of `bias`.
    rounding: Rounding
    group_columns: np.uint32
    group_outputs: np.uint32
    group_planes: np.uint32
    height: np.uint32  # The kernel's height.
    stride: np.uint32  # This and `dilation` are the vertical ones.
    dilation: np.uint32


@device
def _add_tap(
    pixels: np.ndarray, first: int, stride: int, weights: np.ndarray, column: int, sums: np.ndarray
) -> None:
    for pair in range(CHANNELS // 2):
        both = i64(weights[pair, column])
        for pixel in range(PIXELS):
            word = pixels[u64(first + pixel * stride)]
            sums[pixel, 2 * pair] = dot4(word, both, sums[pixel, 2 * pair])
            sums[pixel, 2 * pair + 1] = dot4(word, both >> 32, sums[pixel, 2 * pair + 1])


@device
def _requantize(sums: np.ndarray, table: Tables, column: int) -> None:
    for channel in range(CHANNELS):
        scale = table.scales[channel, column]
        for pixel in range(PIXELS):
            sums[pixel, channel] = requantized(sums[pixel, channel], scale, table.rounding)


@device
def _store_words(sums: np.ndarray, out: np.ndarray, x: int, column: int, size: int, table: Tables) -> None:
    """Store values of `size` bytes to a row of 64-bit words."""
    each = 8 // size
    for pixel in range(PIXELS):
        if x + pixel < len(out):
            for word in range(size):
                packed = i64(0)
                for place in range(each):
                    packed |= (
                        i64(sums[pixel, word * each + place]) & (1 << 8 * size) - 1
                    ) << 8 * size * place
                out[u64(x + pixel), u64(column * size + word)] = i64(packed)


@device
def _store_singly(sums: np.ndarray, out: np.ndarray, x: int, column: int, size: int, table: Tables) -> None:
    """Store value by value, where a group's outputs do not fill its columns."""
    first = u32(column % table.group_columns) * CHANNELS
    start = u32(column // table.group_columns) * u32(table.group_outputs) + first
    for pixel in range(PIXELS):
        for channel in range(CHANNELS):
            if x + pixel < len(out) and first + channel < table.group_outputs:
                out[u64(x + pixel), u64(start + channel)] = sums[pixel, channel]


@cache
def kernel(
    width: int, stride: int, dilation: int, size: int, whole: bool
) -> Kernel[np.ndarray, Tables, np.ndarray]:
    """Return the GPU kernel for weights that are `width` wide, with this horizontal stride and dilation.

    `size` is the bytes in one result, and `whole` says whether every column is full.
    """
    store = _store_words if whole else _store_singly

    @gpu.kernel("convolution", THREADS, constants=(width, stride, dilation, size, whole))
    def convolve(padded: np.ndarray, table: Tables, out: np.ndarray) -> None:
        index, image = u32(cuda.grid(1)), u64(cuda.blockIdx.y)
        columns, across = u32(table.bias.shape[1]), u32((out.shape[2] + PIXELS - 1) // PIXELS)
        tile, column = u32(index // columns), u32(index % columns)
        y, x = u32(tile // across), u32(tile % across * PIXELS)
        if y >= out.shape[1]:
            return
        sums = cuda.local.array((PIXELS, CHANNELS), np.int32)
        for channel in range(CHANNELS):
            for pixel in range(PIXELS):
                sums[pixel, channel] = table.bias[channel, column]

        first_plane, tap = u32(column // table.group_columns * table.group_planes), 0
        for plane in range(i32(table.group_planes)):
            for row in range(i32(table.height)):
                pixels = padded[image, u32(first_plane + plane), u32(y * table.stride + row * table.dilation)]
                for step in range(width):
                    _add_tap(
                        pixels,
                        x * stride + step * dilation,
                        stride,
                        table.weights[u64(tap + step)],
                        column,
                        sums,
                    )
                tap += width

        if size < 4:
            _requantize(sums, table, column)
        store(sums, out[image, y], x, column, size, table)

    return convolve
