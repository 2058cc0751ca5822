"""Channels whose sums, or scaled sums, could pass 32 bits, and so do not suit the 8-bit kernels.

Quantisers make them of dead channels, with a tiny scale and a bias near the end of int32. Such a channel
nearly always gives one value whatever the input, so it is replaced by that constant. Only the rest need more.
"""

import numpy as np

from senseline.conv.conv2d import Conv2d
from senseline.conv.cpu.packing import ungrouped
from senseline.conv.requantize import Requantize


def tamed(layer: Conv2d, dtype: np.dtype) -> tuple[Conv2d, np.ndarray]:
    """Return a layer without outliers, and the channels in which its results differ from those of `layer`."""
    if not (result := layer.requantize):
        return layer, np.zeros(0, int)
    ends, scale = np.array(layer.channel_bounds(dtype), np.int64), np.ones(layer.outputs, "f") * result.scale
    reach = abs(ends.astype(float)).max(axis=0) * np.maximum(scale, 1)
    if not (outlying := reach >= 2**31 - 2**9).any():  # The margin is for float32's roundings.
        return layer, np.zeros(0, int)
    # Requantising never falls as the sum rises, so equal results at both ends hold between them too.
    least, greatest = result(ends[:, :, None, None])[:, :, 0, 0].astype(int)
    limits = result.low, result.high
    constant = layer.changed(
        weights=layer.weights * ~outlying[:, None, None, None],
        bias=np.where(outlying, least - result.zero_point, layer.bias),
        requantize=Requantize(np.where(outlying, 1, scale), result.zero_point, result.dtype, limits=limits),
    )
    return constant, np.flatnonzero(outlying & (least != greatest))


def products(layer: Conv2d, channels: np.ndarray) -> Conv2d:
    """Return the layer that gives the sums of only some output `channels`, without their bias."""
    return layer.changed(weights=ungrouped(layer, channels), bias=None, groups=1, requantize=None)
