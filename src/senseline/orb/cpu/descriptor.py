"""The descriptor: 256 brightness tests, turned to the keypoint's angle.

Where `lookup` reaches across a whole row of the patch, it fetches 64 samples at once, as here. Other targets
take the samples by `clusters`.
"""

import numpy as np

from senseline.orb.common.constants import DESCRIPTOR_BYTES, PATTERN, PATTERN_REACH
from senseline.orb.cpu import clusters
from senseline.orb.cpu.orientation import Keypoints
from senseline.orb.cpu.rotation import point_tables, rotate
from senseline.simd import (
    F32,
    U8,
    WIDTH,
    WINDOW,
    Pointer,
    Table,
    Vector,
    bits,
    inline,
    load,
    load_pieces,
    lookup_across,
    recast,
    routine,
    select,
    splat,
    stack,
    view,
)

_TESTS = len(PATTERN)
_MASK_TYPE = np.dtype(f"uint{WIDTH}").type

# This lists the first sample of every test, and then the second of every test.
_SAMPLES = PATTERN.transpose(1, 0, 2).reshape(-1, 2)


def _point_tables() -> tuple[Table, ...]:
    """Arrange the pattern's 375 distinct points in groups of 64, innermost first, so that most span few rows.

    Return their x and y, each group's reach from the centre, and the place in the groups that each sample
    comes from.
    """
    points, source = np.unique(_SAMPLES, axis=0, return_inverse=True)
    radius = np.hypot(*points.T.astype(float))
    outwards = np.argsort(radius, kind="stable")
    groups = np.pad(outwards, (0, -len(outwards) % 64), "edge").reshape(-1, 64)
    reach = np.rint(radius[groups[:, -1]]).astype(np.int64)
    pair, index = np.divmod(np.argsort(outwards)[source.ravel()], 128)
    places = Table(pair.astype(np.int8)), Table(index.astype(np.uint8))
    return *point_tables(points[groups]), Table(reach), *places


_POINT_X, _POINT_Y, _REACH, _SAMPLE_PAIR, _SAMPLE_INDEX = _point_tables()
_GROUPS = len(_REACH.values)
_CORE = 16  # Every group but the last stays within the 32x32 pixels that start this far up and left.


@inline
def _sample_core(core: Pointer, x: Vector, y: Vector, reach: int) -> Vector:
    """Return the pixels at offsets within `reach` of the middle of `core`, which has two rows to a vector."""
    index = view((y << 5) + x + _CORE, U8)
    samples = index
    for top in range(-_CORE, _CORE, 4):
        if -reach - 4 < top <= reach:
            rows = core + (top + _CORE) // 2
            samples = select(y < top, samples, lookup_across(rows[0], rows[1], index))
    return samples


@inline
def _sample_rim(centre: Pointer, stride: int, x: Vector, y: Vector) -> Vector:
    """Return the pixels at any offsets from `centre` that the pattern can reach."""
    index = view((y << 6) + x + PATTERN_REACH, U8)
    samples = index
    for top in range(-PATTERN_REACH, PATTERN_REACH + 1, 2):
        row = centre + top * stride - PATTERN_REACH
        samples = select(y < top, samples, lookup_across(load(row), load(row + stride), index))
    return samples


@inline
def _collect(groups: Pointer, offset: int) -> Vector:
    """Return a vector of the samples from `offset` onwards, gathered from their places in `groups`."""
    pair, index = load(_SAMPLE_PAIR + offset), load(_SAMPLE_INDEX + offset)
    samples = index
    for first in range(0, _GROUPS, 2):
        samples = select(pair < first // 2, samples, lookup_across(groups[first], groups[first + 1], index))
    return samples


@routine
def _describe_by_lookups(
    blurred: Pointer, stride: int, keypoints: Keypoints, count: int, out: Pointer
) -> None:
    core, groups, two_rows = stack(U8, _CORE), stack(U8, _GROUPS), stack(np.int64, 2)
    two_rows[0], two_rows[1] = 0, stride
    for index in range(count):
        cos, sin = splat(F32, keypoints.cos[index]), splat(F32, keypoints.sin[index])
        centre = blurred + keypoints.xy[2 * index + 1] * stride + keypoints.xy[2 * index]
        for row in range(_CORE):
            core[row] = load_pieces(centre + (2 * row - _CORE) * stride - _CORE, two_rows, 32)
        for group in range(_GROUPS - 1):
            x, y = rotate(_POINT_X + 64 * group, _POINT_Y + 64 * group, cos, sin)
            groups[group] = _sample_core(core, x, y, _REACH[group])
        x, y = rotate(_POINT_X + 64 * (_GROUPS - 1), _POINT_Y + 64 * (_GROUPS - 1), cos, sin)
        groups[_GROUPS - 1] = _sample_rim(centre, stride, x, y)

        words = recast(out + index * DESCRIPTOR_BYTES, _MASK_TYPE)
        for offset in range(0, _TESTS, WIDTH):
            words[offset // WIDTH] = bits(_collect(groups, offset) < _collect(groups, _TESTS + offset))


#: Write the descriptors of `count` keypoints to `out`.
describe = _describe_by_lookups if WINDOW == 64 else clusters.describe
