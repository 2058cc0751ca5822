"""Copying images of any layout into padded planes of words. A word holds four channels of one pixel."""

from typing import NamedTuple

import numpy as np

from senseline import gpu
from senseline.gpu import cuda, u32, u64

_THREADS = gpu.block_size(256)


class Padding(NamedTuple):
    """How to pad an image.

    XOR with `flip` makes signed pixels unsigned, and the zero point moves with them.
    """

    top: np.int32
    left: np.int32
    channels: np.uint32  # This counts the input channels of one group.
    planes: np.uint32  # This counts the planes of one group.
    fill: np.uint32
    flip: np.uint32


@gpu.kernel("convolution's padding", _THREADS)
def _pad(images: np.ndarray, how: Padding, out: np.ndarray) -> None:
    _, planes, height, width = out.shape
    index, image = u32(cuda.grid(1)), u64(cuda.blockIdx.y)
    line, column = u32(index // u32(width)), u32(index % u32(width))
    plane, row = u32(line // u32(height)), u32(line % u32(height))
    if plane >= planes:
        return
    y, x, first = row - int(how.top), column - int(how.left), 4 * u32(plane % how.planes)
    inside, word = 0 <= y < images.shape[2] and 0 <= x < images.shape[3], u32(0)
    for byte in range(4):
        value = u32(how.fill)
        if inside and first + byte < how.channels:
            channel = u32(plane // how.planes) * u32(how.channels) + first + byte
            value = u32(u32(images[image, u64(channel), u64(y), u64(x)]) & 255 ^ how.flip)
        word = u32(word | value << 8 * byte)
    out[image, plane, row, column] = word


def pad(images: np.ndarray, how: Padding, out: np.ndarray) -> None:
    """Fill the (batch, planes, height, width) words of `out`."""
    _pad[gpu.blocks_for(out.size // len(out), _THREADS), len(out)](images, how, out)
