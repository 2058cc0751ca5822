"""A network's dense layers, which use each weight once, and so run as fast as the cache can bring them.

All that a layer needs is one stream of bytes, and the next layer's follows it among the constants, so
fetching ahead never pauses. For each vector of results it has the biases, the weights and then the scales.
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


def suits(layer: Conv2d, shape: tuple[int, ...]) -> bool:
    """Return whether a layer without outliers is a dense one of bytes, on an input of `shape`."""
    single = layer.sliding.padded(shape[1:]) == (1, 1) and layer.groups == 1
    return bool(single and layer.requantize and np.array_equal(layer.weights, layer.weights.astype(np.int8)))


def stream(layer: Conv2d, dtype: np.dtype) -> np.ndarray:
    """Return the bytes that `multiply` reads, for a layer that `suits`."""
    assert layer.requantize
    lanes = np.add.outer(np.arange(0, layer.outputs, WIDTH), WOVEN).clip(max=layer.outputs - 1)
    weights = np.pad(layer.weights[:, :, 0, 0].astype(np.int8), ((0, 0), (0, -layer.inputs % 4)))
    parts = (
        layer.folded_bias(raised(dtype) - PIXEL_OFFSET).astype(np.int32)[lanes],
        weights.reshape(layer.outputs, -1, 4)[lanes].swapaxes(1, 2),
        np.broadcast_to(layer.requantize.scale, layer.outputs)[lanes],
    )
    return np.hstack([np.ascontiguousarray(part).view(np.uint8).reshape(len(lanes), -1) for part in parts])


@routine
def multiply(source: Pointer, step: Step, data: Pointer, target: Pointer) -> None:
    """Write `depth` results from `size` inputs."""
    by, quads, sums = narrowing(step.low, step.high, step.zero_point, 0), (step.size + 3) >> 2, stack(I32, 4)
    for first in range(0, step.depth, WIDTH):
        for part in range(4):
            sums[part] = load(recast(data, np.int32) + part * LANES)
        for index in range(quads):
            data += 4 * WIDTH
            quad = view(view(splat(I32, recast(source, np.int32)[index]), U8) ^ PIXEL_OFFSET, PIXELS)
            for part in range(4):
                prefetch_near(data + part * WIDTH + _AHEAD)
                sums[part] = dot_quads(sums[part], quad, view(load(data + part * WIDTH), I8))
        scales = recast(data + 4 * WIDTH, np.float32)
        a, b = scaled(sums[0], scales, 0), scaled(sums[1], scales, 1)
        store(target + first, narrowed(a, b, scaled(sums[2], scales, 2), scaled(sums[3], scales, 3), by))
        data += 8 * WIDTH
