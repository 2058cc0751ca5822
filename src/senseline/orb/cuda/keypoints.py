"""Putting the levels' chosen points into their final order, with a block of threads for each frame."""

from typing import NamedTuple

import numpy as np

from senseline import gpu
from senseline.gpu import block_prefix, cuda, f32, multiply_exactly, u64
from senseline.orb.cuda.cells import CHOSEN, position, score_of
from senseline.orb.cuda.levels import place_of

_THREADS = gpu.block_size(256)


class Output(NamedTuple):
    """The six arrays of `Features`, sized for the most that a frame can have, and each frame's count."""

    xy: np.ndarray
    angle: np.ndarray
    response: np.ndarray
    size: np.ndarray
    octave: np.ndarray
    descriptors: np.ndarray
    counts: np.ndarray


@gpu.kernel("ORB's keypoints", _THREADS)
def _report(
    chosen: np.ndarray,
    places: np.ndarray,
    scales: np.ndarray,
    tallies: np.ndarray,
    lapping: np.ndarray,
    keypoints: np.ndarray,
    out: Output,
) -> None:
    frame, total = u64(cuda.blockIdx.x), 0
    for octave in range(len(places)):
        total += int(tallies[frame, octave, CHOSEN])
    if cuda.threadIdx.x == 0:
        out.counts[frame] = total

    done = lapped = 0
    for octave in range(len(places)):
        level, scale, count = place_of(places, octave), scales[octave], int(tallies[frame, octave, CHOSEN])
        for first in range(0, count, _THREADS):
            index = first + cuda.threadIdx.x
            point = chosen[frame, u64(level.first_node + min(index, count - 1))]
            column, row = position(point)
            x, y = multiply_exactly(f32(column), scale), multiply_exactly(f32(row), scale)
            laps = index < count and lapping[0] <= x <= lapping[1]
            before, all_lapping = block_prefix(laps, _THREADS)
            if index < count:  # Points in the lapping area fill the arrays from the end.
                place = u64(total - 1 - lapped - before if laps else done + index - lapped - before)
                keypoints[frame, place] = point
                out.xy[frame, place, 0], out.xy[frame, place, 1] = x, y
                out.response[frame, place], out.size[frame, place] = score_of(point), level.size
                out.octave[frame, place] = octave
            lapped += all_lapping
        done += count


def report(
    chosen: np.ndarray,
    places: np.ndarray,
    scales: np.ndarray,
    tallies: np.ndarray,
    lapping: np.ndarray,
    keypoints: np.ndarray,
    out: Output,
) -> None:
    """Write the points in order to `keypoints`, and all of `out` but the angles and descriptors."""
    _report[len(chosen)](chosen, places, scales, tallies, lapping, keypoints, out)
