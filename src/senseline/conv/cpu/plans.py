"""A layer's tables for one shape and layout of image: its bands, and where its steps find their pixels."""

from typing import NamedTuple

import numpy as np

from senseline.conv.conv2d import Conv2d
from senseline.conv.cpu import packing, ways
from senseline.conv.cpu.copies import SQUARE
from senseline.conv.cpu.packing import Packed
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
from senseline.conv.cpu.transforms import PLAIN, WAYS, Way
from senseline.conv.cpu.words import MOST_TILES, SUMS_STEP
from senseline.simd import WIDTH
from senseline.simd.scratch import ALIGNMENT, aligned_copy

# A band's padded input and its output are each held to this, to stay in the second-level cache.
_BAND_BYTES = 256 << 10
# A band that is widened has less, unless that would leave it few tiles.
_WIDENED_BYTES, _LEAST_TILES = 64 << 10, 2 * MOST_TILES
_SPARE = 4 * WIDTH


class Image(NamedTuple):
    """A layer's input: (channels, height, width) bytes, and their strides.

    In a network's arena an image is unsigned whatever its `dtype`, and may be read a little past its end.
    """

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype
    in_arena: bool = False

    def flip(self, offset: int) -> int:
        """Return the bits to invert, for pixels that are unsigned and then lower by `offset`."""
        return (0 if self.in_arena else raised(self.dtype)) ^ offset

    def has_strides(self, *wanted: int | None) -> bool:
        """Return whether the strides that are not None are as `wanted`, wherever an axis has any."""
        axes = zip(self.shape, self.strides, wanted, strict=True)
        return all(size == 1 or stride in {None, own} for size, own, stride in axes)

    @property
    def is_planar(self) -> bool:
        return self.strides[2] == 1 and self.strides[0] != 1

    @property
    def turns(self) -> bool:
        """Whether its planes can be transposed in vectors."""
        return self.is_planar and self.shape[0] >= SQUARE and self.has_strides(None, self.shape[2], 1)


class Plan(NamedTuple):
    """A layer's tables, the scratch bytes that they need, and the bytes of any 16-bit weights among them."""

    tables: Tables
    scratch: int
    wide_bytes: int = 0


def suits(layer: Conv2d, dtype: np.dtype) -> bool:
    """Return whether the 8-bit kernels give the exact accumulators for `layer` on input of `dtype`."""
    narrow = dtype.itemsize == 1 and layer.largest_weight <= packing.WIDEST_WEIGHT
    return narrow and layer.accumulator(dtype) == np.int32


def _lies_ready(layer: Conv2d, image: Image) -> bool:
    """Return whether an image is what padding it with its channels last would give."""
    channels, _, width = image.shape
    is_plain = not image.flip(PIXEL_OFFSET) and not any(layer.sliding.padding)
    return is_plain and image.has_strides(1, width * channels, channels)


def _layout(layer: Conv2d, image: Image, depthwise: bool) -> int:
    may_read_on = image.in_arena or not (depthwise or layer.inputs % 4)
    if _lies_ready(layer, image) and may_read_on and not (depthwise and layer.sliding.stride[1] > 1):
        return IN_PLACE
    if image.turns:
        return TURNED
    return BLOCKED if image.is_planar and not depthwise and not packing.runs_along_rows(layer) else COPIED


def _runs(layer: Conv2d, width: int, across: int, remainders: np.ndarray, pixel: int) -> np.ndarray:
    """Return the runs of a padded row. Each has the columns that leave one of `remainders` by `across`."""
    left, padded_width = layer.sliding.padding[1], layer.sliding.padded((1, width))[1]
    runs = np.zeros(len(remainders), Run.dtype)
    before, end, length = (-((remainders - edge) // across) for edge in (left, left + width, padded_width))
    runs["before"], runs["pixels"], runs["length"] = before * pixel, end - before, length * pixel
    runs["column"] = remainders + before * across - left
    return runs


def _even_band(height: int, most: int, multiple: int = 1) -> int:
    """Return the rows of a band that cuts `height` evenly into few, of about `most` rows or fewer."""
    band = -(-height // -(-height // max(1, most)))
    return band + -band % multiple


def _setup(layer: Conv2d, image: Image, packed: Packed, offset: int, **fields: int) -> np.ndarray:
    """Return the record of a layer whose padded pixels are lower by `offset`, with the other `fields`."""
    sliding, result = layer.sliding, layer.requantize
    setup = Setup.array(method=packed.method, flip=image.flip(offset), strips=len(packed.strips), **fields)
    setup[["channels", "height", "width"]] = image.shape
    setup[["channel_stride", "row_stride", "column_stride"]] = image.strides
    setup[["fill", "top"]] = (layer.input_zero_point + raised(image.dtype)) ^ offset, sliding.padding[0]
    setup[["down", "span"]] = sliding.stride[0], sliding.span[0]
    setup[["outputs", "out_height", "out_width"]] = layer.outputs, *sliding.output(image.shape[1:])
    if result and result.dtype.itemsize == 1:
        unsigned = raised(result.dtype)
        setup[["zero_point", "low", "high"]] = (
            result.zero_point + unsigned,
            result.low + unsigned,
            result.high + unsigned,
        )
        setup[["requantized", "out_flip"]] = 1, unsigned
    return setup


def _tables(
    layer: Conv2d, packed: Packed, sign_offset: int, corners: np.ndarray, **rest: np.ndarray
) -> Tables:
    scale = np.broadcast_to(layer.requantize.scale if layer.requantize else 1, layer.outputs)
    return Tables(
        strips=packed.strips,
        pixels=np.append(corners, [0] * MOST_PIXELS).astype(np.int64),
        weights=packed.weights.view(np.uint8),
        # Sums may wrap on the way. The true one fits, so it comes out right.
        bias=aligned_copy(layer.folded_bias(sign_offset)[packed.lanes], np.int32),
        scale=aligned_copy(scale[packed.lanes], np.float32),
        **rest,
    )


def _in_bytes(layer: Conv2d, image: Image, depthwise: bool) -> Plan:
    """Return the plan for the 8-bit kernels."""
    sliding, (channels, height, width), layout = layer.sliding, image.shape, _layout(layer, image, depthwise)
    out_height, out_width = sliding.output((height, width))
    packed = packing.by_phases(layer, out_width) if depthwise else packing.by_strips(layer, layout == BLOCKED)

    (y, x), channel = (packed.taps[:, :2].clip(0) * sliding.dilation).T, packed.taps[:, 2]
    pixel, across = 4 if layout == BLOCKED else channels, sliding.stride[1] if depthwise else 1
    remainders = np.union1d(x % across, [0])
    runs = _runs(layer, width, across, remainders, pixel)
    pitch = int(runs["length"].sum())
    row_bytes = max(sliding.stride[0] * pitch // pixel * channels, out_width * layer.outputs)
    band = _even_band(out_height, _BAND_BYTES // row_bytes)
    rows = (band - 1) * sliding.stride[0] + sliding.span[0]
    plane = rows * pitch + _SPARE | WIDTH  # Blocks that are a power of two apart would evict each other.
    planes = {IN_PLACE: 0, BLOCKED: -(-channels // 4)}.get(layout, 1)
    scratch = planes * plane + rows * width * channels * (layout == TURNED)
    run_starts = (runs["length"].cumsum() - runs["length"])[remainders.searchsorted(x % across)]
    steps = y * pitch + run_starts + x // across * pixel + channel // 4 * (plane if layout == BLOCKED else 4)
    corners = np.add.outer(
        np.arange(band) * sliding.stride[0] * pitch, np.arange(out_width) * sliding.stride[1] * pixel
    )

    fields = {
        "layout": layout,
        "across": across,
        "band": band,
        "runs": len(runs),
        "pitch": pitch,
        "plane": plane,
    }
    phases = np.arange(-(-out_width * channels // WIDTH)) % len(packed.lanes)
    tables = _tables(
        layer,
        packed,
        raised(image.dtype) - PIXEL_OFFSET,
        corners,
        setup=_setup(layer, image, packed, PIXEL_OFFSET, quads=len(steps) // 4, tile=1, **fields),
        runs=runs,
        channels=(phases if depthwise else packed.lanes[:, 0]).astype(np.int64),
        steps=np.where(channel == END, END, steps).astype(np.int64),
    )
    return Plan(tables, scratch + pitch + _SPARE)  # The last row's border runs on into another.


def _in_words(layer: Conv2d, image: Image, way: Way, packed: Packed) -> Plan:
    """Return the plan for the 16-bit kernel. Pixels that are transformed are centred on zero."""
    sliding, (channels, height, width), tile = layer.sliding, image.shape, way.down.tile
    (out_height, out_width), is_plain = sliding.output((height, width)), way.down is PLAIN
    in_place = is_plain and image.in_arena and _lies_ready(layer, image)
    layout, offset = (
        IN_PLACE if in_place else TURNED if image.turns else COPIED,
        PIXEL_OFFSET if is_plain else 128,
    )
    runs = _runs(layer, width, 1, np.zeros(1, int), channels)
    pitch, across = int(runs["length"][0]), -(-out_width // way.across.tile)
    band = _even_band(
        out_height,
        max(_WIDENED_BYTES // (sliding.stride[0] * pitch), -(-_LEAST_TILES // across) * tile),
        tile,
    )
    rows = (band - 1) * sliding.stride[0] + sliding.span[0]

    # The scratch memory has the padded band, the turned one, the transformed pixels and then the sums.
    plane = (rows + 1) * pitch + way.across.tile * channels + _SPARE  # Tiles beyond the edge read on.
    if way.across is PLAIN:
        words, down = (rows if is_plain else band // tile) * pitch, sliding.stride[0] * pitch
        corners = np.add.outer(
            np.arange(band // tile) * down, np.arange(out_width) * sliding.stride[1] * channels
        )
    else:
        words, corners = MOST_TILES * channels, np.arange(MOST_TILES) * channels
    word_step = (-(-2 * (words + WIDTH) // ALIGNMENT) | 1) * ALIGNMENT // 2
    words_at = 0 if in_place else plane + rows * width * channels * (layout == TURNED) + _SPARE
    words_at += -words_at % ALIGNMENT
    sums_at = words_at + 2 * way.points * word_step

    (y, x), channel = (packed.taps[:, :2] * sliding.dilation).T, packed.taps[:, 2]
    fields = {
        "layout": layout,
        "across": 1,
        "band": band,
        "runs": 1,
        "pitch": pitch,
        "plane": plane,
        "tile": tile,
    }
    fields |= {"way": WAYS.index(way), "points": way.points, "quads": len(channel) - 1}
    fields |= {"word_step": word_step, "words_at": words_at, "sums_at": sums_at}
    tables = _tables(
        layer,
        packed,
        raised(image.dtype) - offset,
        corners,
        setup=_setup(layer, image, packed, offset, **fields),
        runs=runs,
        channels=packed.lanes[:, 0].astype(np.int64),
        steps=np.where(channel == END, END, y * pitch + x * channels + channel).astype(np.int64),
    )
    return Plan(tables, sums_at + 2 * way.points * SUMS_STEP * 4, packed.weights.nbytes)


def plan(layer: Conv2d, image: Image, most_bytes: int = ways.MOST_BYTES) -> Plan:
    """Return the plan of a layer that `suits` and has no outliers. 16-bit weights may take `most_bytes`."""
    if packing.is_depthwise(layer):
        return _in_bytes(layer, image, depthwise=True)
    # The 16-bit kernel needs the channels last, and a few planes are slow to bring there.
    if layer.inputs <= 3 or image.strides[0] == 1 or image.turns:
        for way in ways.better_ways(layer, layer.sliding.output(image.shape[1:]), most_bytes):
            if packed := ways.by_words(layer, way):
                return _in_words(layer, image, way, packed)
    return _in_bytes(layer, image, depthwise=False)
