"""The null spectrum on the grid, and its minima. Each lane takes every `team`-th point."""

import math
from typing import Any, NamedTuple

import numpy as np

from senseline.doa.common.thresholds import SAME_MINIMUM, SPARE_CANDIDATES
from senseline.doa.cuda.layout import Setup
from senseline.doa.cuda.numbers import ZERO, add_inner, power
from senseline.gpu import as_complex, cuda, device, f32, i32, team_least, team_sync, u32, u64

_NONE = 2**31 - 1


class Signal(NamedTuple):
    """The signal subspace: the first `sources` in `order` of the `vectors`."""

    vectors: np.ndarray
    order: np.ndarray
    sources: int


@device
def null_spectrum(setup: Setup, signal: Signal, out: np.ndarray, n: int, lane: int, team: int) -> None:
    """Write the energy of each steering vector that lies outside the signal subspace."""
    points, point = u32(len(setup.coordinates)), u32(lane)
    while point < points:
        out[point], point = n, u32(point + team)
    # Sources go in twos, which share each load. In this order, short eigenvectors stay in registers.
    for source in range(0, signal.sources, 2):
        other, paired = min(source + 1, signal.sources - 1), f32(source + 1 < signal.sources)
        vectors = signal.vectors[signal.order[u64(source)]], signal.vectors[signal.order[u64(other)]]
        point, first = u32(lane), int(lane)
        while point < points:
            one = two = ZERO
            for sensor in range(n):
                steering = as_complex(setup.steering[u64(first + sensor * team)])
                one, two = (
                    add_inner(one, vectors[0][sensor], steering),
                    add_inner(two, vectors[1][sensor], steering),
                )
            out[point] = max(out[point] - power(one) - paired * power(two), f32(0))
            point, first = u32(point + team), first + n * team
    team_sync(team)


@device
def _least_in_row(values: np.ndarray, row: int, columns: int, lane: int, team: int) -> Any:
    least = f32(math.inf)
    for column in range(lane, columns, team):
        least = min(least, values[u64(row * columns + column)])
    return team_least(least, i32(0), team)[0]


@device
def _lowest_beside(setup: Setup, values: np.ndarray, start: int, column: int) -> Any:
    """Return the least of three values round `column`, in the row that begins at `start`."""
    last = u32(len(setup.azimuth.starts) - 1)
    left = u32(column - 1 if column else last if setup.closed else 0)
    right = u32(column + 1 if column < last else 0 if setup.closed else last)
    return min(values[u32(start + left)], values[u32(start + column)], values[u32(start + right)])


@device
def _is_minimum(setup: Setup, values: np.ndarray, row: int, column: int, poles: tuple[Any, Any]) -> bool:
    """Return whether no neighbour is lower. `poles` are the least values in the rows beside them."""
    rows, columns = len(setup.elevation.starts), u32(len(setup.azimuth.starts))
    start = u32(row * columns)
    here = values[u32(start + column)]
    if here > _lowest_beside(setup, values, start, column):
        return False
    below = _lowest_beside(setup, values, start - columns, column) if row else poles[0]
    above = _lowest_beside(setup, values, start + columns, column) if row + 1 < rows else poles[1]
    return here <= min(below, above)


@device
def _is_new(coordinates: np.ndarray, point: int, chosen: np.ndarray, count: int) -> bool:
    for slot in range(count):
        apart = f32(0)
        for axis in range(3):
            gap = coordinates[u64(point), axis] - coordinates[chosen[u64(slot)], axis]
            apart += gap * gap
        if apart < f32(SAME_MINIMUM):
            return False
    return True


@device
def _screen(setup: Setup, values: np.ndarray, gate: Any, lane: int, team: int) -> int:
    """Return a bit for each of the lane's columns that may hold a minimum. The bits repeat every 32."""
    columns, marks = i32(len(setup.azimuth.starts)), u32(0)
    for row in range(len(setup.elevation.starts)):
        start, column = i32(row * columns), i32(lane)
        while column < columns:
            left, right = i32(max(column - 1, 0)), i32(min(i32(column + 1), i32(columns - 1)))
            beside = min(values[u32(start + left)], values[u32(start + right)])
            dips = values[u32(start + column)] <= min(beside, gate)
            marks, column = u32(marks | u32(dips) << (u32(column) // u32(team) & 31)), i32(column + team)
    return marks


@device
def candidates(
    setup: Setup, values: np.ndarray, sources: int, chosen: np.ndarray, lane: int, team: int
) -> int:
    """Write the points of the deepest distinct minima to `chosen`, one a sweep. Return their number."""
    rows, columns = len(setup.elevation.starts), u32(len(setup.azimuth.starts))
    poles = (
        _least_in_row(values, 1, columns, lane, team) if setup.low_pole else f32(math.inf),
        _least_in_row(values, rows - 2, columns, lane, team) if setup.high_pole else f32(math.inf),
    )
    marks = _screen(setup, values, setup.gates[u64(sources)], lane, team)
    for count in range(sources + SPARE_CANDIDATES):
        lowest, best, unseen = setup.gates[u64(sources)], i32(_NONE), u32(marks)
        while unseen:
            column = u32(cuda.popc(u32(~unseen & unseen - 1)) * team + lane)
            while column < columns:
                for row in range(rows):
                    point = u32(row * columns + column)
                    if (
                        (values[point] < lowest or (values[point] == lowest and point < best < _NONE))
                        and _is_minimum(setup, values, row, column, poles)
                        and _is_new(setup.coordinates, point, chosen, count)
                    ):
                        lowest, best = values[point], i32(point)
                column = u32(column + 32 * team)
            unseen = u32(unseen & unseen - 1)
        best = team_least(lowest, best, team)[1]
        if best == _NONE:
            return count
        if lane == 0:
            chosen[u64(count)] = best
        team_sync(team)
    return sources + SPARE_CANDIDATES
