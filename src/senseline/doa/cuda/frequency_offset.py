"""Steering each bearing at its own signal's wavelength, by the reference's rules. A warp takes a snapshot."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from senseline import gpu
from senseline.doa.common.frequency_offset import LEAST_CORRELATION, LONGEST_STEP, RETUNING_STEPS, stride_for
from senseline.doa.common.plan import Plan
from senseline.doa.cuda import layout
from senseline.doa.cuda.directions import (
    DEGREES,
    Direction,
    along,
    cos_sin,
    minus,
    response,
    sideways,
    times,
    transformed,
    unit_vector,
)
from senseline.doa.cuda.layout import Found, table
from senseline.doa.cuda.numbers import ZERO, add_inner, clip, power, scaled, team_total
from senseline.doa.interface import AZIMUTH, ELEVATION
from senseline.gpu import WARP, Kernel, cuda, device, f32, round_to_int, team_sum, team_sync, u32, u64

_LOADING = np.float32(1e-6)  # This keeps the beams of two like bearings finite.


class Evidence(NamedTuple):
    """What tells of the signals' frequencies: the `ratios`, or if there are none, pairs of samples.

    A pair is a sample at a multiple of `stride` and the one `lag` after it. If the `sums` were `centred`,
    their rows end in the offsets to subtract.
    """

    ratios: np.ndarray
    samples: np.ndarray
    sums: np.ndarray
    centred: np.int64
    stride: np.int64
    lag: np.int64


class _Geometry(NamedTuple):
    positions: np.ndarray  # In wavelengths.
    gains: np.ndarray
    inertia: np.ndarray
    broadside: np.float32  # This is NaN unless the array is a line.
    lowest: np.float32
    highest: np.float32
    band: np.float32


@layout.for_each_plan
def _geometry(plan: Plan) -> _Geometry:
    positions = (plan.array.positions - plan.array.positions.mean(axis=0)) / plan.wavelengths[0]
    numbers = (
        math.nan if plan.broadside is None else plan.broadside,
        *plan.grid.elevations[[0, -1]],
        plan.relative_band,
    )
    tables = table(positions, np.float32), table(plan.gains, np.complex64), table(plan.inertia, np.float32)
    return _Geometry._make([*tables, *map(np.float32, numbers)])


def evidence(snapshots: np.ndarray, sums: np.ndarray, centred: bool, told: np.ndarray | None) -> Evidence:
    """Return the evidence in `snapshots`, unless a batch's own ratios or pairs are `told`."""
    ratios, stride, lag = gpu.empty(0, np.float32), stride_for(snapshots.shape[2]), 1
    if told is not None and told.ndim == 1:
        ratios = told
    elif told is not None:
        snapshots, stride, lag = told.reshape(*told.shape[:2], 2 * told.shape[3]), 1, told.shape[3]
    return Evidence(ratios, snapshots, sums, np.int64(centred), np.int64(stride), np.int64(lag))


@device
def _heard(geometry: _Geometry, sensor: int, direction: Direction) -> Any:
    return response(geometry.positions, sensor, direction) * geometry.gains[u64(sensor)]


@device
def _aim_beams(
    geometry: _Geometry, bearings: np.ndarray, count: int, beams: np.ndarray, n: int, lane: int
) -> None:
    """Give each bearing a beam that nulls the others, by Gauss-Jordan elimination. Its scale is arbitrary."""
    for beam in range(lane, count, WARP):
        direction = unit_vector(bearings[AZIMUTH, u64(beam)], bearings[ELEVATION, u64(beam)])
        for sensor in range(n):
            beams[u64(beam), sensor] = _heard(geometry, sensor, direction)
    team_sync(WARP)
    for nulled in range(count):
        direction = unit_vector(bearings[AZIMUTH, nulled], bearings[ELEVATION, nulled])
        for beam in range(lane, count, WARP):
            if beam != nulled:
                leak = passed = ZERO
                for sensor in range(n):
                    heard = _heard(geometry, sensor, direction)
                    leak, passed = (
                        add_inner(leak, heard, beams[u64(beam), sensor]),
                        add_inner(passed, heard, beams[nulled, sensor]),
                    )
                leak = scaled(leak, f32(1) / (abs(passed.real) + _LOADING))
                for sensor in range(n):
                    beams[u64(beam), sensor] -= leak * beams[nulled, sensor]
        team_sync(WARP)


@device
def _cycles(evidence: Evidence, index: int, beam: np.ndarray, n: int, lane: int) -> Any:
    """Return the frequency of what a beam passes, in cycles a sample."""
    samples, energy, turned = evidence.samples[index], f32(0), ZERO
    for first in range(lane * evidence.stride, samples.shape[1] - evidence.lag, WARP * evidence.stride):
        earlier = later = ZERO
        for sensor in range(n):
            offset = evidence.sums[index, u64(n * (n + 1) // 2 + sensor)] if evidence.centred else ZERO
            earlier = add_inner(earlier, beam[sensor], samples[sensor, u64(first)] - offset)
            later = add_inner(later, beam[sensor], samples[sensor, u64(first + evidence.lag)] - offset)
        energy, turned = energy + power(earlier), add_inner(turned, earlier, later)
    energy, turned = team_sum(energy, f32, WARP), team_total(turned, f32, WARP)
    if not (energy > 0 and power(scaled(turned, f32(1) / energy)) > f32(LEAST_CORRELATION**2)):
        return f32(0)
    return f32(math.atan2(turned.imag, turned.real)) / f32(math.tau)


@device
def _step(inertia: np.ndarray, error: Direction, slope: Direction) -> Any:
    """Return the Gauss-Newton step in degrees."""
    radians = along(error, slope) / (along(transformed(inertia, slope), slope) + f32(1e-30))
    return clip(DEGREES * radians, -f32(LONGEST_STEP), f32(LONGEST_STEP))


@device
def _retuned(geometry: _Geometry, azimuth: Any, elevation: Any, ratio: Any) -> tuple[Any, Any]:
    """Return the direction whose phases, at `ratio` times the carrier, are nearest to a bearing's."""
    if not math.isnan(geometry.broadside):
        broadside = geometry.broadside + f32(180) * f32(
            round_to_int((azimuth - geometry.broadside) / f32(180))
        )
        sine = clip(cos_sin(azimuth - broadside)[1] / ratio, f32(-1), f32(1))
        return broadside + DEGREES * f32(math.asin(sine)), elevation
    wanted, level = times(unit_vector(azimuth, elevation), f32(1) / ratio), cos_sin(elevation)[0]
    for _ in range(RETUNING_STEPS):
        error = transformed(geometry.inertia, minus(wanted, unit_vector(azimuth, elevation)))
        azimuth += _step(geometry.inertia, error, times(sideways(unit_vector(azimuth, f32(0))), level))
        elevation += _step(geometry.inertia, error, unit_vector(azimuth, elevation + f32(90)))
        elevation = clip(elevation, geometry.lowest, geometry.highest)
    return azimuth, elevation


def warps_for(sensors: int) -> int:
    """Return the number of warps in one block."""
    return layout.teams_in_block(WARP, 8 * sensors * (sensors + 1))


@cache
def _kernel(sensors: int) -> Kernel[Evidence, Any, Found]:
    warps, pitch = warps_for(sensors), sensors + 1

    @gpu.kernel(f"the frequency correction for {sensors} sensors", warps * WARP, constants=(sensors,))
    def retune(evidence: Evidence, geometry: _Geometry, found: Found) -> None:
        own, lane = u32(cuda.threadIdx.x) // u32(WARP), cuda.threadIdx.x & WARP - 1
        index = u64(cuda.blockIdx.x * warps + own)
        if index >= u64(len(found.counts)):
            return
        beams = cuda.shared.array((warps, sensors, pitch), np.uint64)[own].view(np.complex64)
        bearings, count, is_told = found.bearings[index], found.counts[index], len(evidence.ratios) > 0
        if not is_told:
            _aim_beams(geometry, bearings, count, beams, sensors, lane)
        for column in range(count):
            if is_told:
                ratio = evidence.ratios[index]
            else:
                ratio = f32(1) + geometry.band * _cycles(evidence, index, beams[column], sensors, lane)
            if lane == 0:
                azimuth, elevation = _retuned(
                    geometry, bearings[AZIMUTH, column], bearings[ELEVATION, column], ratio
                )
                bearings[AZIMUTH, column], bearings[ELEVATION, column] = azimuth, elevation

    return retune


def retune(plan: Plan, evidence: Evidence, found: Found) -> None:
    """Move the bearings to their signals' frequencies. They are left unsorted."""
    sensors = len(plan.array)
    _kernel(sensors)[gpu.blocks_for(len(found.counts), warps_for(sensors))](evidence, _geometry(plan), found)
