"""Choosing between the 8-bit kernel and the ways of the 16-bit one, and packing the weights for those."""

import math
from collections.abc import Iterator

import numpy as np

from senseline.conv.conv2d import Conv2d
from senseline.conv.cpu.packing import Packed, by_strips, lanes_of
from senseline.conv.cpu.setup import END, LANES, WORDS_METHOD, Strip
from senseline.conv.cpu.transforms import PLAIN, WAYS, Transform, Way
from senseline.conv.cpu.words import MOST_TILES, WORDS
from senseline.simd import FORMS, WIDTH
from senseline.simd.scratch import aligned

#: The 16-bit weights of a layer, or of all a network's layers, take at most this many bytes.
MOST_BYTES = 200 << 20
# Costs are in clocks of a Zen 5. The first two are for a vector of sums, at one point of one tile.
_PER_POINT, _PER_PLAIN_POINT, _PER_TRANSFORMED_WORDS = 3.0, 1.0, 3.0
# Larger weights are fetched anew for each chunk, at this rate.
_CACHED_BYTES, _BYTES_PER_CLOCK = 512 << 10, 12


def _fits(transform: Transform, layer: Conv2d, axis: int) -> bool:
    kernel, stride, dilation = (each[axis] for each in layer.sliding[:3])
    return transform is PLAIN or (kernel, stride, dilation) == (transform.taps, 1, 1)


def _runs(layer: Conv2d, way: Way) -> tuple[int, int, int]:
    """Return the rows and columns of taps that a tile sums at one point, and the words of each."""
    rows, columns = (
        size if each is PLAIN else 1 for size, each in zip(layer.sliding.kernel, way, strict=True)
    )
    return (
        (rows, 1, columns * layer.inputs) if layer.sliding.dilation[1] == 1 else (rows, columns, layer.inputs)
    )


def _pairs(layer: Conv2d, way: Way) -> int:
    rows, columns, words = _runs(layer, way)
    return rows * columns * -(-words // 2)


def weight_bytes(layer: Conv2d, way: Way) -> int:
    """Return the size of a layer's weights, once they are packed for a `way`."""
    return 4 * way.points * _pairs(layer, way) * -(-layer.outputs // LANES) * LANES


def _cost(layer: Conv2d, way: Way, height: int, width: int) -> float:
    """Return the clocks that a result of that size would take."""
    tiles, vectors = -(-height // way.down.tile) * -(-width // way.across.tile), -(-layer.outputs // LANES)
    overhead = _PER_PLAIN_POINT if way.down is PLAIN else _PER_POINT
    sums = tiles * way.points * vectors * (_pairs(layer, way) * FORMS.pair_clocks + overhead)
    words = layer.inputs * math.prod(layer.sliding.stride) / WORDS
    pixels = (
        tiles * way.points * (words if way.across is PLAIN else math.ceil(words)) * _PER_TRANSFORMED_WORDS
    )
    size = weight_bytes(layer, way)
    return sums + pixels + (size > _CACHED_BYTES) * size * -(-tiles // MOST_TILES) / _BYTES_PER_CLOCK


def _cost_in_bytes(layer: Conv2d) -> float:
    """Return the clocks that the 8-bit kernel takes for one pixel."""
    (rows, columns), vectors = layer.sliding.kernel, -(-layer.outputs // LANES)
    quads = vectors * rows * -(-columns * layer.inputs // 4)
    # It leaves out the steps of pruned weights, and repeats those of wide ones.
    if layer.largest_weight > 128 or 2 * np.count_nonzero(layer.weights) < layer.weights.size:
        quads = by_strips(layer, blocked=False).weights.size // WIDTH
    return quads * FORMS.quad_clocks + vectors * _PER_PLAIN_POINT


def better_ways(layer: Conv2d, size: tuple[int, ...], most_bytes: int) -> Iterator[Way]:
    """Yield the exact ways that would beat the 8-bit kernel on a result of that `size`, cheapest first."""
    height, width = size
    if layer.groups > 1 or layer.outputs < LANES:
        return
    by_bytes = height * width * _cost_in_bytes(layer)
    fitting = (way for way in WAYS if _fits(way.down, layer, 0) and _fits(way.across, layer, 1))
    costs = {way: _cost(layer, way, height, width) for way in fitting}
    for way in sorted(costs, key=costs.__getitem__):
        if (
            costs[way] < by_bytes
            and weight_bytes(layer, way) <= most_bytes
            and way.is_exact(layer.magnitudes)
        ):
            yield way


def by_words(layer: Conv2d, way: Way) -> Packed | None:
    """Return the weights for `words`, or None if the transformed ones do not fit 16 bits."""
    (rows, columns, words), lanes, pairs = _runs(layer, way), lanes_of(layer), _pairs(layer, way)
    # Each output has the taps that are transformed, and then those that are summed, padded to whole pairs.
    taps: np.ndarray = (
        layer.weights.astype(np.int16).transpose(0, 2, 3, 1).reshape(layer.outputs, -1, rows * columns, words)
    )
    taps = np.pad(taps, ((0, 0),) * 3 + ((0, words % 2),)).reshape(layer.outputs, -1, 2 * pairs)
    matrix = np.kron(way.down.weights, way.across.weights).astype(np.float32)  # Its products are exact.
    packed, strips, start = aligned(weight_bytes(layer, way) // 2, np.int16), [], 0
    for place in range(0, len(lanes), 2):
        channels = lanes[place : place + 2].ravel()
        values: np.ndarray = np.ascontiguousarray(taps[channels].view(np.int32).transpose(1, 2, 0)).view(
            np.int16
        )
        if way.down is not PLAIN:
            values = matrix @ values.reshape(len(values), -1).astype(np.float32)
            if not -(2**15) <= values.min() <= values.max() < 2**15:
                return None
        packed[start : start + values.size] = values.ravel()
        strips.append((len(channels) // LANES, 0, start, place, False, False))
        start += values.size
    steps = np.indices((rows, columns, -(-words // 2))).reshape(3, -1).T * [1, 1, 2]
    return Packed(WORDS_METHOD, packed, np.vstack([steps, [END] * 3]), lanes, np.array(strips, Strip.dtype))
