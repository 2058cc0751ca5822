"""Images as words with their channels last. They are read where they lie if they can be, and else copied."""

import math
from typing import Any

import numpy as np

from senseline import gpu
from senseline.conv.conv2d import Conv2d
from senseline.conv.cuda import requantize
from senseline.gpu import cuda, i32, store_four, u32, u64

#: A pixel that is copied is filled up to a multiple of this many channels.
CHUNK = 16
_THREADS = gpu.block_size(256)


@gpu.kernel("convolution's layout", _THREADS)
def _gather(images: np.ndarray, chunks: int, out: np.ndarray) -> None:
    """Write one chunk of a pixel's channels. Neighbouring threads take neighbours in a plane."""
    _, channels, height, width = images.shape
    index, image, pixels = u32(cuda.grid(1)), u64(cuda.blockIdx.y), u32(height * width)
    chunk, pixel = u32(index // pixels), u32(index % pixels)
    if chunk >= chunks:
        return
    y, x, words = u32(pixel // u32(width)), u32(pixel % u32(width)), cuda.local.array(4, np.int32)
    for word in range(4):
        words[word] = 0
        for byte in range(4):
            channel = u64(min(CHUNK * chunk + 4 * word + byte, channels - 1))
            words[word] = i32(i32(words[word]) | (i32(images[image, channel, y, x]) & 255) << 8 * byte)
    store_four(
        out, (cuda.blockIdx.y * pixels + pixel) * chunks + chunk, (words[0], words[1], words[2], words[3])
    )


def copy_bytes(shape: tuple[int, ...]) -> int:
    """Return the size of the copy of an image of (channels, height, width)."""
    return gpu.blocks_for(shape[0], CHUNK) * CHUNK * math.prod(shape[1:])


def channel_tables(layer: Conv2d, dtype: np.dtype, spare: int) -> tuple[Any, ...]:
    """Return the bias and the scales with `spare` more channels, the rounding, and a word of padding."""
    bias = layer.folded_bias(128 * (dtype == np.int8)).astype(np.int32)
    arrays = (gpu.upload(np.pad(each, (0, spare))) for each in (bias, requantize.scales(layer)))
    return *arrays, requantize.rounding(layer), np.full(4, layer.input_zero_point, dtype).view(np.int32)[0]


def words_of(images: np.ndarray, multiple: int) -> tuple[np.ndarray, int]:
    """Return a batch of bytes as flat int32, and the bytes of each pixel, which are a `multiple`."""
    last, channels = images.transpose(0, 2, 3, 1), images.shape[1]
    if channels % multiple == 0 and last.flags.c_contiguous and gpu.is_aligned(last, multiple):
        return last.reshape(-1).view(np.int32), channels
    size, chunks = copy_bytes(images.shape[1:]), gpu.blocks_for(channels, CHUNK)
    words = gpu.empty(len(images) * size // 4, np.int32)
    _gather[gpu.blocks_for(size // CHUNK, _THREADS), len(images)](images, chunks, words)
    return words, chunks * CHUNK
