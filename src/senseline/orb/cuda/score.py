"""FAST on a tile in shared memory, by a whole block.

A four-point screen lists the pixels that may be corners, so that the full test runs on dense warps.
A pixel's *strength* is its score plus 1, or 0 if it is no corner.
Loops that run only a few times use ``while``: setting up a ``range`` takes some thirty instructions.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from senseline import gpu
from senseline.gpu import cuda, device, i32, u32, u64
from senseline.orb.common.constants import ring

THREADS = gpu.block_size(128)
#: The side of a tile. It holds the largest cell, or 66 pixels with the largest ring.
PITCH = 80
_WORDS, _DOUBLE_WORDS, _LISTED = PITCH * PITCH // 4, PITCH * PITCH // 8, 69 * 69
_NEIGHBOURS = tuple(y * PITCH + x for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y)


class Tile(NamedTuple):
    """A block's shared memory. A *spot* is an index into `pixels` and `strengths`."""

    words: np.ndarray  # The memory of `pixels`, viewed as words.
    pixels: np.ndarray
    strengths: np.ndarray
    listed: np.ndarray  # The spots that passed the screen.
    length: np.ndarray  # Its one element is the length of `listed`.


@device
def new_tile() -> Tile:
    """Return a tile with no corners. The caller fills in its pixels."""
    words = cuda.shared.array(_WORDS, np.uint32)
    strengths = cuda.shared.array(_DOUBLE_WORDS, np.uint64)
    listed = cuda.shared.array(_LISTED, np.uint16)
    length = cuda.shared.array(1, np.uint32)
    for first in range(0, _DOUBLE_WORDS, THREADS):
        if first + cuda.threadIdx.x < _DOUBLE_WORDS:
            strengths[u64(first + cuda.threadIdx.x)] = 0
    return Tile(words, words.view(np.uint8), strengths.view(np.uint8), listed, length)


@device
def is_peak(tile: Tile, spot: int) -> bool:
    """Return whether the score at `spot` is above its neighbours', and above 0."""
    rival = i32(1)
    for place in range(8):
        rival = max(rival, i32(tile.strengths[u64(spot + _NEIGHBOURS[place])]))
    return i32(tile.strengths[u64(spot)]) > rival


@cache
def scorer(window: int, arc: int) -> Callable[[Tile, int, int, int, int], int]:
    """Return the device function that finds a tile's corners, for this ring and arc."""
    offsets = tuple(y * PITCH + x for x, y in ring(window))
    length, radius, stretch = len(offsets), window // 2, arc - 1

    @device
    def passes_screen(pixels: np.ndarray, spot: int, threshold: int) -> bool:
        """Return whether `spot` may be a corner, judging by four pixels of its ring.

        An arc is more than half the ring, so it includes one of any two opposite pixels.
        """
        north, south = i32(pixels[u64(spot - radius * PITCH)]), i32(pixels[u64(spot + radius * PITCH)])
        west, east = i32(pixels[u64(spot - radius)]), i32(pixels[u64(spot + radius)])
        centre = i32(pixels[u64(spot)])
        brighter_by = i32(min(max(north, south), max(west, east)) - centre)
        darker_by = i32(centre - max(min(north, south), min(west, east)))
        return max(brighter_by, darker_by) > threshold

    @device
    def strength(pixels: np.ndarray, spot: int) -> int:
        # Only the side that most of the ring is on can have an arc.
        contrast, centre, darker = cuda.local.array(length, np.int32), i32(pixels[u64(spot)]), i32(0)
        for place in range(length):
            contrast[place] = i32(pixels[u64(spot + offsets[place])]) - centre
            darker = i32(darker + (u32(contrast[place]) >> 31))
        sign = i32(-1 if darker > length // 2 else 1)
        for place in range(length):
            contrast[place] *= sign

        # Cut the ring into stretches one shorter than an arc. Each arc is one's tail and the next one's head.
        tails, best = cuda.local.array(stretch, np.int32), i32(0)
        for first in range(0, length, stretch):
            least = i32(255)
            for place in range(stretch - 1, -1, -1):
                tails[place] = least = min(least, contrast[(first + place) % length])
            least = i32(255)
            for place in range(stretch):
                least = min(least, contrast[(first + stretch + place) % length])
                best = max(best, min(tails[place], least))
        return best

    @device
    def score(tile: Tile, corner: int, width: int, height: int, threshold: int) -> int:
        """Set the strengths in a rectangle of the tile, and return how many spots are listed."""
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            tile.length[0] = 0
        cuda.syncthreads()
        # Multiplying by the reciprocal divides exactly for any index within a tile.
        reciprocal, index = u32(2**20) // u32(width) + 1, u32(cuda.threadIdx.x)
        while index < u32(width * height):
            spot = u32(corner + index + (u32(index * reciprocal) >> 20) * (PITCH - width))
            if passes_screen(tile.pixels, spot, threshold):
                tile.listed[cuda.atomic.add(tile.length, 0, 1)] = spot
            index = u32(index + THREADS)
        cuda.syncthreads()

        listed, index = u32(tile.length[0]), u32(cuda.threadIdx.x)
        while index < listed:
            spot, index = u32(tile.listed[index]), u32(index + THREADS)
            found = strength(tile.pixels, spot)
            if found > threshold:
                tile.strengths[spot] = found
        cuda.syncthreads()
        return listed

    return score
