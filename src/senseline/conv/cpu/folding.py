"""Layers with too few outputs to fill a vector, such as a filter of one channel.

A few neighbouring pixels of the result are *folded* into the channels of one. Each of them gets the kernel,
moved along a wider one, which then strides over them all.
"""

import numpy as np

from senseline.conv.conv2d import Conv2d
from senseline.conv.cpu.packing import is_depthwise, ungrouped
from senseline.conv.cpu.setup import LANES
from senseline.conv.requantize import Requantize

_WIDEST = 64  # A wider kernel or border is left as it is.


def pixels_to_fold(layer: Conv2d, out_width: int) -> int:
    """Return how many pixels of a result that wide are worth folding into one, which is 1 for none."""
    sliding, pixels = layer.sliding, LANES // layer.outputs
    is_compact = sliding.dilation[1] == 1 and sliding.stride[1] <= sliding.kernel[1]
    if is_depthwise(layer) or not is_compact or max(sliding.kernel[1], *sliding.padding) > _WIDEST:
        return 1
    return pixels if 1 < pixels <= out_width else 1


def folded(layer: Conv2d, pixels: int, out_width: int) -> Conv2d:
    """Return the layer whose rows, with channels last, begin with those of `layer`."""
    (rows, columns), (down, across) = layer.sliding.kernel, layer.sliding.stride
    dense = ungrouped(layer, np.arange(layer.outputs))
    weights = np.zeros((pixels, layer.outputs, layer.inputs, rows, (pixels - 1) * across + columns), np.int64)
    for pixel in range(pixels):
        weights[pixel, ..., pixel * across : pixel * across + columns] = dense
    if result := layer.requantize:
        scale = np.resize(result.scale, pixels * layer.outputs)
        result = Requantize(scale, result.zero_point, result.dtype, limits=(result.low, result.high))
    return layer.changed(
        weights=weights.reshape(-1, *weights.shape[2:]),
        bias=np.tile(layer.bias, pixels),
        stride=(down, pixels * across),
        padding=np.add(layer.sliding.padding, (0, 0, 0, -out_width % pixels * across)).tolist(),
        groups=1,
        requantize=result,
    )
