"""Joining the bearings of a scattered source, by the reference's rules, on one thread.

A set of bearings is a word with a bit for each.
"""

import math
from typing import Any

import numpy as np

from senseline.doa.common.thresholds import NARROW_SCATTER, POINT_SOURCES, SCATTER_COSINE, WIDE_SCATTER
from senseline.doa.cuda.directions import (
    DEGREES,
    Direction,
    along,
    minus,
    plus,
    times,
    transformed,
    unit_vector,
)
from senseline.doa.cuda.numbers import decibels, from_decibels
from senseline.doa.interface import AZIMUTH, ELEVATION, FIT, SNR_DB
from senseline.gpu import device, f32, i64, u64


@device
def _direction(bearings: np.ndarray, column: int) -> Direction:
    return unit_vector(bearings[AZIMUTH, u64(column)], bearings[ELEVATION, u64(column)])


@device
def _apart(spread: np.ndarray, bearings: np.ndarray, first: int, second: int) -> Any:
    """Return the mean square of two bearings' differences in phase, or infinity if they are no neighbours."""
    a, b = _direction(bearings, first), _direction(bearings, second)
    gap = transformed(spread, minus(a, b))
    return along(gap, gap) if along(a, b) > f32(SCATTER_COSINE) else f32(math.inf)


@device
def _in_chains(spread: np.ndarray, bearings: np.ndarray, count: int) -> int:
    """Return the set of the bearings that have two close neighbours."""
    chained = i64(0)
    for first in range(count):
        narrow = 0
        for second in range(count):
            narrow += int(_apart(spread, bearings, first, second) <= f32(NARROW_SCATTER))
        chained |= i64(narrow > 2) << first  # Each bearing counts itself.
    return chained


@device
def _are_linked(apart: Any, a: Any, b: Any, is_chained: bool, has_third: bool) -> bool:
    """Return whether two bearings with the powers `a` and `b` are one source."""
    if not apart < f32(WIDE_SCATTER):
        return False
    second = a * b * apart / (a + b)
    are_points = second * second / (a + b) > f32(POINT_SOURCES)
    if apart <= f32(NARROW_SCATTER):
        return is_chained or not are_points
    return has_third and not are_points


@device
def _group_of(
    spread: np.ndarray, bearings: np.ndarray, count: int, signals: int, seed: int, left: int, chained: int
) -> int:
    """Return the set of those bearings that are `left` to which links lead from `seed`."""
    group, visited = i64(1) << seed, i64(0)
    while group != visited:
        first = 0
        while not (group & ~visited) >> first & 1:
            first += 1
        visited |= i64(1) << first
        for second in range(count):
            if (left & ~group) >> second & 1:
                a, b = (
                    from_decibels(bearings[SNR_DB, u64(first)]),
                    from_decibels(bearings[SNR_DB, u64(second)]),
                )
                apart, is_chained = (
                    _apart(spread, bearings, first, second),
                    (chained >> first | chained >> second) & 1,
                )
                group |= i64(_are_linked(apart, a, b, is_chained > 0, signals > count)) << second
    return group


@device
def _join(bearings: np.ndarray, count: int, group: int, place: int) -> None:
    total, fit, mean = f32(0), f32(0), (f32(0), f32(0), f32(0))
    for column in range(count):
        if group >> column & 1:
            power = from_decibels(bearings[SNR_DB, u64(column)])
            total, fit = total + power, fit + power * bearings[FIT, u64(column)]
            mean = plus(mean, times(_direction(bearings, column), power))
    x, y, z = times(mean, f32(1) / total)
    bearings[AZIMUTH, u64(place)] = DEGREES * f32(math.atan2(y, x))
    bearings[ELEVATION, u64(place)] = DEGREES * f32(math.atan2(z, f32(math.sqrt(x * x + y * y))))
    bearings[SNR_DB, u64(place)], bearings[FIT, u64(place)] = decibels(total), fit / total


@device
def merge_scatter(spread: np.ndarray, bearings: np.ndarray, count: int, signals: int) -> int:
    """Put each group of the first `count` bearings in one column, and return how many there are."""
    chained, left, groups = _in_chains(spread, bearings, count), i64(2**63 - 1) >> 63 - count, 0
    for seed in range(count):
        if left >> seed & 1:  # All columns before this one are done with, and may be written.
            group = _group_of(spread, bearings, count, signals, seed, left, chained)
            if group != i64(1) << seed:
                _join(bearings, count, group, seed)
            for row in range(4):
                bearings[row, u64(groups)] = bearings[row, u64(seed)]
            left, groups = left & ~group, groups + 1
    return groups
