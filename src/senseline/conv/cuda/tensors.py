"""The kernel for tensor cores, in which a warp sums 32 pixels by 64 outputs.

A window is a list of *chunks*, each 16 channels of one tap. In a *step*, each lane of a group loads one
chunk, which serves two instructions. The weights are ordered to match, and so that a lane's outputs adjoin.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np

from senseline import gpu
from senseline.conv.conv2d import Conv2d
from senseline.conv.cuda import channels_last
from senseline.conv.cuda.channels_last import CHUNK
from senseline.conv.cuda.requantize import Rounding, requantized
from senseline.gpu import Kernel, add_byte_products, cuda, device, i32, i64, load_four, store_four, u32, u64

_THREADS = 128
_ROWS, _OUTPUTS = 4, 16  # A lane has this many pixels, which are 8 apart, and this many outputs of each.
_BLOCK_PIXELS, _BLOCK_OUTPUTS = _THREADS // 4 * _ROWS, 4 * _OUTPUTS
_LEAST_INPUTS = 8  # With fewer, most of a chunk would be zeros.


class _Tables(NamedTuple):
    weights: np.ndarray  # Fours, by block of outputs, step, pair of a lane's outputs, and lane.
    chunks: np.ndarray  # A four for each: its row and column in the window, and its offset in fours.
    bias: np.ndarray  # The zero point's term is folded in.
    scales: np.ndarray
    rounding: Rounding
    fill: np.int32  # This word is four pixels of padding.
    outputs: np.uint32
    pixel_chunks: np.uint32
    height: np.uint32
    width: np.uint32
    out_height: np.uint32
    out_width: np.uint32
    down: np.int32
    across: np.int32
    top: np.int32
    left: np.int32


@device
def _find_windows(first: int, pixels: int, table: _Tables, corners: np.ndarray, starts: np.ndarray) -> None:
    """Write the corner of each of a lane's windows, and the four at which it starts."""
    for row in range(_ROWS):
        pixel = u32(min(first + 8 * row, pixels - 1))
        line = u32(pixel // table.out_width)
        y = i32(u32(line % table.out_height)) * table.down - table.top
        x = i32(u32(pixel % table.out_width)) * table.across - table.left
        corners[row, 0], corners[row, 1] = y, x
        above = i64(u32(line // table.out_height)) * i64(table.height) + y
        starts[row] = (above * i64(table.width) + x) * i64(table.pixel_chunks)


@device
def _add_step(words: np.ndarray, table: _Tables, first_weight: int, sums: np.ndarray) -> None:
    for pair in range(_OUTPUTS // 2):
        weights, left, right = load_four(table.weights, first_weight + 32 * pair), 2 * pair, 2 * pair + 1
        for upper in range(0, _ROWS, 2):
            lower = upper + 1
            found = sums[upper, left], sums[upper, right], sums[lower, left], sums[lower, right]
            rows = words[upper, 0], words[lower, 0], words[upper, 1], words[lower, 1]
            found = add_byte_products(rows, (weights[0], weights[1]), found)
            rows = words[upper, 2], words[lower, 2], words[upper, 3], words[lower, 3]
            found = add_byte_products(rows, (weights[2], weights[3]), found)
            sums[upper, left], sums[upper, right], sums[lower, left], sums[lower, right] = found


@device
def _store_fours(sums: np.ndarray, row: int, size: int, start: int, count: int, out: np.ndarray) -> None:
    """Store a pixel's values of `size` bytes to flat words, from the value at `start`."""
    each, packed = 4 // size, cuda.local.array(4, np.int32)
    for four in range(size):
        for word in range(4):
            packed[word] = 0
            for place in range(each):
                value = sums[row, (4 * four + word) * each + place] & (1 << 8 * size) - 1
                packed[word] = i32(packed[word] | value << 8 * size * place)
        store_four(out, (start >> 4) * size + four, (packed[0], packed[1], packed[2], packed[3]))


@device
def _store_singly(sums: np.ndarray, row: int, size: int, start: int, count: int, out: np.ndarray) -> None:
    for output in range(_OUTPUTS):
        if output < count:
            out[u64(start + output)] = sums[row, output]


@cache
def _kernel(size: int, whole: bool, signed: bool) -> Kernel[np.ndarray, int, _Tables, np.ndarray]:
    """Return the kernel for results of `size` bytes. With `whole`, a lane has all its outputs or none."""
    store, flip = _store_fours if whole else _store_singly, -0x7F7F7F80 * signed

    @gpu.kernel("convolution", _THREADS, constants=(size, whole, signed), since=80)
    def convolve(images: np.ndarray, pixels: int, table: _Tables, out: np.ndarray) -> None:
        blocks, steps = u32(len(table.bias) // _BLOCK_OUTPUTS), i32(len(table.chunks) >> 4)
        tile, block = u32(u32(cuda.blockIdx.x) // blocks), u32(u32(cuda.blockIdx.x) % blocks)
        lane = cuda.threadIdx.x & 31
        first = i64(tile) * _BLOCK_PIXELS + (cuda.threadIdx.x & -32) + (lane >> 2)
        channel = i64(block) * _BLOCK_OUTPUTS + (lane & 3) * _OUTPUTS
        corners, starts = cuda.local.array((_ROWS, 2), np.int32), cuda.local.array(_ROWS, np.int64)
        sums, words = cuda.local.array((_ROWS, _OUTPUTS), np.int32), cuda.local.array((_ROWS, 4), np.int32)
        _find_windows(first, pixels, table, corners, starts)
        for output in range(_OUTPUTS):
            for row in range(_ROWS):
                sums[row, output] = table.bias[u64(channel + output)]

        for step in range(steps):
            down, across, offset, _ = load_four(table.chunks, 4 * step + (lane & 3))
            for row in range(_ROWS):
                four: Any = table.fill, table.fill, table.fill, table.fill
                if u32(corners[row, 0] + down) < table.height and u32(corners[row, 1] + across) < table.width:
                    four = load_four(images, starts[row] + offset)
                words[row, 0], words[row, 1] = four[0] ^ flip, four[1] ^ flip
                words[row, 2], words[row, 3] = four[2] ^ flip, four[3] ^ flip
            _add_step(words, table, (i64(block) * steps + step) * 16 * _OUTPUTS + lane, sums)

        for output in range(_OUTPUTS if size < 4 else 0):
            scale = table.scales[u64(channel + output)]
            for row in range(_ROWS):
                sums[row, output] = requantized(sums[row, output], scale, table.rounding)
        for row in range(_ROWS):
            pixel, outputs = first + 8 * row, i64(table.outputs)
            if pixel < pixels and channel < outputs:
                store(sums, row, size, pixel * outputs + channel, outputs - channel, out)

    return convolve


def suits(layer: Conv2d, like: np.ndarray) -> bool:
    """Return whether this kernel would serve a layer of bytes well, on the current GPU."""
    fits = channels_last.copy_bytes((layer.inputs, *layer.sliding.padded(like.shape[2:]))) < 2**31
    return layer.groups == 1 and layer.inputs >= _LEAST_INPUTS and fits and gpu.has_tensor_cores()


def _tables(layer: Conv2d, like: np.ndarray) -> _Tables:
    sliding, chunks, spare = (
        layer.sliding,
        gpu.blocks_for(layer.inputs, CHUNK),
        -layer.outputs % _BLOCK_OUTPUTS,
    )
    y, x, chunk = np.indices((*sliding.kernel, chunks)).reshape(3, -1) * np.c_[[*sliding.dilation, 1]]
    places = np.column_stack([y, x, (y * like.shape[3] + x) * chunks + chunk, 0 * y])
    weights = np.pad(layer.weights.astype(np.int8), ((0, spare), (0, -layer.inputs % CHUNK), (0, 0), (0, 0)))
    weights = weights.transpose(0, 2, 3, 1).reshape(len(weights), -1, CHUNK)
    weights = np.pad(weights, ((0, 0), (0, -len(places) % 4), (0, 0)))
    # An output is its block, its lane's place, its pair and its half. The last two make the lane's group.
    ordered = weights.reshape(len(weights) // _BLOCK_OUTPUTS, 4, _OUTPUTS // 2, 2, -1, 4 * CHUNK)
    arrays = (
        ordered.transpose(0, 4, 2, 1, 3, 5).ravel().view(np.int32),
        np.pad(places, ((0, -len(places) % 4), (0, 0))).astype(np.int32).ravel(),
    )
    sizes = layer.outputs, chunks, *like.shape[2:], *sliding.output(like.shape[2:])
    return _Tables._make(
        [
            *map(gpu.upload, arrays),
            *channels_last.channel_tables(layer, like.dtype, spare),
            *map(np.uint32, sizes),
            *map(np.int32, (*sliding.stride, *sliding.padding[:2])),
        ]
    )


def prepare(layer: Conv2d, like: np.ndarray) -> tuple[Callable[[np.ndarray, np.ndarray], None], int]:
    """Return a function that launches the kernel, and the scratch bytes that it may need for each image.

    The function takes images, and writes their results with the channels last.
    """
    table, whole = gpu.Argument(_tables(layer, like)), layer.outputs % _OUTPUTS == 0
    convolve = _kernel(layer.output_type(like.dtype).itemsize, whole, like.dtype == np.int8)

    def launch(images: np.ndarray, out: np.ndarray) -> None:
        pixels, flat = out.size // layer.outputs, out.reshape(-1)
        blocks = gpu.blocks_for(pixels, _BLOCK_PIXELS) * gpu.blocks_for(layer.outputs, _BLOCK_OUTPUTS)
        words, _ = channels_last.words_of(images, CHUNK)
        convolve[blocks](words, pixels, cast(_Tables, table), flat.view(np.int32) if whole else flat)

    return launch, channels_last.copy_bytes(like.shape[1:])
