"""The scanner and the finder, a region to a thread."""

import numpy as np

from senseline import gpu
from senseline._base import devices
from senseline.gpu import cuda, i64, u64

_THREADS = gpu.block_size(256)
_MOST = 2**30  # One launch takes at most this many spectra.


@gpu.kernel("the scanner", _THREADS)
def _scan(regions: np.ndarray, threshold: np.float32, tags: np.ndarray) -> None:
    index = i64(cuda.blockIdx.x) * _THREADS + cuda.threadIdx.x
    if index < len(tags):
        below = False
        for step in range(regions.shape[1]):
            below |= regions[u64(index), u64(step)] < threshold
        tags[u64(index)] = below


@gpu.kernel("the finder", _THREADS)
def _find(points: np.ndarray, tags: np.ndarray, regions: int, threshold: np.float32, out: np.ndarray) -> None:
    index = i64(cuda.blockIdx.x) * _THREADS + cuda.threadIdx.x
    if index < len(tags):
        tag, region, length = i64(tags[u64(index)]), index % regions, len(points) // len(tags)
        if tag and 0 < region < regions - 1:
            for step in range(length):
                place = index * length + step
                here = points[u64(place)]
                if here < threshold and here < points[u64(place - 1)] and here < points[u64(place + 1)]:
                    tag = region * length + step
        out[u64(index)] = tag


def scan(spectra: np.ndarray, threshold: np.float32, region: int, threads: int) -> np.ndarray:
    """Return 1 for each region with a point below the threshold."""

    def launch(part: np.ndarray, tags: np.ndarray) -> None:
        _scan[gpu.blocks_for(tags.size, _THREADS)](part.reshape(-1, region), threshold, tags.reshape(-1))

    return gpu.apply(launch, [spectra], [((spectra.shape[1] // region,), np.int32)], most=_MOST)[0]


def find(spectra: np.ndarray, tags: np.ndarray, threshold: np.float32, threads: int) -> np.ndarray:
    """Replace each tagged inner region's tag by the index of its last minimum."""

    def launch(part: np.ndarray, given: np.ndarray, out: np.ndarray) -> None:
        flat = part.reshape(-1), given.reshape(-1)
        _find[gpu.blocks_for(out.size, _THREADS)](*flat, tags.shape[1], threshold, out.reshape(-1))

    return gpu.apply(
        launch, [spectra, devices.on_device_of(spectra, tags)], [(tags.shape[1:], np.int32)], most=_MOST
    )[0]
