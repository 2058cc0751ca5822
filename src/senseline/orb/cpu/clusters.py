"""The descriptor where a lookup reaches only 16 bytes, without gathers.

The pattern's 375 distinct points form 12 *clusters* of up to 32. Each is so compact that at any angle it lies
in a window of 12 rows, from which `load_window` picks all its samples. The samples of 16 keypoints are then
transposed, so that one comparison makes a test for all of them.
"""

from pathlib import Path
from string import ascii_lowercase

import numpy as np

from senseline.orb.common.constants import DESCRIPTOR_BYTES, PATTERN, PATTERN_REACH
from senseline.orb.cpu.orientation import LANES, Keypoints
from senseline.orb.cpu.rotation import point_tables, rotate
from senseline.simd import (
    F32,
    WIDTH,
    Pointer,
    Table,
    Vector,
    inline,
    interleave_high,
    interleave_low,
    load,
    load_short,
    maximum,
    minimum,
    opaque,
    prefetch_near,
    recast,
    round_to_int,
    routine,
    select,
    splat,
    stack,
    store,
)
from senseline.simd.windows import TWO_BLOCKS, WINDOW_COLUMNS, WINDOW_ROWS, load_blocks, load_window

_CLUSTERS, _SIZE, _GROUP = 12, 32, 16
_POINTS, _SAMPLES = _CLUSTERS * _SIZE, _CLUSTERS * _GROUP
_WINDOWS = 16 * _GROUP  # A keypoint's windows are padded to whole vectors.
#: No point is further than this from its cluster's centre, so their rounded rows differ by at most 11.
RADIUS = np.float32(5.45)
_PATCH_ROWS_PER_STEP = -(-(2 * PATTERN_REACH + 1) // (_POINTS // WIDTH))


def clusters() -> tuple[np.ndarray, np.ndarray]:
    """Return each cluster's points, some of them twice to make up 32, and its centre."""
    letters = np.loadtxt(Path(__file__).with_name("clusters.txt"), "U1").T
    members = (np.argwhere(letters == letter) + PATTERN.min() for letter in ascii_lowercase[:_CLUSTERS])
    points = np.array([np.resize(each, (_SIZE, 2)) for each in members])
    return points, (points.min(axis=1) + points.max(axis=1)) / 2


def _test_places(points: np.ndarray) -> np.ndarray:
    """Return where the tests' samples lie once transposed, as [test, first or second, half of descriptor]."""
    found = {(x, y): place for place, (x, y) in enumerate(points.reshape(-1, 2).tolist())}
    cluster, lane = np.divmod([found[x, y] for x, y in PATTERN.reshape(-1, 2).tolist()], _SIZE)
    places = ((cluster * _GROUP + lane % 16) * 2 + lane // 16) * 16
    return places.reshape(2, -1, 2).transpose(1, 2, 0).astype(np.int32)


_points, _centres = clusters()
_X, _Y = point_tables(_points)
_CENTRE_X, _CENTRE_Y = (Table(axis) for axis in np.resize(_centres, (16, 2)).astype(np.float32).T)
_PLACES = Table(_test_places(_points))


@inline
def _place_windows(cos: Vector, sin: Vector, lefts: Pointer, tops: Pointer) -> None:
    """Write the corner of each cluster's window, which stays within the keypoint's patch."""
    for first in range(0, _CLUSTERS, LANES):
        x, y = load(_CENTRE_X + first), load(_CENTRE_Y + first)
        left, top = round_to_int(x * cos - y * sin - RADIUS), round_to_int(x * sin + y * cos - RADIUS)
        store(lefts + first, minimum(maximum(left, -PATTERN_REACH), PATTERN_REACH + 1 - WINDOW_COLUMNS))
        store(tops + first, minimum(maximum(top, -PATTERN_REACH), PATTERN_REACH + 1 - WINDOW_ROWS))


@inline
def _turn_points(centre: Pointer, stride: int, cos: Vector, sin: Vector, xs: Pointer, ys: Pointer) -> None:
    """Write the offsets of all the points. Meanwhile the patch around `centre` is brought into cache."""
    row, x, y = centre - PATTERN_REACH * stride, opaque(_X + 0), opaque(_Y + 0)
    for first in range(0, _POINTS, WIDTH):
        across, down = rotate(x + first, y + first, cos, sin)
        store(xs + first, across)
        store(ys + first, down)
        for _ in range(_PATCH_ROWS_PER_STEP):
            prefetch_near(row - 16)
            prefetch_near(row + 16)
            row += stride


@inline
def _transpose(rows: Pointer) -> None:
    """Transpose 16 by 16 bytes in each block of 16 vectors."""
    other = stack(TWO_BLOCKS, 16)
    for _ in range(2):
        for row in range(8):
            a, b = rows[row], rows[row + 8]
            other[2 * row], other[2 * row + 1] = interleave_low(a, b), interleave_high(a, b)
        for row in range(8):
            a, b = other[row], other[row + 8]
            rows[2 * row], rows[2 * row + 1] = interleave_low(a, b), interleave_high(a, b)


@routine
def _test_group(samples: Pointer, descriptors: Pointer) -> None:
    """Write the descriptors of 16 keypoints. `samples` has a vector for each, cluster by cluster."""
    for cluster in range(_CLUSTERS):
        _transpose(samples + cluster * _GROUP)
    flat = recast(samples, np.int8)
    for byte in range(DESCRIPTOR_BYTES // 2):  # The two blocks make the two halves of the descriptors.
        tests = splat(TWO_BLOCKS, 0)
        for bit in range(7, -1, -1):
            at = _PLACES + 4 * (8 * byte + bit)
            is_darker = load_blocks(flat + at[0], flat + at[1]) < load_blocks(flat + at[2], flat + at[3])
            tests = tests + tests - select(is_darker, splat(TWO_BLOCKS, -1), 0)
        descriptors[byte] = tests
    _transpose(descriptors)


@routine
def describe(blurred: Pointer, stride: int, keypoints: Keypoints, count: int, out: Pointer) -> None:
    """Write the descriptors of `count` keypoints to `out`."""
    samples, descriptors = stack(TWO_BLOCKS, _SAMPLES), stack(TWO_BLOCKS, _GROUP)
    xs, ys = stack(np.int8, _POINTS), stack(np.int8, _POINTS)
    lefts, tops = stack(np.int32, _WINDOWS), stack(np.int32, _WINDOWS)
    for first in range(0, count, _GROUP):
        some = min(_GROUP, count - first)
        for member in range(some):
            cos, sin = splat(F32, keypoints.cos[first + member]), splat(F32, keypoints.sin[first + member])
            _place_windows(cos, sin, lefts + 16 * member, tops + 16 * member)
        for member in range(some):
            index = first + member
            centre = blurred + keypoints.xy[2 * index + 1] * stride + keypoints.xy[2 * index]
            cos, sin = splat(F32, keypoints.cos[index]), splat(F32, keypoints.sin[index])
            _turn_points(centre, stride, cos, sin, xs, ys)
            for cluster in range(_CLUSTERS):
                left, top = lefts[16 * member + cluster], tops[16 * member + cluster]
                x, y = load_short(xs + cluster * _SIZE, _SIZE), load_short(ys + cluster * _SIZE, _SIZE)
                found = load_window(centre + top * stride + left, stride, x - left, y - top)
                samples[cluster * _GROUP + member] = found ^ -128  # Signed bytes compare in one step.
        _test_group(samples, descriptors)
        for member in range(some):
            store(out + (first + member) * DESCRIPTOR_BYTES, descriptors[member])
