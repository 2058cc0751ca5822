"""The kernel for depthwise layers. A thread takes four channels of one column, and walks down some rows.

Each *line* of the input is loaded once. Four neighbouring taps are *woven* into a word for each channel,
which then adds to every window that is *open*: begun, and not yet complete.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, cast

import numpy as np

from senseline import gpu
from senseline.conv.conv2d import Conv2d
from senseline.conv.cuda import channels_last
from senseline.conv.cuda.requantize import Rounding, requantized
from senseline.gpu import Kernel, byte_permute, cuda, device, dot4, i32, i64, load_four, u32, u64

_THREADS = gpu.block_size(128)
_ROWS = 28  # A thread has at most this many results.
_LONGEST = 9  # With a longer side, a thread's weights and sums no longer fit its registers.


class _Tables(NamedTuple):
    weights: np.ndarray  # Fours of channels, by the kernel's row, its quad of columns, and the word.
    bias: np.ndarray  # The zero point's term is folded in.
    scales: np.ndarray
    rounding: Rounding
    fill: np.int32  # This word is four pixels of padding.
    height: np.uint32
    width: np.uint32
    down: np.int32
    across: np.int32
    row_gap: np.int32
    column_gap: np.int32
    top: np.int32
    left: np.int32


@device
def _weave(words: np.ndarray) -> None:
    """Transpose four words of four bytes."""
    a, b = byte_permute(words[0], words[1], 0x5140), byte_permute(words[2], words[3], 0x5140)
    c, d = byte_permute(words[0], words[1], 0x7362), byte_permute(words[2], words[3], 0x7362)
    words[0], words[1] = byte_permute(a, b, 0x5410), byte_permute(a, b, 0x7632)
    words[2], words[3] = byte_permute(c, d, 0x5410), byte_permute(c, d, 0x7632)


@device
def _store_word(sums: np.ndarray, word: int, pixel: np.ndarray) -> None:
    low, high = byte_permute(sums[0], sums[1], 0x40), byte_permute(sums[2], sums[3], 0x40)
    pixel[u64(word)] = byte_permute(low, high, 0x5410)


@device
def _store_singly(sums: np.ndarray, word: int, pixel: np.ndarray) -> None:
    for channel in range(4):
        if 4 * word + channel < len(pixel):
            pixel[u64(4 * word + channel)] = sums[channel]


@cache
def _kernel(
    height: int, width: int, lines: int, size: int, packed: bool, signed: bool
) -> Kernel[np.ndarray, int, _Tables, np.ndarray]:
    """Return the kernel that takes so many new `lines` for each result. Bytes may be `packed` in words."""
    store, flip = _store_word if packed else _store_singly, -0x7F7F7F80 * signed
    quads, windows = -(-width // 4), -(-height // lines)
    taps = height * quads

    @device
    def add_line(
        images: np.ndarray,
        start: int,
        left: int,
        y: int,
        line: int,
        step: int,
        table: _Tables,
        weights: np.ndarray,
        sums: np.ndarray,
    ) -> None:
        words = cuda.local.array(4, np.int32)
        for quad in range(quads):
            for tap in range(4):
                across, value = (4 * quad + tap) * i32(table.column_gap), i32(table.fill)
                if 4 * quad + tap < width and u32(y) < table.height and u32(left + across) < table.width:
                    value = i32(images[u64(start + across * step)])
                words[tap] = i32(value ^ flip)
            _weave(words)
            for age in range(windows):
                for channel in range(4 if age * lines + line < height else 0):
                    factors = weights[(age * lines + line) * quads + quad, channel]
                    sums[age, channel] = dot4(words[channel], factors, sums[age, channel])

    @gpu.kernel("depthwise convolution", _THREADS, (height, width, lines, size, packed, signed))
    def convolve(images: np.ndarray, pixel_words: int, table: _Tables, out: np.ndarray) -> None:
        index, fours = u32(cuda.grid(1)), u32(len(table.bias) >> 2)
        column, word = u32(index // fours), i64(u32(index % fours))
        first, x = i64(u32(column // u32(out.shape[2]))) * _ROWS, i64(u32(column % u32(out.shape[2])))
        if first >= out.shape[1]:
            return
        weights, sums = cuda.local.array((taps, 4), np.int32), cuda.local.array((windows, 4), np.int32)
        done, bias, scales = (
            cuda.local.array(4, np.int32),
            load_four(table.bias, word),
            cuda.local.array(4, np.float32),
        )
        for tap in range(taps):
            weights[tap, 0], weights[tap, 1], weights[tap, 2], weights[tap, 3] = load_four(
                table.weights, tap * i64(fours) + word
            )
        for channel in range(4):
            scales[channel] = table.scales[u64(4 * word + channel)]
            for age in range(windows):
                sums[age, channel] = bias[channel]

        left, above = x * i32(table.across) - i32(table.left), cuda.blockIdx.y * i64(table.height)
        for newest in range(first, min(first + _ROWS, out.shape[1]) + windows - 1):
            for line in range(lines):
                y = newest * i32(table.down) - i32(table.top) + line * i32(table.row_gap)
                start = ((above + y) * i64(table.width) + left) * pixel_words + word
                add_line(images, start, left, y, line, pixel_words, table, weights, sums)
            for channel in range(4):
                oldest = sums[windows - 1, channel]
                done[channel] = requantized(oldest, scales[channel], table.rounding) if size < 4 else oldest
                for age in range(windows - 1):
                    sums[windows - 1 - age, channel] = sums[windows - 2 - age, channel]
                sums[0, channel] = bias[channel]
            if newest - windows + 1 >= first:
                store(done, word, out[u64(cuda.blockIdx.y), u64(newest - windows + 1), u64(x)])

    return convolve


def suits(layer: Conv2d, like: np.ndarray) -> bool:
    """Return whether a layer of bytes is depthwise, and of a size for this kernel."""
    fits = max(layer.sliding.kernel) <= _LONGEST and channels_last.copy_bytes(like.shape[1:]) < 2**31
    return layer.groups == layer.inputs == layer.outputs >= 4 and fits  # A thread takes four channels.


def _tables(layer: Conv2d, like: np.ndarray) -> _Tables:
    sliding, spare = layer.sliding, -layer.outputs % 4
    weights = np.pad(layer.weights[:, 0].astype(np.int8), ((0, spare), (0, 0), (0, -sliding.kernel[1] % 4)))
    return _Tables._make(
        [
            gpu.upload(weights.view(np.int32).transpose(1, 2, 0).ravel()),
            *channels_last.channel_tables(layer, like.dtype, spare),
            *map(np.uint32, like.shape[2:]),
            *map(np.int32, (*sliding.stride, *sliding.dilation, *sliding.padding[:2])),
        ]
    )


def prepare(layer: Conv2d, like: np.ndarray) -> tuple[Callable[[np.ndarray, np.ndarray], None], int]:
    """Return a function that launches the kernel, and the scratch bytes that it may need for each image.

    The function takes images, and writes their results with the channels last.
    """
    sliding, size = layer.sliding, layer.output_type(like.dtype).itemsize
    height, width = sliding.kernel
    lines = min(sliding.stride[0], height) if sliding.dilation[0] == 1 else height  # Else windows share none.
    table, packed = gpu.Argument(_tables(layer, like)), size == 1 and layer.outputs % 4 == 0
    convolve = _kernel(height, width, lines, size, packed, like.dtype == np.int8)

    def launch(images: np.ndarray, out: np.ndarray) -> None:
        words, pixel_bytes = channels_last.words_of(images, 4)
        jobs = gpu.blocks_for(out.shape[1], _ROWS) * out.shape[2] * gpu.blocks_for(layer.outputs, 4)
        convolve[gpu.blocks_for(jobs, _THREADS), len(out)](
            words, pixel_bytes // 4, cast(_Tables, table), out.view(np.int32) if packed else out
        )

    return launch, channels_last.copy_bytes(like.shape[1:])
