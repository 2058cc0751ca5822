"""A layer, computed by simulating its core."""

import numpy as np

from senseline import hw
from senseline.conv.conv2d import Conv2d
from senseline.conv.interface import Runner
from senseline.conv.rtl.cores import ConvCore


def convolution(layer: Conv2d, like: np.ndarray) -> Runner:
    """Return a function that runs `layer` on inputs with the type and image shape of `like`."""
    if like.dtype.itemsize != 1:
        raise ValueError(f"the rtl back end takes 8-bit input, not {like.dtype}")
    core = ConvCore(layer=layer, height=like.shape[2], width=like.shape[3], signed=like.dtype == np.int8)
    shape, dtype = (*layer.sliding.output(like.shape[2:]), layer.outputs), layer.output_type(like.dtype)

    def run(x: np.ndarray, threads: int | None) -> np.ndarray:
        words = hw.simulate(core, hw.Beats.frames(core.words(x))).output.data
        return words.copy().view(dtype).reshape(len(x), *shape).transpose(0, 3, 1, 2)

    return run
