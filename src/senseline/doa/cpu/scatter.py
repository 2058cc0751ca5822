"""Joining the bearings of a scattered source, by the reference's rules."""

from typing import NamedTuple

from senseline.doa.common.thresholds import NARROW_SCATTER, POINT_SOURCES, SCATTER_COSINE, WIDE_SCATTER
from senseline.doa.cpu.directions import Direction, angle_of, difference, dot, transformed, unit_vector
from senseline.doa.cpu.found import Found, count_of, replace
from senseline.doa.cpu.lanes import LANES, any_lane, get, put
from senseline.simd import (
    F32,
    Floats,
    Pointer,
    Vector,
    equal,
    fma,
    inline,
    minimum,
    routine,
    select,
    splat,
    sqrt,
)


class Groups(NamedTuple):
    """Scratch memory with an entry for each column of bearings."""

    directions: Floats
    neighbours: Floats  # How many bearings lie within `NARROW_SCATTER`.
    leaders: Floats  # The first column of the bearing's group.


def sizes(most: int) -> Groups:
    return Groups(3 * most * LANES, most * LANES, most * LANES)


@inline
def _direction(work: Groups, column: int) -> Direction:
    first = work.directions + 3 * column * LANES
    return get(first, 0), get(first, 1), get(first, 2)


@inline
def _apart(found: Found, work: Groups, spread: Pointer, a: int, b: int) -> Vector:
    """Return the mean square difference of two bearings' phases, or 1 if they cannot be neighbours."""
    first, second = _direction(work, a), _direction(work, b)
    gap = transformed(spread, difference(first, second))
    are_near = (get(found.snr, a) > 0) & (get(found.snr, b) > 0) & (dot(first, second) > SCATTER_COSINE)
    return select(are_near, dot(gap, gap), 1)


@routine
def _link(found: Found, columns: int, has_third: Vector, spread: Pointer, work: Groups) -> bool:
    """Pass the leaders across each link once, and return whether any has changed."""
    has_changed = False
    for a in range(columns):
        for b in range(a):
            apart, first = _apart(found, work, spread, a, b), get(found.snr, a) + get(found.snr, b)
            second = get(found.snr, a) * get(found.snr, b) * apart / first
            is_spread = (second * second / first <= POINT_SOURCES) & ((apart <= NARROW_SCATTER) | has_third)
            is_chain = (apart <= NARROW_SCATTER) & (get(work.neighbours, a) + get(work.neighbours, b) > 2)
            linked = (apart < WIDE_SCATTER) & (is_spread | is_chain)
            leader = minimum(get(work.leaders, a), get(work.leaders, b))
            for column in (a, b):
                follows = linked & (leader < get(work.leaders, column))
                put(work.leaders, column, select(follows, leader, get(work.leaders, column)))
                has_changed |= any_lane(follows)
    return has_changed


@routine
def _join(found: Found, columns: int, leader: int, work: Groups) -> None:
    """Replace a leader by its whole group, and drop the other members."""
    x = y = z = fit = total = splat(F32, 0)
    own = get(found.snr, leader)
    has_followers = own < 0
    for column in range(leader, columns):
        is_member = equal(get(work.leaders, column), leader)
        weight, direction = select(is_member, get(found.snr, column), 0), _direction(work, column)
        x, y, z = fma(direction[0], weight, x), fma(direction[1], weight, y), fma(direction[2], weight, z)
        fit, total = fma(get(found.fit, column), weight, fit), total + weight
        if column > leader:
            put(found.snr, column, get(found.snr, column) - weight)
            has_followers |= is_member
    elevation = angle_of(z, sqrt(fma(x, x, y * y)))
    replace(found, leader, has_followers, angle_of(y, x), elevation, total, fit / total)


@routine
def merge_scatter(found: Found, columns: int, signals: Vector, spread: Pointer, work: Groups) -> None:
    """Report a source that is spread over a few degrees as one bearing. `spread` is the plan's matrix."""
    has_neighbours = False
    for a in range(columns):
        direction = unit_vector(get(found.azimuth, a), get(found.elevation, a))
        for axis in range(3):
            put(work.directions, 3 * a + axis, direction[axis])
        put(work.neighbours, a, splat(F32, 0))
        put(work.leaders, a, splat(F32, a))
        for b in range(a):
            apart = _apart(found, work, spread, a, b)
            has_neighbours |= any_lane(apart < WIDE_SCATTER)
            narrow = select(apart <= NARROW_SCATTER, splat(F32, 1), 0)
            for column in (a, b):
                put(work.neighbours, column, get(work.neighbours, column) + narrow)
    if not has_neighbours:
        return
    has_third = signals > count_of(found, columns)
    while _link(found, columns, has_third, spread, work):
        pass
    for leader in range(columns - 1):
        _join(found, columns, leader, work)
