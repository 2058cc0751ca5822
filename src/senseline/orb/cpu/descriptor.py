"""The descriptor: 256 brightness tests, turned to the keypoint's angle.

Where `lookup` reaches across a whole row of the patch, it fetches 64 samples at once. Elsewhere
the offsets are computed in vectors and the samples loaded one by one.
"""

import numpy as np

from senseline.orb.tables import DESCRIPTOR_BYTES, PATTERN, PATTERN_REACH
from senseline.simd import (
    F32,
    U8,
    WIDTH,
    WINDOW,
    Pointer,
    Table,
    Vector,
    bits,
    equal,
    inline,
    load,
    lookup,
    pack,
    recast,
    round_to_int,
    routine,
    select,
    splat,
    stack,
    store,
    view,
)

_TESTS = len(PATTERN)
_SAMPLE_COUNT = 2 * _TESTS
_LANES = F32.lanes
_MASK_TYPE = np.dtype(f"uint{WIDTH}").type

# All the first samples, then all the second.
_SAMPLES = PATTERN.transpose(1, 0, 2).reshape(-1, 2)
_SAMPLE_X, _SAMPLE_Y = (Table(axis) for axis in _SAMPLES.astype(np.float32).T)


@inline
def _rotate(xs: Pointer, ys: Pointer, cos: Vector, sin: Vector) -> tuple[Vector, Vector]:
    x, y = load(xs), load(ys)
    return round_to_int(x * cos - y * sin), round_to_int(x * sin + y * cos)


@routine
def _describe_by_loads(
    blurred: Pointer, stride: int, xy: Pointer, cosines: Pointer, sines: Pointer, count: int, out: Pointer
) -> None:
    offsets, samples = stack(np.int32, _SAMPLE_COUNT), stack(np.uint8, _SAMPLE_COUNT)
    for index in range(count):
        cos, sin = splat(F32, cosines[index]), splat(F32, sines[index])
        for at in range(0, _SAMPLE_COUNT, _LANES):
            x, y = _rotate(_SAMPLE_X + at, _SAMPLE_Y + at, cos, sin)
            store(offsets + at, y * stride + x)
        centre = blurred + xy[2 * index + 1] * stride + xy[2 * index]
        for at in range(_SAMPLE_COUNT):
            samples[at] = centre[offsets[at]]
        words = recast(out + index * DESCRIPTOR_BYTES, _MASK_TYPE)
        for at in range(0, _TESTS, WIDTH):
            words[at // WIDTH] = bits(load(samples + at) < load(samples + _TESTS + at))


def _point_tables() -> tuple[Table, ...]:
    """The pattern's 375 distinct points in groups of 64, innermost first, so that most groups span few rows.

    Returns their x and y, each group's reach, and the group and lane that each sample comes from.
    """
    points, source = np.unique(_SAMPLES, axis=0, return_inverse=True)
    radius = np.hypot(*points.T.astype(float))
    outwards = np.argsort(radius, kind="stable")
    groups = np.pad(outwards, (0, -len(outwards) % 64), "edge").reshape(-1, 64)
    # Laid out so that two rounds of `pack` restore each group's order.
    x, y = points[groups.reshape(-1, 4, 4, 4).transpose(0, 2, 1, 3).ravel()].astype(np.float32).T
    group, lane = np.divmod(np.argsort(outwards)[source.ravel()], 64)
    reach = np.rint(radius[groups[:, -1]]).astype(np.int64)
    return Table(x), Table(y), Table(reach), Table(group.astype(np.uint8)), Table(lane.astype(np.uint8))


_POINT_X, _POINT_Y, _REACH, _SAMPLE_GROUP, _SAMPLE_LANE = _point_tables()
_GROUPS = len(_REACH.values)


@inline
def _sample_group(centre: Pointer, stride: int, group: int, cos: Vector, sin: Vector) -> Vector:
    """The blurred pixels at one group of rotated points."""
    xs, ys = _POINT_X + 64 * group, _POINT_Y + 64 * group
    (x0, y0), (x1, y1) = _rotate(xs, ys, cos, sin), _rotate(xs + 16, ys + 16, cos, sin)
    (x2, y2), (x3, y3) = _rotate(xs + 32, ys + 32, cos, sin), _rotate(xs + 48, ys + 48, cos, sin)
    reach = _REACH[group]
    column = view(pack(pack(x0, x1), pack(x2, x3)), U8) + PATTERN_REACH
    row = view(pack(pack(y0, y1), pack(y2, y3)), U8) + reach
    # Four rows share each comparison; which of the four a point wants is settled at the end.
    at = centre - reach * stride - PATTERN_REACH
    a = b = c = d = column
    ahead = row
    for _ in range((reach + 2) >> 1):
        here = ahead < 4
        a = select(here, lookup(load(at), column), a)
        b = select(here, lookup(load(at + stride), column), b)
        c = select(here, lookup(load(at + 2 * stride), column), c)
        d = select(here, lookup(load(at + 3 * stride), column), d)
        at, ahead = at + 4 * stride, ahead - 4
    odd = (row & 1) > 0
    return select((row & 2) > 0, select(odd, d, c), select(odd, b, a))


@inline
def _collect(groups: Pointer, at: int) -> Vector:
    """Samples `at` onwards, from wherever they lie in `groups`."""
    lane = load(_SAMPLE_LANE + at)
    samples = lookup(groups[0], lane)
    for group in range(1, _GROUPS):
        samples = select(equal(load(_SAMPLE_GROUP + at), group), lookup(groups[group], lane), samples)
    return samples


@routine
def _describe_by_lookups(
    blurred: Pointer, stride: int, xy: Pointer, cosines: Pointer, sines: Pointer, count: int, out: Pointer
) -> None:
    groups = stack(U8, _GROUPS)
    for index in range(count):
        cos, sin = splat(F32, cosines[index]), splat(F32, sines[index])
        centre = blurred + xy[2 * index + 1] * stride + xy[2 * index]
        for group in range(_GROUPS):
            groups[group] = _sample_group(centre, stride, group, cos, sin)
        words = recast(out + index * DESCRIPTOR_BYTES, _MASK_TYPE)
        for at in range(0, _TESTS, WIDTH):
            words[at // WIDTH] = bits(_collect(groups, at) < _collect(groups, _TESTS + at))


#: Write the descriptors of `count` keypoints to `out`.
describe = _describe_by_lookups if WINDOW == 64 else _describe_by_loads
