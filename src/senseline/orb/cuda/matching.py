"""Nearest neighbours by Hamming distance. A warp compares a few rows of one set with all of the other."""

import numpy as np

from senseline import gpu
from senseline._base import devices
from senseline.gpu import WARP, cuda, i32, team_least, u64
from senseline.orb.interface import Neighbours

_THREADS = gpu.block_size(128)
_ROWS = 4  # This many rows share each load of a row of the other set.
_WORDS = 4
_FAR = 2**30


@gpu.kernel("matching", _THREADS)
def _nearest(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """Write a column of `out` for each row of `a`: its nearest in `b`, and the two least distances."""
    first, lane = cuda.grid(1) // WARP * _ROWS, cuda.threadIdx.x & WARP - 1
    own = cuda.local.array((_ROWS, _WORDS), np.uint64)
    found = cuda.local.array((_ROWS, 3), np.int32)
    for row in range(_ROWS):
        for word in range(_WORDS):
            own[row, word] = a[u64(min(first + row, len(a) - 1)), word]
        found[row, 0] = found[row, 1] = found[row, 2] = _FAR

    for index in range(lane, len(b), WARP):
        other = b[u64(index)]
        for row in range(_ROWS):
            distance = i32(0)
            for word in range(_WORDS):
                distance = i32(distance + i32(cuda.popc(own[row, word] ^ other[word])))
            found[row, 2] = min(found[row, 2], max(found[row, 1], distance))
            if distance < found[row, 1]:
                found[row, 0], found[row, 1] = index, distance

    for row in range(_ROWS):
        least, nearest = team_least(found[row, 1], found[row, 0], WARP)
        runner_up = found[row, 2] if nearest == found[row, 0] else found[row, 1]
        second = team_least(runner_up, i32(0), WARP)[0]
        if lane == 0 and first + row < len(a):
            column = u64(first + row)
            out[0, column], out[1, column], out[2, column] = nearest, least, second


def nearest(a: np.ndarray, b: np.ndarray, threads: int) -> Neighbours:
    """Return each row's nearest in the other set, and for the rows of `a` the two least distances."""
    sets = [gpu.aligned(gpu.upload(rows), np.uint64) for rows in (a, b)]
    forth, back = (gpu.empty((3, len(rows)), np.int32) for rows in sets)
    for own, other, out in ((*sets, forth), (*sets[::-1], back)):
        _nearest[gpu.blocks_for(gpu.blocks_for(len(own), _ROWS) * WARP, _THREADS)](own, other, out)
    forth = devices.on_device_of(a, forth)
    return Neighbours(forth[0], forth[1], forth[2], devices.on_device_of(a, back[0]))
