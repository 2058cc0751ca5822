"""One layer on a batch: the choice of kernel, and the sharing of bands among threads."""

from typing import NamedTuple

import numpy as np

from senseline.conv.conv2d import Conv2d
from senseline.conv.cpu import folding, outliers, planes, plans, wide
from senseline.conv.cpu.bands import convolve_rows
from senseline.conv.cpu.setup import Tables
from senseline.conv.cpu.sharing import counters_of, runner
from senseline.conv.interface import Runner
from senseline.conv.network.ops import Tensor
from senseline.conv.requantize import Requantize
from senseline.simd import Addresses, Bytes, bytes_of, kernel, stack, unpack
from senseline.simd.counters import claim, finish, wait_for


class _Work(NamedTuple):
    padded: Bytes


@kernel("convolution")
def _convolve(
    images: int,
    count: int,
    stride: int,
    out: int,
    tables: Addresses,
    memory: Addresses,
    shared: int,
    waits: bool,
    threads: int,
) -> int:
    """Claim bands of the images' results until none is left. `sharing` describes the arguments."""
    table, padded = unpack(Tables, tables), unpack(_Work, memory).padded
    setup, counters = table.setup[0], counters_of(shared, stack(np.int64, 3))
    band = setup.band
    if count < threads:  # Even a small image then has a band for each thread.
        band = min(band, -(-setup.out_height * count // (threads * setup.tile)) * setup.tile)
    bands = (setup.out_height + band - 1) // max(band, 1)
    size = setup.out_height * setup.out_width * setup.outputs * (1 if setup.requantized else 4)
    job = claim(counters, 1)
    while job < count * bands:
        index, top = job // bands, job % bands * band
        image, bottom = bytes_of(images) + index * stride, min(top + band, setup.out_height)
        convolve_rows(image, top, bottom, table, padded, bytes_of(out) + index * size)
        finish(counters, 1)
        job = claim(counters, 1)
    if waits:
        wait_for(counters, count * bands)
    return 0


def _of_bytes(layer: Conv2d, like: np.ndarray) -> Runner:
    """Return the runner of a layer that `plans.suits`, and has no outliers."""
    height, width = layer.sliding.output(like.shape[2:])
    pixels = folding.pixels_to_fold(layer, width)
    fuller = folding.folded(layer, pixels, width) if pixels > 1 else layer
    tables, padded, _ = plans.plan(fuller, plans.Image(like.shape[1:], like.strides[1:], like.dtype))
    dtype = layer.output_type(like.dtype) if tables.setup["requantized"] else np.dtype(np.int32)
    afterwards, spare = None if tables.setup["requantized"] else layer.requantize, -width % pixels
    image, cost = Tensor((height, width + spare, layer.outputs), dtype), height * width * layer.weights.size
    channels_last = runner(_convolve, tables, _Work(padded), image, cost)

    def run(x: np.ndarray, threads: int | None) -> np.ndarray:
        out = channels_last(x, threads)
        out = (np.ascontiguousarray(out[:, :, :width]) if spare else out).transpose(0, 3, 1, 2)
        return afterwards(out) if afterwards else out

    return run


def convolution(layer: Conv2d, like: np.ndarray) -> Runner:
    """Return a function that runs `layer` on inputs with the type, image shape and layout of `like`."""
    if planes.suits(layer, like.dtype):
        return planes.prepare(layer, like)
    tame, outlying = outliers.tamed(layer, like.dtype)
    if not plans.suits(tame, like.dtype):
        return wide.prepare(layer, like)
    run = _of_bytes(tame, like)
    if not (outlying.size and (result := layer.requantize)):
        return run
    products = convolution(outliers.products(layer, outlying), like)
    bias, scale = (np.broadcast_to(each, layer.outputs)[outlying] for each in (layer.bias, result.scale))
    requantize = Requantize(scale, result.zero_point, result.dtype, limits=(result.low, result.high))

    def run_with_outliers(x: np.ndarray, threads: int | None) -> np.ndarray:
        out = run(x, threads)
        out[:, outlying] = requantize(products(x, threads) + bias[:, None, None])
        return out

    return run_with_outliers
