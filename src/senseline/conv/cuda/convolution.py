"""Running one layer on a batch: choosing the fast or the plain kernel, and splitting the batch to fit."""

from collections.abc import Callable
from functools import cache

import numpy as np

from senseline import gpu
from senseline.conv.conv2d import Conv2d
from senseline.conv.cuda import packing, wide
from senseline.conv.interface import Runner


def convolution(layer: Conv2d, like: np.ndarray) -> Runner:
    """Return a function that runs `layer` on inputs with the type and image shape of `like`."""
    form = packing if packing.suits(layer, like) else wide
    result = (*layer.sliding.output(like.shape[2:]), layer.outputs), layer.output_type(like.dtype)
    # Holding `like` would keep the caller's memory alive.
    sample = np.empty((0, *like.shape[1:]), like.dtype)

    @cache
    def prepared(gpu_number: int) -> tuple[Callable[[np.ndarray, np.ndarray], None], int]:
        made = form.prepare(layer, sample)
        gpu.finish()  # Calls on other streams will read its tables too.
        return made

    def run(x: np.ndarray, threads: int | None) -> np.ndarray:
        launch, scratch = prepared(gpu.current_gpu())
        return gpu.apply(launch, [x], [result], scratch)[0].transpose(0, 3, 1, 2)

    return run
