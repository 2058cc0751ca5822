"""Copying a band of an image into its padding, as bytes of the sign and in the order that the steps read.

Rows are written from left to right and top to bottom, so a vector may run on past its end.
"""

import numpy as np

from senseline.conv.cpu.setup import Setup
from senseline.simd import I32, Pointer, inline, load_widened, recast, routine, store
from senseline.simd.rows import copy_bytes, fill_bytes

_LANES = I32.lanes


@inline
def _interleave(source: Pointer, channels: int, setup: Setup, target: Pointer) -> None:
    """Interleave a row of up to four planes, as four bytes to a pixel. A missing plane repeats the last."""
    stride, width, flips = setup.channel_stride, setup.width, setup.flip * 0x01010101
    b, c, d = (
        source + min(1, channels - 1) * stride,
        source + min(2, channels - 1) * stride,
        source + min(3, channels - 1) * stride,
    )
    words = recast(target, np.int32)
    if width < _LANES:
        for x in range(width):
            words[x] = (source[x] | b[x] << 8 | c[x] << 16 | d[x] << 24) ^ flips
        return
    for x in range(0, width, _LANES):
        offset = min(x, width - _LANES)
        low, high = (
            load_widened(source + offset) | load_widened(b + offset) << 8,
            load_widened(c + offset) << 16,
        )
        store(words + offset, (low | high | load_widened(d + offset) << 24) ^ flips)


@inline
def _gather(source: Pointer, setup: Setup, target: Pointer) -> None:
    """Copy a row from any layout to channels last."""
    channels, width, flip, across, stride = (
        setup.channels,
        setup.width,
        setup.flip,
        setup.column_stride,
        setup.channel_stride,
    )
    if across == channels and (stride == 1 or channels == 1):
        copy_bytes(source, target, width * channels, flip)
    elif channels == 3 and across == 1:  # With a constant count, LLVM finds the shuffles.
        for x in range(width):
            for channel in range(3):
                target[3 * x + channel] = source[channel * stride + x] ^ flip
    else:
        for x in range(width):
            for channel in range(channels):
                target[x * channels + channel] = source[channel * stride + x * across] ^ flip


@routine
def pad_band(image: Pointer, first: int, rows: int, setup: Setup, out: Pointer) -> None:
    """Write `rows` padded rows, from the image's row `first`, which may lie above it."""
    pixel = 4 if setup.blocked else setup.channels
    pitch, before, inside = setup.padded_width * pixel, setup.left * pixel, setup.width * pixel
    for channel in range(0, setup.channels if setup.blocked else 1, 4):
        for row in range(rows):
            offset = out + channel // 4 * setup.plane + row * pitch
            if not 0 <= first + row < setup.height:
                fill_bytes(offset, pitch, setup.fill)
                continue
            source = image + channel * setup.channel_stride + (first + row) * setup.row_stride
            fill_bytes(offset, before, setup.fill)
            if setup.blocked:
                _interleave(source, setup.channels - channel, setup, offset + before)
            else:
                _gather(source, setup, offset + before)
            fill_bytes(offset + before + inside, pitch - before - inside, setup.fill)
