"""Weights in the order in which the 8-bit kernel meets them, and where it finds their pixels.

Output channels go in *strips* of a few vectors. A strip's sum is a list of *steps*, each of which
multiplies four neighbouring bytes of the padded image by four weights of every channel. So kernel
size, dilation, groups and the image's layout are all just a table of offsets.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from senseline.conv.cpu.setup import Setup
from senseline.conv.cpu.tiles import LANES, MOST_PIXELS, PIXEL_OFFSET, STRIP_VECTORS, Tables
from senseline.conv.layer import Conv2d
from senseline.simd import WIDTH
from senseline.simd.scratch import aligned_copy

#: The largest weight that is handled. One beyond int8 is split over up to three steps, which covers uint8
#: minus any zero point.
WIDEST_WEIGHT = 3 * 127
# A band's padded input and its output are each held to this, to stay in the second-level cache.
_BAND_BYTES = 256 << 10


class _Packed(NamedTuple):
    weights: np.ndarray
    taps: np.ndarray  # Each step has the kernel's row and column, and the first channel.
    strips: np.ndarray  # Each strip has its first channel, and its numbers of vectors and steps.


def suits(layer: Conv2d, dtype: np.dtype) -> bool:
    """Return whether the 8-bit kernel gives the exact accumulators for `layer` on input of `dtype`."""
    narrow = dtype.itemsize == 1 and abs(layer.weights).max() <= WIDEST_WEIGHT
    return bool(narrow and layer.accumulator(dtype) == np.int32)


def _runs_along_rows(layer: Conv2d) -> bool:
    """Return whether a step may span two pixels' channels, so that RGB wastes no fourth byte."""
    return layer.inputs % 4 != 0 and layer.groups == 1 and layer.sliding.dilation[1] == 1


def _strip(layer: Conv2d, first: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the taps and the (steps, count, 4) weights of `count` output channels from `first`."""
    rows, columns = layer.sliding.kernel
    group_inputs, group_outputs = layer.inputs // layer.groups, layer.outputs // layer.groups
    starts = np.arange(first, min(first + count, layer.outputs)) // group_outputs * group_inputs
    lowest = starts[0] // 4 * 4
    dense = np.zeros((rows, columns, starts[-1] + group_inputs - lowest, count), np.int16)
    for lane, start in enumerate(starts - lowest):
        dense[:, :, start : start + group_inputs, lane] = layer.weights[first + lane].transpose(1, 2, 0)
    if _runs_along_rows(layer):
        dense = dense.reshape(rows, 1, -1, count)
    dense = np.pad(dense, ((0, 0), (0, 0), (0, -dense.shape[2] % 4), (0, 0)))
    left = dense.reshape(-1, 4, count).transpose(0, 2, 1)
    taps = np.indices((*dense.shape[:2], dense.shape[2] // 4)).reshape(3, -1).T * [1, 1, 4] + [0, 0, lowest]

    parts = [(taps[:0], left[:0])]
    while (needed := left.any(axis=(1, 2))).any():
        taps, left = taps[needed], left[needed]
        parts.append((taps, left.clip(-128, 127)))
        left = left - parts[-1][1]
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _pack(layer: Conv2d) -> _Packed:
    strips, taps, weights, first = [], [], [], 0
    while first < layer.outputs:
        # A wider strip would take in more groups, and with them more zeros.
        useful = -(-min(layer.outputs - first, layer.outputs // layer.groups) // LANES)
        vectors = next(count for count in STRIP_VECTORS if count <= useful)
        where, values = _strip(layer, first, vectors * LANES)
        strips.append((first, vectors, len(where)))
        taps.append(where)
        weights.append(values.ravel())
        first += vectors * LANES
    return _Packed(
        aligned_copy(np.concatenate(weights), np.int8), np.concatenate(taps), np.array(strips, np.int32)
    )


_packed: WeakKeyDictionary[Conv2d, _Packed] = WeakKeyDictionary()


def plan(
    layer: Conv2d,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    signed: bool,
    stored_signed: bool,
    sign_offset: int = 0,
) -> tuple[Tables, int]:
    """Return the tables for (channels, height, width) images of bytes, and the scratch bytes they need.

    The kernel works on a `signed` image as unsigned bytes that are 128 higher. If `stored_signed`, it
    converts them itself; otherwise they arrive converted. `sign_offset` is added to requantised results.
    """
    packed = _packed.get(layer) or _packed.setdefault(layer, _pack(layer))
    sliding, channels, result = layer.sliding, shape[0], layer.requantize
    (out_height, out_width), padded_width = sliding.output(shape[1:]), sliding.padded(shape[1:])[1]
    row_bytes = max(sliding.stride[0] * padded_width * channels, out_width * layer.outputs)
    bands = -(-out_height // max(1, _BAND_BYTES // row_bytes))
    band = -(-out_height // bands)
    rows = (band - 1) * sliding.stride[0] + sliding.span[0]

    # Planar images are interleaved only four channels at a time, which is all that a step needs.
    blocked = strides[2] == 1 and strides[0] != 1 and not _runs_along_rows(layer)
    pixel, plane = (4, (4 * rows * padded_width + 4 * WIDTH) | WIDTH) if blocked else (channels, 4)
    y, x, channel = packed.taps.T
    steps = (y * sliding.dilation[0] * padded_width + x * sliding.dilation[1]) * pixel + channel // 4 * plane
    corners = np.add.outer(
        np.arange(band) * sliding.stride[0] * padded_width, np.arange(out_width) * sliding.stride[1]
    )

    flip, fill = 128 * stored_signed ^ PIXEL_OFFSET, (layer.input_zero_point + 128 * signed) ^ PIXEL_OFFSET
    setup = Setup.array()
    setup[["channels", "height", "width", "channel_stride", "row_stride", "column_stride"]] = (
        *shape,
        *strides,
    )
    setup[["flip", "fill", "top", "left"]] = flip, fill, *sliding.padding[:2]
    setup[["padded_width", "down", "span"]] = padded_width, sliding.stride[0], sliding.span[0]
    setup[["band", "blocked", "plane", "strips"]] = band, blocked, plane, len(packed.strips)
    setup[["outputs", "out_height", "out_width"]] = layer.outputs, out_height, out_width
    if result and result.dtype.itemsize == 1:
        setup[["requantized", "zero_point", "low", "high"]] = (
            1,
            result.zero_point + sign_offset,
            result.low + sign_offset,
            result.high + sign_offset,
        )
    spare = 0, STRIP_VECTORS[0] * LANES
    # Sums may wrap on the way. The true one fits, so it comes out right.
    bias = np.pad(layer.folded_bias(128 * signed - PIXEL_OFFSET), spare).astype(np.int32)
    tables = Tables(
        setup=setup,
        strips=packed.strips,
        steps=steps.astype(np.int64),
        pixels=np.pad(corners.ravel() * pixel, (0, MOST_PIXELS)).astype(np.int64),
        weights=packed.weights.view(np.uint8),
        bias=aligned_copy(bias, np.int32),
        scale=aligned_copy(
            np.pad(np.broadcast_to(result.scale if result else 1, layer.outputs), spare), np.float32
        ),
    )
    return tables, (-(-channels // 4) * plane if blocked else rows * padded_width * channels) + 4 * WIDTH
