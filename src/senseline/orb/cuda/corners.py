"""FAST on a whole image, with a block of threads for each square of it."""

from functools import cache

import numpy as np

from senseline import gpu
from senseline._base import devices
from senseline.gpu import Kernel, cuda, i32, u64
from senseline.orb.cuda.score import PITCH, THREADS, is_peak, new_tile, scorer
from senseline.orb.interface import CornerArrays

_SIDE = 64


@cache
def _kernel(window: int, arc: int) -> Kernel[np.ndarray, np.int32, int, np.ndarray]:
    score, radius = scorer(window, arc), window // 2

    @gpu.kernel("FAST", THREADS, constants=(window, arc))
    def corners(image: np.ndarray, threshold: np.int32, nms: int, strengths: np.ndarray) -> None:
        height, width = image.shape
        own_left, own_top = radius + cuda.blockIdx.x * _SIDE, radius + cuda.blockIdx.y * _SIDE
        # The square is scored with the pixels round it, which suppression needs.
        left, right = max(own_left - 1, radius), min(own_left + _SIDE + 1, width - radius)
        top, bottom = max(own_top - 1, radius), min(own_top + _SIDE + 1, height - radius)
        tile = new_tile()
        for index in range(cuda.threadIdx.x, (bottom - top + 2 * radius) * PITCH, THREADS):
            x, y = left - radius + index % PITCH, top - radius + index // PITCH
            if x < width:
                tile.pixels[u64(index)] = image[u64(y), u64(x)]

        listed = score(tile, radius * PITCH + radius, right - left, bottom - top, i32(threshold))
        for index in range(cuda.threadIdx.x, listed, THREADS):
            spot = i32(tile.listed[u64(index)])
            x, y = left - radius + spot % PITCH, top - radius + spot // PITCH
            own = own_left <= x < own_left + _SIDE and own_top <= y < own_top + _SIDE
            if own and (not nms or is_peak(tile, spot)):
                strengths[u64(y), u64(x)] = tile.strengths[u64(spot)]

    return corners


def fast(image: np.ndarray, threshold: int, arc: int, window: int, nms: bool, threads: int) -> CornerArrays:
    """Return the positions and scores of the corners, in raster order."""
    library = gpu.require()
    strengths = library.zeros(image.shape, np.uint8)
    down, across = (gpu.blocks_for(side - window + 1, _SIDE) for side in image.shape)
    _kernel(window, arc)[across, down](gpu.upload(image), np.int32(threshold), int(nms), strengths)
    y, x = library.nonzero(strengths)
    results = library.stack([x, y], axis=1).astype(np.int32), strengths[y, x].astype(np.int32) - 1
    gpu.finish()
    return CornerArrays._make(devices.on_device_of(image, array) for array in results)
