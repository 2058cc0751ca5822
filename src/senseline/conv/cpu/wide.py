"""Convolution in 64-bit lanes, for inputs, weights or sums that are too wide for the 8-bit kernel."""

import numpy as np

from senseline._base import parallel
from senseline.conv.conv2d import Conv2d
from senseline.conv.interface import Runner
from senseline.simd import I64, Array1, Array3, Array4, kernel, load, pointer, splat, stack, store

_LANES = I64.lanes
_PIXELS = 8


@kernel("wide convolution")
def _sum(
    image: Array3[np.int64],
    corners: Array1[np.int64],
    taps: Array1[np.int64],
    weights: Array4[np.int64],
    out: Array3[np.int64],
) -> None:
    """Write the sums of the (groups, vectors, taps, lanes) `weights` for the window at each of `corners`."""
    groups, vectors, length, _ = weights.shape
    sums = stack(I64, _PIXELS)
    for start in range(0, len(corners), _PIXELS):
        for group in range(groups):
            for vector in range(vectors):
                for pixel in range(_PIXELS):
                    sums[pixel] = splat(I64, 0)
                for tap in range(length):
                    address = pointer(image) + group * (image.shape[2] // groups) + pointer(taps)[tap]
                    factors = load(pointer(weights[group, vector]) + tap * _LANES)
                    for pixel in range(_PIXELS):
                        sums[pixel] += factors * address[pointer(corners)[start + pixel]]
                for pixel in range(_PIXELS):
                    store(pointer(out[start + pixel, group]) + vector * _LANES, sums[pixel])


def prepare(layer: Conv2d, like: np.ndarray) -> Runner:
    """Return a function that runs `layer` on inputs of the same kind as `like`."""
    sliding, each, dtype = layer.sliding, layer.outputs // layer.groups, layer.output_type(like.dtype)
    (height, width), pitch = sliding.output(like.shape[2:]), sliding.padded(like.shape[2:])[1] * layer.inputs
    channel, y, x = np.indices(layer.weights.shape[1:], np.int64).reshape(3, -1)
    taps = y * sliding.dilation[0] * pitch + x * sliding.dilation[1] * layer.inputs + channel
    corners = np.add.outer(
        np.arange(height) * sliding.stride[0] * pitch, np.arange(width) * sliding.stride[1] * layer.inputs
    )
    corners = np.pad(corners.ravel(), (0, -corners.size % _PIXELS)).astype(np.int64)
    weights = np.pad(layer.weights.reshape(layer.groups, each, -1), ((0, 0), (0, -each % _LANES), (0, 0)))
    weights = weights.reshape(layer.groups, -1, _LANES, len(taps)).transpose(0, 1, 3, 2).copy()
    top, left, bottom, right = sliding.padding
    bias, finish, zero_point = layer.bias, layer.requantize, layer.input_zero_point

    def run(batch: np.ndarray, threads: int | None) -> np.ndarray:
        out = np.empty((len(batch), height, width, len(bias)), dtype).transpose(0, 3, 1, 2)

        def one(index: int) -> None:
            centred = np.ascontiguousarray(batch[index].transpose(1, 2, 0), np.int64) - zero_point
            sums = np.empty((len(corners), len(weights), weights.shape[1] * _LANES), np.int64)
            _sum(
                np.ascontiguousarray(np.pad(centred, ((top, bottom), (left, right), (0, 0)))),
                corners,
                taps,
                weights,
                sums,
            )
            total = (sums[: height * width, :, :each].reshape(height, width, -1) + bias).transpose(2, 0, 1)
            out[index] = finish(total) if finish else total

        parallel.apply(one, range(len(batch)), parallel.thread_count(threads))
        return out

    return run
