"""A network's dense layers, which use each weight once, and so run as fast as the cache can bring them.

All that a layer needs is one stream of bytes, and the next layer's follows it among the constants, so
fetching ahead never pauses. For each vector of results it has the biases, the weights and then the scales.
Weights of uint8, less their zero point, do not fit int8. They are stored less an *offset*, which follows
them, and which is then multiplied by the sum of the inputs.
"""

import numpy as np

from senseline.conv.conv2d import Conv2d
from senseline.conv.cpu.packing import WOVEN
from senseline.conv.cpu.rounding import narrowed, narrowing, scaled
from senseline.conv.cpu.setup import LANES, PIXEL_OFFSET, PIXELS, raised
from senseline.conv.cpu.steps import Step
from senseline.simd import (
    I8,
    I32,
    U8,
    WIDTH,
    Pointer,
    dot_quads,
    load,
    prefetch_near,
    recast,
    routine,
    splat,
    stack,
    store,
    view,
)

_AHEAD = 1024  # These bytes are fetched ahead.


def _offsets(layer: Conv2d) -> np.ndarray:
    """Return what must be taken from each channel's weights, if they are to fit int8."""
    if layer.largest_weight < 128:
        return np.zeros(layer.outputs, np.int64)
    rows = layer.weights[:, :, 0, 0]
    return (rows.max(axis=1) - 127).clip(min=0) + (rows.min(axis=1) + 128).clip(max=0)


def suits(layer: Conv2d, shape: tuple[int, ...]) -> bool:
    """Return whether a layer without outliers is a dense one of bytes, on an input of `shape`."""
    if layer.sliding.padded(shape[1:]) != (1, 1) or layer.groups > 1 or not layer.requantize:
        return False
    return layer.largest_weight < 128 or bool(np.ptp(layer.weights, axis=1).max() < 256)


def block_bytes(inputs: int, has_offsets: bool) -> int:
    """Return the bytes that the stream has for each vector of results."""
    return 4 * WIDTH * (-(-inputs // 4) + 2 + has_offsets)


def stream(layer: Conv2d, dtype: np.dtype) -> tuple[np.ndarray, bool]:
    """Return the bytes that `multiply` reads for a layer that `suits`, and whether they have offsets."""
    assert layer.requantize
    lanes = np.add.outer(np.arange(0, layer.outputs, WIDTH), WOVEN).clip(max=layer.outputs - 1)
    offsets, weights = _offsets(layer), np.zeros((layer.outputs, layer.inputs + -layer.inputs % 4), np.int8)
    weights[:, : layer.inputs] = layer.weights[:, :, 0, 0]
    weights[:, : layer.inputs] -= offsets.astype(np.int8)[:, None]
    parts = [
        layer.folded_bias(raised(dtype) - PIXEL_OFFSET).astype(np.int32)[lanes],
        weights.view(np.int32)[lanes].swapaxes(1, 2),
        *[offsets.astype(np.int32)[lanes]] * (has_offsets := bool(offsets.any())),
        np.broadcast_to(layer.requantize.scale, layer.outputs)[lanes],
    ]
    blocks = [np.ascontiguousarray(part).view(np.uint8).reshape(len(lanes), -1) for part in parts]
    return np.hstack(blocks), has_offsets


@routine
def multiply(source: Pointer, step: Step, data: Pointer, target: Pointer) -> None:
    """Write `depth` results from `size` inputs."""
    by, quads, sums = narrowing(step.low, step.high, step.zero_point, 0), (step.size + 3) >> 2, stack(I32, 4)
    total = 0
    for index in range(step.size * step.offsets):
        total += source[index] - PIXEL_OFFSET
    for first in range(0, step.depth, WIDTH):
        for part in range(4):
            sums[part] = load(recast(data, np.int32) + part * LANES)
        for index in range(quads):
            data += 4 * WIDTH
            quad = view(view(splat(I32, recast(source, np.int32)[index]), U8) ^ PIXEL_OFFSET, PIXELS)
            for part in range(4):
                prefetch_near(data + part * WIDTH + _AHEAD)
                sums[part] = dot_quads(sums[part], quad, view(load(data + part * WIDTH), I8))
        if step.offsets:
            data += 4 * WIDTH
            for part in range(4):
                sums[part] += load(recast(data, np.int32) + part * LANES) * total
        scales = recast(data + 4 * WIDTH, np.float32)
        a, b = scaled(sums[0], scales, 0), scaled(sums[1], scales, 1)
        store(target + first, narrowed(a, b, scaled(sums[2], scales, 2), scaled(sums[3], scales, 3), by))
        data += 8 * WIDTH
