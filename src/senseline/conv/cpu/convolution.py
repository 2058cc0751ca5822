"""One layer on a batch: the choice of kernel, and the sharing of bands among threads."""

from typing import NamedTuple

import numpy as np

from senseline import parallel
from senseline.conv.cpu import packing, wide
from senseline.conv.cpu.tiles import Tables, convolve_band
from senseline.conv.interface import Runner
from senseline.conv.layer import Conv2d
from senseline.simd import Bytes, addresses, kernel, pointer, recast, scratch, unpack
from senseline.simd.counters import claim, finish, wait_for

PRODUCTS_PER_THREAD = 50_000_000  # This is about 0.1 ms of work, which is what waking a thread can cost.


class _Work(NamedTuple):
    padded: Bytes


@kernel("convolution", strided=True)
def _convolve(
    images: np.ndarray,
    tables: np.ndarray,
    memory: np.ndarray,
    out: np.ndarray,
    counters: np.ndarray,
    waits: bool,
) -> None:
    """Claim bands of the images' results until none is left, as `parallel.share` describes."""
    table, padded = unpack(Tables, tables), unpack(_Work, memory).padded
    setup = table.setup[0]
    bands = (setup.out_height + setup.band - 1) // setup.band
    job = claim(pointer(counters), 1)
    while job < len(images) * bands:
        index = job // bands
        convolve_band(
            pointer(images[index]),
            job % bands * setup.band,
            table,
            padded,
            recast(pointer(out[index]), np.uint8),
        )
        finish(pointer(counters), 1)
        job = claim(pointer(counters), 1)
    if waits:
        wait_for(pointer(counters), len(images) * bands)


def convolution(layer: Conv2d, like: np.ndarray) -> Runner:
    """Return a function that runs `layer` on inputs with the type, image shape and layout of `like`."""
    if not packing.suits(layer, like.dtype):
        return wide.prepare(layer, like)
    signed = like.dtype == np.int8
    tables, padded = packing.plan(layer, like.shape[1:], like.strides[1:], signed, signed)
    table_addresses, sizes = addresses(tables), _Work(padded)
    shape = *layer.sliding.output(like.shape[2:]), layer.outputs
    products = shape[0] * shape[1] * layer.weights.size
    dtype = layer.output_type(like.dtype) if tables.setup["requantized"] else np.dtype(np.int32)
    afterwards = None if tables.setup["requantized"] else layer.requantize

    def run(x: np.ndarray, threads: int) -> np.ndarray:
        out = np.empty((len(x), *shape), dtype)
        images, results = x.view(np.uint8), out.view(np.uint8)

        def job(counters: np.ndarray, waits: bool, alive: Tables = tables) -> None:
            _convolve(images, table_addresses, scratch.take(sizes)[1], results, counters, waits)

        parallel.share(job, min(threads, len(x) * products // PRODUCTS_PER_THREAD))
        return afterwards(out.transpose(0, 3, 1, 2)) if afterwards else out.transpose(0, 3, 1, 2)

    return run
