"""Copying a band of an image into its padding, as bytes of the sign and in the order that the steps read.

Channels come last, and planes that are *turned* get there by a transposition. Or planes are *blocked*: they
are interleaved only four at a time, which is all that a step needs. A padded row is one *run* of pixels. For
a depthwise layer with a stride it has a run for each remainder, so that every tap reads neighbouring bytes.

Rows are written from left to right and top to bottom, so a vector may run on past its end.
"""

import numpy as np

from senseline.conv.cpu.copies import SQUARE, copy_run, transpose
from senseline.conv.cpu.setup import BLOCKED, LANES, TURNED, Setup, Tables
from senseline.simd import (
    U8,
    WIDTH,
    WINDOW,
    Pointer,
    Table,
    inline,
    load,
    load_widened,
    lookup,
    recast,
    routine,
    splat,
    store,
    store_pieces,
    view,
)
from senseline.simd.rows import fill_bytes

# Each 16 bytes have four pixels of three channels. They are closed up, and then stored 12 bytes apart.
_WITHOUT_FOURTHS = Table(
    (np.add.outer(np.arange(0, WIDTH, 16), np.arange(16) * 4 // 3 % 16) % WINDOW).astype(np.uint8).ravel()
)
_TRIPLES = Table(np.arange(WIDTH // 16, dtype=np.int64) * 12)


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
    if width < LANES:
        for x in range(width):
            words[x] = (source[x] | b[x] << 8 | c[x] << 16 | d[x] << 24) ^ flips
        return
    for x in range(0, width, LANES):
        offset = min(x, width - LANES)
        low, high = (
            load_widened(source + offset) | load_widened(b + offset) << 8,
            load_widened(c + offset) << 16,
        )
        store(words + offset, (low | high | load_widened(d + offset) << 24) ^ flips)


@inline
def _gather(source: Pointer, pixels: int, across: int, stride: int, setup: Setup, target: Pointer) -> None:
    """Copy pixels that are `across` apart, with channels that are `stride` apart, to channels last."""
    channels, flip = setup.channels, setup.flip
    if across == channels and (stride == 1 or channels == 1):
        copy_run(source, target, pixels * channels, flip)
    elif stride == 1:
        for x in range(pixels):
            copy_run(source + x * across, target + x * channels, channels, flip)
    elif channels == 3 and across == 1 and pixels >= LANES:
        for x in range(0, pixels, LANES):
            at = source + min(x, pixels - LANES)
            quads = load_widened(at) | load_widened(at + stride) << 8 | load_widened(at + 2 * stride) << 16
            triples = lookup(view(quads, U8), load(_WITHOUT_FOURTHS)) ^ flip
            store_pieces(target + 3 * min(x, pixels - LANES), _TRIPLES, 16, triples)
    else:
        for x in range(pixels):
            for channel in range(channels):
                target[x * channels + channel] = source[channel * stride + x * across] ^ flip


@inline
def _pad_rows(source: Pointer, down: int, rows: int, table: Tables, out: Pointer) -> None:
    """Pad rows that have their channels last already. The borders between two rows are filled as one."""
    setup, run = table.setup[0], table.runs[0]
    pitch, fill, flip, inside = setup.pitch, setup.fill, setup.flip, run.pixels * setup.channels
    fill_bytes(out, run.before, fill)
    out += run.before
    for _ in range(rows):
        copy_run(source, out, inside, flip)
        if pitch - inside <= WIDTH:
            store(out + inside, splat(U8, fill))
        else:
            fill_bytes(out + inside, pitch - inside, fill)
        source, out = source + down, out + pitch


@routine
def pad_band(image: Pointer, first: int, rows: int, table: Tables, out: Pointer) -> None:
    """Write `rows` padded rows, from the image's row `first`, which may lie above it."""
    setup = table.setup[0]
    channels, pitch, fill, blocked = setup.channels, setup.pitch, setup.fill, setup.layout == BLOCKED
    stride, down, across = setup.channel_stride, setup.row_stride, setup.column_stride
    top, bottom = max(first, 0), min(first + rows, setup.height)
    if setup.layout == TURNED and (bottom - top) * setup.width >= SQUARE:
        transpose(image + top * down, channels, (bottom - top) * setup.width, stride, out + setup.plane)
        stride, down, across = 1, setup.width * channels, channels
        image = out + setup.plane - top * down
    is_packed = across == channels and (stride == 1 or channels == 1)
    if is_packed and setup.across == 1 and top < bottom and not blocked:
        fill_bytes(out, (top - first) * pitch, fill)
        _pad_rows(image + top * down, down, bottom - top, table, out + (top - first) * pitch)
        fill_bytes(out + (bottom - first) * pitch, (first + rows - bottom) * pitch, fill)
        return
    for channel in range(0, channels if blocked else 1, 4):
        for row in range(first, first + rows):
            target = out + channel // 4 * setup.plane + (row - first) * pitch
            if not top <= row < bottom:
                fill_bytes(target, pitch, fill)
                continue
            for index in range(setup.runs):
                run = table.runs[index]
                before, pixels, length = run.before, run.pixels, run.length
                source = image + channel * stride + row * down + run.column * across
                fill_bytes(target, before, fill)
                if blocked:
                    _interleave(source, channels - channel, setup, target + before)
                else:
                    _gather(source, pixels, across * setup.across, stride, setup, target + before)
                done = before + pixels * (4 if blocked else channels)
                fill_bytes(target + done, length - done, fill)
                target += length
