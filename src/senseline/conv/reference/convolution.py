"""Integer cross-correlation."""

import numpy as np

from senseline.conv.conv2d import Conv2d
from senseline.conv.interface import Runner


def convolve(layer: Conv2d, x: np.ndarray) -> np.ndarray:
    """Sum over the kernel's taps.

    One tap of the kernel meets a shifted copy of the image, so the layer is a matrix product for each tap.
    The sums are in int64, which the layer has proved to be wide enough.

    Parameters
    ----------
    layer
        The weights and geometry.
    x
        A batch of images.

    Returns
    -------
    maps : (batch, outputs, height, width) integers
        Accumulators, or their requantised values.

    Steps
    -----
    1. Take off the zero point: and pad with zeros.
    2. Add a tap: its weights, times what lies under it at every position.
    3. Last tap? If not, go to step 2.
    4. Add the bias, and requantise.
    """
    batch, (height, width) = len(x), layer.sliding.output(x.shape[2:])
    weights = layer.weights.reshape(layer.groups, -1, *layer.weights.shape[1:])
    total = np.zeros((batch, layer.groups, weights.shape[1], height * width), np.int64)
    for row, column, under in layer.sliding.taps(x.astype(np.int64) - layer.input_zero_point, fill=0):
        total += weights[..., row, column] @ under.reshape(
            batch, layer.groups, weights.shape[2], height * width
        )
    total = total.reshape(batch, layer.outputs, height, width) + layer.bias[:, None, None]
    return layer.requantize(total) if layer.requantize else total.astype(layer.accumulator(x.dtype))


def convolution(layer: Conv2d, like: np.ndarray) -> Runner:
    """Return a function that runs `layer` on inputs of the same kind as `like`."""
    return lambda x, threads: convolve(layer, x)
