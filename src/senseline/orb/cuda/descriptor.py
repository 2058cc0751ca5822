"""Angles and descriptors. Each warp takes a keypoint, and each of its lanes a byte of the descriptor."""

from typing import Any

import numpy as np

from senseline import gpu
from senseline.gpu import WARP, add_exactly, cuda, device, i32, multiply_exactly, round_to_int, u64
from senseline.orb.common.constants import DESCRIPTOR_BYTES, PATTERN
from senseline.orb.cuda.cells import position
from senseline.orb.cuda.keypoints import Output
from senseline.orb.cuda.levels import place_of
from senseline.orb.cuda.orientation import THREADS, angle_of, cos_sin, patch_moments


def pattern() -> np.ndarray:
    """Upload the tests, ordered by bit, sample, axis and lastly byte, so that a warp reads contiguously."""
    by_byte = PATTERN.reshape(DESCRIPTOR_BYTES, -1)
    return gpu.upload(by_byte.T.astype(np.float32).ravel())


@device
def _offset(tests: np.ndarray, entry: int, cos: Any, sin: Any, pitch: int) -> int:
    x, y = tests[u64(entry)], tests[u64(entry + DESCRIPTOR_BYTES)]
    column = round_to_int(add_exactly(multiply_exactly(x, cos), -multiply_exactly(y, sin)))
    row = round_to_int(add_exactly(multiply_exactly(x, sin), multiply_exactly(y, cos)))
    return i32(row * pitch + column)


@gpu.kernel("ORB's descriptor", THREADS)
def _describe(
    pyramid: np.ndarray,
    blurred: np.ndarray,
    places: np.ndarray,
    tests: np.ndarray,
    keypoints: np.ndarray,
    out: Output,
) -> None:
    frame, lane = u64(cuda.blockIdx.y), cuda.threadIdx.x & WARP - 1
    index = u64(cuda.blockIdx.x * (THREADS // WARP) + cuda.threadIdx.x // WARP)
    if index >= u64(out.counts[frame]):
        return
    level, (x, y) = place_of(places, out.octave[frame, index]), position(keypoints[frame, index])
    centre, pitch = level.origin + y * level.pitch + x, i32(level.pitch)
    m10, m01 = patch_moments(pyramid[frame], centre, pitch)
    angle = angle_of(m10, m01)
    if lane == 0:
        out.angle[frame, index] = angle

    (cos, sin), pixels = cos_sin(angle), blurred[frame]
    for byte in range(lane, DESCRIPTOR_BYTES, WARP):
        bits = 0
        for bit in range(8):
            first = _offset(tests, 4 * bit * DESCRIPTOR_BYTES + byte, cos, sin, pitch)
            second = _offset(tests, (4 * bit + 2) * DESCRIPTOR_BYTES + byte, cos, sin, pitch)
            bits |= i32(pixels[u64(centre + first)] < pixels[u64(centre + second)]) << bit
        out.descriptors[frame, index, u64(byte)] = bits


def describe(
    pyramid: np.ndarray,
    blurred: np.ndarray,
    places: np.ndarray,
    tests: np.ndarray,
    keypoints: np.ndarray,
    out: Output,
) -> None:
    """Write the angles and descriptors of `out`. Both pyramids are (frames, bytes)."""
    frames, most = keypoints.shape
    _describe[gpu.blocks_for(most * WARP, THREADS), frames](pyramid, blurred, places, tests, keypoints, out)
