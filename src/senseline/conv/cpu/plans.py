"""A layer's tables for one shape and layout of image: its bands, and where its steps find their pixels."""

from typing import NamedTuple

import numpy as np

from senseline.conv.conv2d import Conv2d
from senseline.conv.cpu import packing
from senseline.conv.cpu.copies import SQUARE
from senseline.conv.cpu.setup import (
    BLOCKED,
    COPIED,
    END,
    IN_PLACE,
    PIXEL_OFFSET,
    TURNED,
    Run,
    Setup,
    Tables,
    raised,
)
from senseline.conv.cpu.tiles import MOST_PIXELS
from senseline.simd import WIDTH
from senseline.simd.scratch import aligned_copy

# A band's padded input and its output are each held to this, to stay in the second-level cache.
_BAND_BYTES = 256 << 10
_SPARE = 4 * WIDTH


class Image(NamedTuple):
    """A layer's input: (channels, height, width) bytes, and their strides.

    In a network's arena an image is unsigned whatever its `dtype`, and may be read a little past its end.
    """

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype
    in_arena: bool = False

    @property
    def flip(self) -> int:
        """The bits to invert, for the kind of byte that the kernels multiply."""
        return (0 if self.in_arena else raised(self.dtype)) ^ PIXEL_OFFSET

    def has_strides(self, *wanted: int | None) -> bool:
        """Return whether the strides that are not None are as `wanted`, wherever an axis has any."""
        axes = zip(self.shape, self.strides, wanted, strict=True)
        return all(size == 1 or stride in {None, own} for size, own, stride in axes)


def suits(layer: Conv2d, dtype: np.dtype) -> bool:
    """Return whether the 8-bit kernels give the exact accumulators for `layer` on input of `dtype`."""
    narrow = dtype.itemsize == 1 and abs(layer.weights).max() <= packing.WIDEST_WEIGHT
    return bool(narrow and layer.accumulator(dtype) == np.int32)


def _layout(layer: Conv2d, image: Image, depthwise: bool) -> int:
    (channels, _, width), sliding = image.shape, layer.sliding
    plain = not image.flip and not any(sliding.padding) and not (depthwise and sliding.stride[1] > 1)
    may_read_on = image.in_arena or not (depthwise or channels % 4)
    if plain and may_read_on and image.has_strides(1, width * channels, channels):
        return IN_PLACE
    if image.strides[2] == 1 and image.strides[0] != 1:
        if not depthwise and not packing.runs_along_rows(layer):
            return BLOCKED
        if channels >= SQUARE and image.has_strides(None, width, 1):
            return TURNED
    return COPIED


def _runs(layer: Conv2d, width: int, across: int, remainders: np.ndarray, pixel: int) -> np.ndarray:
    """Return the runs of a padded row. Each has the columns that leave one of `remainders` by `across`."""
    left, padded_width = layer.sliding.padding[1], layer.sliding.padded((1, width))[1]
    runs = np.zeros(len(remainders), Run.dtype)
    before, end, length = (-((remainders - edge) // across) for edge in (left, left + width, padded_width))
    runs["before"], runs["pixels"], runs["length"] = before * pixel, end - before, length * pixel
    runs["column"] = remainders + before * across - left
    return runs


def plan(layer: Conv2d, image: Image, to_arena: bool = False) -> tuple[Tables, int]:
    """Return the tables of a layer that `suits` and has no outliers, and the scratch bytes that they need."""
    sliding, (channels, height, width), result = layer.sliding, image.shape, layer.requantize
    out_height, out_width = sliding.output((height, width))
    to_bytes = result is not None and result.dtype.itemsize == 1
    depthwise = to_bytes and layer.groups == layer.inputs == layer.outputs
    layout = _layout(layer, image, depthwise)
    packed = packing.by_phases(layer, out_width) if depthwise else packing.by_strips(layer, layout == BLOCKED)

    (y, x), channel = (packed.taps[:, :2].clip(0) * sliding.dilation).T, packed.taps[:, 2]
    pixel, across = 4 if layout == BLOCKED else channels, sliding.stride[1] if depthwise else 1
    remainders = np.union1d(x % across, [0])
    runs = _runs(layer, width, across, remainders, pixel)
    pitch = int(runs["length"].sum())
    row_bytes = max(sliding.stride[0] * pitch // pixel * channels, out_width * layer.outputs)
    band = -(-out_height // -(-out_height // max(1, _BAND_BYTES // row_bytes)))
    rows = (band - 1) * sliding.stride[0] + sliding.span[0]
    plane = rows * pitch + _SPARE | WIDTH  # Blocks that are a power of two apart would evict each other.
    planes = {IN_PLACE: 0, BLOCKED: -(-channels // 4)}.get(layout, 1)
    scratch = planes * plane + rows * width * channels * (layout == TURNED)
    run_starts = (runs["length"].cumsum() - runs["length"])[remainders.searchsorted(x % across)]
    steps = y * pitch + run_starts + x // across * pixel + channel // 4 * (plane if layout == BLOCKED else 4)
    corners = np.add.outer(
        np.arange(band) * sliding.stride[0] * pitch, np.arange(out_width) * sliding.stride[1] * pixel
    )

    unsigned = raised(image.dtype)
    setup = Setup.array(method=packed.method, layout=layout, flip=image.flip, across=across, band=band)
    setup[["channels", "height", "width"]] = image.shape
    setup[["channel_stride", "row_stride", "column_stride"]] = image.strides
    setup[["fill", "top"]] = (layer.input_zero_point + unsigned) ^ PIXEL_OFFSET, sliding.padding[0]
    setup[["down", "span"]] = sliding.stride[0], sliding.span[0]
    setup[["runs", "pitch", "plane"]] = len(runs), pitch, plane
    setup[["outputs", "out_height", "out_width"]] = layer.outputs, out_height, out_width
    setup[["strips", "quads"]] = len(packed.strips), len(steps) // 4
    if result and to_bytes:
        offset = raised(result.dtype)
        setup[["zero_point", "low", "high"]] = tuple(
            np.add((result.zero_point, result.low, result.high), offset)
        )
        setup[["requantized", "out_flip"]] = 1, 0 if to_arena else offset
    phases = np.arange(-(-out_width * channels // WIDTH)) % len(packed.lanes)
    tables = Tables(
        setup=setup,
        runs=runs,
        strips=packed.strips,
        channels=(phases if depthwise else packed.lanes[:, 0]).astype(np.int64),
        steps=np.where(channel == END, END, steps).astype(np.int64),
        pixels=np.pad(corners.ravel(), (0, MOST_PIXELS)).astype(np.int64),
        weights=packed.weights.view(np.uint8),
        # Sums may wrap on the way. The true one fits, so it comes out right.
        bias=aligned_copy(layer.folded_bias(unsigned - PIXEL_OFFSET)[packed.lanes], np.int32),
        scale=aligned_copy(np.broadcast_to(result.scale if result else 1, layer.outputs)[packed.lanes], "f"),
    )
    return tables, scratch + pitch + _SPARE  # The last row's border runs on into another.
