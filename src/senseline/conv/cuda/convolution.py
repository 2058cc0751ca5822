"""Running one layer on a batch: choosing a kernel, and splitting the batch to fit."""

import math
from collections.abc import Callable
from functools import cache
from types import ModuleType

import numpy as np

from senseline import gpu
from senseline.conv.conv2d import Conv2d
from senseline.conv.cuda import channels_last, depthwise, packing, tensors, wide
from senseline.conv.interface import Runner


def _form(layer: Conv2d, like: np.ndarray) -> ModuleType:
    """Return the module whose kernel is exact for this input, and best on the current GPU."""
    fit_bytes = like.itemsize == 1 and -128 <= layer.weights.min() <= layer.weights.max() <= 127
    if not fit_bytes or layer.accumulator(like.dtype) != np.int32:
        return wide
    return next((form for form in (depthwise, tensors, packing) if form.suits(layer, like)), wide)


def _channels_first(last: np.ndarray) -> tuple[np.ndarray]:
    return (last.transpose(0, 3, 1, 2),)


def convolution(layer: Conv2d, like: np.ndarray) -> Runner:
    """Return a function that runs `layer` on inputs with the type and image shape of `like`."""
    result = (*layer.sliding.output(like.shape[2:]), layer.outputs), layer.output_type(like.dtype)
    most = min(gpu.TALLEST_GRID, 2**31 // math.prod(result[0]))  # A launch counts its results in 32 bits.
    # Holding `like` would keep the caller's memory alive.
    sample = np.empty((0, *like.shape[1:]), like.dtype)

    @cache
    def prepared(gpu_number: int) -> tuple[ModuleType, Callable[[np.ndarray, np.ndarray], None], int]:
        launch, scratch = (form := _form(layer, sample)).prepare(layer, sample)
        gpu.finish()  # Calls on other streams will read its tables too.
        return form, launch, scratch

    def run(x: np.ndarray, threads: int | None) -> np.ndarray:
        form, launch, scratch = prepared(gpu.current_gpu())
        last = x.transpose(0, 2, 3, 1)
        if not last.flags.c_contiguous or x.flags.c_contiguous:
            return gpu.apply(launch, [x], [result], scratch, most)[0].transpose(0, 3, 1, 2)
        # It travels as it lies, since the host would take far longer to turn it than to copy it.
        in_place = x.shape[1] % channels_last.CHUNK == 0 and form in (depthwise, tensors)
        [found] = gpu.apply(launch, [last], [result], scratch * (not in_place), most, _channels_first)
        return found.transpose(0, 3, 1, 2)

    return run
