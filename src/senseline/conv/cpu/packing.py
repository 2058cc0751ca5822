"""Weights in the order in which the 8-bit kernels meet them.

Output channels go in *strips* of a few vectors. A strip's sum is a list of *steps*, each of which
multiplies four neighbouring bytes of the padded image by four weights of every channel. So kernel
size, dilation, groups and the image's layout are all just a table of offsets. `depthwise` has its own terms.
"""

import math
from typing import NamedTuple

import numpy as np

from senseline.conv.conv2d import Conv2d
from senseline.conv.cpu.setup import DEPTHWISE, END, LANES, STRIPS, THREE_ROWS, Strip
from senseline.conv.cpu.tiles import STRIP_VECTORS
from senseline.simd import WIDTH
from senseline.simd.scratch import aligned_copy

#: The largest weight that is handled. One beyond int8 is split over up to three steps, which covers uint8
#: minus any zero point.
WIDEST_WEIGHT = 3 * 127
#: The byte to which packing takes each lane of four vectors of sums.
WOVEN = np.arange(WIDTH).reshape(-1, 4, 4).swapaxes(0, 1).ravel()


class Packed(NamedTuple):
    method: int
    weights: np.ndarray
    taps: np.ndarray  # Each step has the kernel's row and column, and the first channel.
    lanes: np.ndarray  # The output channel of each lane of each vector of sums.
    strips: np.ndarray


def runs_along_rows(layer: Conv2d) -> bool:
    """Return whether a step may span two pixels' channels, so that RGB wastes no fourth byte."""
    return layer.inputs % 4 != 0 and layer.groups == 1 and layer.sliding.dilation[1] == 1


def is_depthwise(layer: Conv2d) -> bool:
    """Return whether a layer is for the depthwise kernels, which only give bytes."""
    to_bytes = layer.requantize is not None and layer.requantize.dtype.itemsize == 1
    return to_bytes and layer.groups == layer.inputs == layer.outputs


def ungrouped(layer: Conv2d, channels: np.ndarray) -> np.ndarray:
    """Return the weights of some output `channels` as for one group, with zeros for the others' inputs."""
    weights = np.zeros((len(channels), layer.groups, *layer.weights.shape[1:]), np.int64)
    weights[range(len(channels)), channels * layer.groups // layer.outputs] = layer.weights[channels]
    return weights.reshape(len(channels), layer.inputs, *layer.sliding.kernel)


def _in_bytes(taps: np.ndarray, weights: np.ndarray, fit: bool) -> tuple[np.ndarray, np.ndarray]:
    """Leave out the taps whose weights are all zero. Unless all `fit` int8, repeat those of wider weights."""
    needed = weights.reshape(len(taps), -1).any(axis=1)
    if fit and needed.all():
        return taps, weights
    parts = [] if needed.any() else [(taps[:1], weights[:1])]
    while needed.any():
        taps, weights = taps[needed], weights[needed]
        parts.append((taps, weights.clip(-128, 127)))
        weights = weights - parts[-1][1]
        needed = weights.reshape(len(taps), -1).any(axis=1)
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _quads(layer: Conv2d, channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the taps that some output `channels` meet, and their (channels, steps) quads of int16."""
    (rows, columns), group_inputs = layer.sliding.kernel, layer.inputs // layer.groups
    starts = channels // (layer.outputs // layer.groups) * group_inputs
    lowest, end = starts[0] // 4 * 4, starts[-1] + group_inputs
    runs, length = (1, columns * end) if runs_along_rows(layer) else (columns, end - lowest)
    padded = np.zeros((len(channels), rows, runs, length + -length % 4), np.int16)
    dense = padded[..., :length].reshape(len(channels), rows, columns, -1)
    if layer.groups == 1:
        dense[:] = layer.weights.transpose(0, 2, 3, 1)
    else:
        inputs = np.add.outer(starts - lowest, np.arange(group_inputs))
        dense[np.arange(len(channels))[:, None], :, :, inputs] = layer.weights[channels]
    taps = np.indices((rows, runs, padded.shape[3] // 4)).reshape(3, -1).T * [1, 1, 4] + [0, 0, lowest]
    return taps, padded.reshape(len(channels), -1).view(np.int64)


def lanes_of(layer: Conv2d) -> np.ndarray:
    """Return each vector's output channels. The last overlaps the one before, so that it is written whole."""
    firsts = np.arange(0, layer.outputs, LANES).clip(max=max(layer.outputs - LANES, 0))
    return np.add.outer(firsts, np.arange(LANES)).clip(max=layer.outputs - 1)


def by_strips(layer: Conv2d, blocked: bool) -> Packed:
    """Return the weights for `tiles`. If the image is `blocked`, only four channels lie side by side."""
    lanes = lanes_of(layer)
    taps: list[np.ndarray] = []
    weights: list[np.ndarray] = []
    strips, place = [], 0
    shared = _quads(layer, np.arange(layer.outputs)) if layer.groups == 1 else None
    while place < len(lanes):
        # A wider strip would take in more groups, and with them more zeros.
        useful = min(len(lanes) - place, -(-layer.outputs // layer.groups // LANES))
        vectors = next(count for count in STRIP_VECTORS if count <= useful)
        channels = lanes[place : place + vectors].ravel()
        where, quads = (shared[0], shared[1][channels]) if shared else _quads(layer, channels)
        values: np.ndarray = np.ascontiguousarray(quads.T).view(np.int16).reshape(len(where), -1, 4)
        where, values = _in_bytes(where, values, layer.largest_weight < 128)
        split = vectors == 1 and not blocked and np.array_equal(where[::2] + np.array([0, 0, 4]), where[1::2])
        if split:
            where, values = where[::2], values.reshape(-1, 2, LANES, 4).swapaxes(1, 2)
        whole = channels[-1] - channels[0] == len(channels) - 1 and len(channels) in {WIDTH, layer.outputs}
        strips.append((vectors, sum(map(len, taps)), sum(map(len, weights)), place, split, whole))
        taps.append(np.concatenate([where, [[END] * 3]]))
        weights.append(values.ravel())
        place += vectors
    packed = aligned_copy(np.concatenate(weights), np.int8)
    return Packed(STRIPS, packed, np.concatenate(taps), lanes, np.array(strips, Strip.dtype))


def by_phases(layer: Conv2d, out_width: int) -> Packed:
    """Return the weights for `depthwise`, for results that are `out_width` wide."""
    sliding, channels = layer.sliding, layer.outputs
    taps: np.ndarray = np.indices((*sliding.kernel, 1)).reshape(3, -1).T
    weights: np.ndarray = layer.weights.reshape(channels, -1).T
    slides = sliding.kernel == (3, 3) and sliding.stride[0] <= 2 and sliding.dilation[0] == 1
    if rolls := slides and np.array_equal(weights, weights.clip(-128, 127)):
        taps, weights = (each.reshape(3, 3, -1) for each in (taps, weights))
    else:
        taps, weights = (each[None] for each in _in_bytes(taps, weights, fit=False))
    taps, weights = (
        np.pad(each, ((0, 0), (0, -each.shape[1] % 4), (0, 0))).reshape(-1, each.shape[2])
        for each in (taps, weights)
    )
    phases = min(channels // math.gcd(channels, WIDTH), -(-out_width * channels // WIDTH))
    lanes = np.add.outer(np.arange(phases) * WIDTH, WOVEN) % channels
    packed = aligned_copy(weights.reshape(-1, 4, channels)[:, :, lanes].transpose(2, 0, 3, 1), np.int8)
    return Packed(THREE_ROWS if rolls else DEPTHWISE, packed, taps, lanes, np.zeros(0, Strip.dtype))
