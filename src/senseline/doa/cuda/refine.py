"""Refining grid minima into bearings, by the reference's rules.

A lane takes a candidate, whose *slot* is a row.
"""

import math
from typing import Any

import numpy as np

from senseline.doa.common.thresholds import (
    ALIKE,
    ALIKE_AT_EDGE,
    EDGE_HANDICAP,
    EDGE_MARGIN,
    NEAR_EDGE,
    NEWTON_STEPS,
    UNSETTLED,
)
from senseline.doa.cuda.layout import Axis, Setup
from senseline.doa.cuda.numbers import ZERO, add_inner, clip, dot, power, scaled
from senseline.doa.cuda.spectrum import Signal
from senseline.gpu import cos_sin_turns, device, f32, i32, quick_cos_sin_turns, team_sum, team_sync, u32, u64

EMPTY = np.float32(np.inf)
_RATE = np.float32(math.tau * math.radians(1))  # This converts turns per radian to radians per degree.
_TURNS, _FLAT = np.float32(1 / 360), np.float32(1e-20)

# A slot's fields. The last three are the unit vector at which the spectrum was last taken.
AZIMUTH, ELEVATION, DEPTH, _LIMIT, _DISTINCT_DEPTH, X, Y, Z = range(8)


@device
def _inside(angle: Any, axis: Axis) -> Any:
    return clip(angle, axis.low + f32(EDGE_MARGIN), axis.high - f32(EDGE_MARGIN))


@device
def _shape_at(
    positions: np.ndarray, signal: Signal, azimuth: Any, elevation: Any, null: np.ndarray, n: int
) -> tuple[Any, ...]:
    """Return the spectrum's value, and half of its azimuth slope, elevation slope and three curvatures."""
    (cos, sin), (level, height) = cos_sin_turns(azimuth * _TURNS), cos_sin_turns(elevation * _TURNS)
    null[X], null[Y], null[Z] = level * cos, level * sin, height
    depth, slope, tilt, bend, twist, arch = f32(n), f32(0), f32(0), f32(0), f32(0), f32(0)
    for source in range(signal.sources):
        vector = signal.vectors[signal.order[u64(source)]]
        value = by_side = by_up = by_side_side = by_side_up = by_up_up = ZERO
        for sensor in range(n):
            x, y, z = positions[sensor, 0], positions[sensor, 1], positions[sensor, 2]
            outwards = cos * x + sin * y
            side, up = (cos * y - sin * x) * level * _RATE, (level * z - height * outwards) * _RATE
            real, imaginary = quick_cos_sin_turns(outwards * level + height * z)
            term = add_inner(ZERO, vector[sensor], complex(real, imaginary))
            value, by_side, by_up = value + term, by_side + scaled(term, side), by_up + scaled(term, up)
            by_side_side += scaled(term, side * side)
            by_side_up += scaled(term, side * up)
            by_up_up += scaled(term, up * up)
        depth -= power(value)
        slope += add_inner(ZERO, value, by_side).imag
        tilt += add_inner(ZERO, value, by_up).imag
        bend += dot(value, by_side_side) - power(by_side)
        twist += dot(value, by_side_up) - dot(by_side, by_up)
        arch += dot(value, by_up_up) - power(by_up)
    return depth, slope, tilt, max(bend, _FLAT), twist, arch


@device
def refine(setup: Setup, signal: Signal, point: int, null: np.ndarray, n: int, rises: bool) -> None:
    """Descend from a grid point, and fill in the slot `null`. If it does not settle its depth is `EMPTY`."""
    around, above, size = setup.azimuth, setup.elevation, f32(n)
    columns = u32(len(around.starts))
    azimuth, elevation = around.starts[u32(point) % columns], above.starts[u32(point) // columns]
    depth, settled = EMPTY, False
    for _ in range(NEWTON_STEPS):
        azimuth, elevation = _inside(azimuth, around), _inside(elevation, above) if rises else elevation
        depth, slope, tilt, bend, twist, arch = _shape_at(
            setup.positions, signal, azimuth, elevation, null, n
        )
        settled = slope * slope < bend * (f32(UNSETTLED) * size)
        if rises:  # Elevation goes first, so that azimuth can allow for where its bounds stop it.
            coupling = twist / bend
            wanted = (coupling * slope - tilt) / max(arch - coupling * twist, _FLAT)
            risen = clip(elevation + clip(wanted, -above.step, above.step), above.low, above.high)
            slope, elevation = slope + twist * (risen - elevation), risen
        azimuth = clip(azimuth - clip(slope / bend, -around.step, around.step), around.low, around.high)

    near = f32(NEAR_EDGE)
    ends = 2 * i32(azimuth < around.low + near) + i32(azimuth > around.high - near)
    at_edge = ends > 0 or (rises and not above.low + near < elevation < above.high - near)
    if setup.closed:
        start = around.starts[0]
        azimuth = azimuth + f32(360) if azimuth < start else azimuth
        azimuth = azimuth if azimuth < start + f32(360) else azimuth - f32(360)
    null[AZIMUTH], null[ELEVATION] = azimuth, elevation
    null[DEPTH] = depth + f32(EDGE_HANDICAP) * size * f32(ends) if settled else EMPTY
    null[_LIMIT] = f32(ALIKE_AT_EDGE) if at_edge else f32(ALIKE)


@device
def _comes_before(nulls: np.ndarray, field: int, other: int, slot: int) -> bool:
    """Return whether one slot precedes another, in a stable ascending order of one field."""
    theirs, ours = nulls[u64(other), field], nulls[u64(slot), field]
    return theirs < ours or (theirs == ours and other < slot)


@device
def rank_of(nulls: np.ndarray, slots: int, field: int, slot: int) -> int:
    before = 0
    for other in range(slots):
        before += i32(_comes_before(nulls, field, other, slot))
    return before


@device
def likeness(positions: np.ndarray, a: np.ndarray, b: np.ndarray, n: int) -> Any:
    """Return the squared cosine between two slots' steering vectors."""
    x, y, z, total = a[X] - b[X], a[Y] - b[Y], a[Z] - b[Z], ZERO
    for sensor in range(n):
        real, imaginary = quick_cos_sin_turns(
            positions[sensor, 0] * x + positions[sensor, 1] * y + positions[sensor, 2] * z
        )
        total += complex(real, imaginary)
    return power(total) / f32(n * n)


@device
def choose(setup: Setup, nulls: np.ndarray, slots: int, sources: int, n: int, lane: int, team: int) -> int:
    """Empty the azimuths of all but the `sources` deepest distinct nulls, and return how many are left."""
    team_sync(team)
    for slot in range(lane, slots, team):
        null = nulls[u64(slot)]
        null[_DISTINCT_DEPTH] = null[DEPTH]
        for other in range(slots):
            deeper = _comes_before(nulls, DEPTH, other, slot)
            if deeper and likeness(setup.positions, null, nulls[u64(other)], n) > null[_LIMIT]:
                null[_DISTINCT_DEPTH] = EMPTY
    team_sync(team)

    kept = i32(0)
    for slot in range(lane, slots, team):
        if (
            nulls[u64(slot), _DISTINCT_DEPTH] < EMPTY
            and rank_of(nulls, slots, _DISTINCT_DEPTH, slot) < sources
        ):
            kept = i32(kept + 1)
        else:
            nulls[u64(slot), AZIMUTH] = EMPTY
    team_sync(team)
    return team_sum(kept, i32, team)
