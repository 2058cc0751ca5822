"""The kernel for snapshots whose bearings are in doubt, because of scatter or multipath."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from senseline import gpu
from senseline.doa.common import multipath
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import LEAST_NOISE, LEAST_TO_COUNT
from senseline.doa.cuda import layout
from senseline.doa.cuda.covariance import calibrate, take_share
from senseline.doa.cuda.eigen import decomposer
from senseline.doa.cuda.fitting import may_be_multipath
from senseline.doa.cuda.layout import Found, Setup, table
from senseline.doa.cuda.multipath import Search, resolve_paths
from senseline.doa.cuda.scatter import merge_scatter
from senseline.gpu import Kernel, cuda, device, f32, f64, i32, team_sum, team_sync, u32, u64

_POINTS_STEP = 64  # Room for the coarse grid comes in multiples of this, so that like arrays share a kernel.


class _Tables(NamedTuple):
    search: Search
    spread: np.ndarray


@layout.for_each_plan
def _tables(plan: Plan) -> _Tables:
    nothing = np.empty((0, 0))
    found = multipath.search_of(plan) or multipath.Search(
        nothing, np.empty(0), 0, 0, 0, 0, 0, nothing, nothing
    )
    radians = np.radians(found.azimuths)
    fields: list[Any] = [*found, np.stack([np.cos(radians), np.sin(radians)], axis=1)]
    search = Search._make([table(each, np.float32) if np.ndim(each) else np.float32(each) for each in fields])
    return _Tables(search, table(plan.phase_spread, np.float32))


@device
def _strongest(powers: np.ndarray, n: int) -> tuple[int, Any]:
    """Return which eigenvalue is the greatest, and the signal-to-noise ratio if all the rest are noise."""
    which, rest = 0, f32(0)
    for index in range(1, n):
        which = index if powers[index] > powers[u64(which)] else which
    for index in range(n):
        rest += f32(0) if index == which else powers[index]
    noise = max(rest / f32(n - 1), f32(LEAST_NOISE) * powers[u64(which)])
    return which, max(powers[u64(which)] / noise - f32(1), f32(LEAST_NOISE)) / f32(n)


def teams_for(sensors: int, points: int) -> int:
    """Return the number of teams in one block."""
    return layout.teams_in_block(layout.team_for(sensors), 8 * (sensors * (sensors + 2) + points))


@cache
def _kernel(sensors: int, points: int) -> Kernel[np.ndarray, Any, Any, np.float32, np.ndarray, Found]:
    team, teams, pitch = layout.team_for(sensors), teams_for(sensors, points), sensors + 1
    entries_each, decompose = gpu.blocks_for(sensors * (sensors + 1) // 2, team), decomposer(sensors, team)

    @gpu.kernel(f"the multipath fit for {sensors} sensors", teams * team, constants=(sensors, points))
    def review(
        sums: np.ndarray,
        setup: Setup,
        tables: _Tables,
        samples: np.float32,
        doubtful: np.ndarray,
        found: Found,
    ) -> None:
        own, lane = u32(cuda.threadIdx.x) // u32(team), cuda.threadIdx.x & team - 1
        index = u64(cuda.blockIdx.x * teams + own)
        if index >= u64(len(sums)) or not doubtful[index]:
            return
        matrix = cuda.shared.array((teams, sensors, pitch), np.uint64)[own].view(np.complex64)
        shares = cuda.shared.array((teams, points), np.uint64)[own].view(np.complex64)
        powers = cuda.shared.array((teams, sensors), np.float32)[own]
        totals = cuda.local.array(entries_each, np.complex128)
        bearings, count, signals = found.bearings[index], i32(found.counts[index]), found.signals[index]

        if setup.fitting and count > 1:
            merged = merge_scatter(tables.spread, bearings, count, signals) if lane == 0 else 0
            count = team_sum(i32(merged), i32, team)
            team_sync(team)
        resolves = len(tables.search.azimuths) > 0 and samples >= LEAST_TO_COUNT
        if resolves and may_be_multipath(bearings, count, signals, sensors, samples):
            # Averaging would make errors of calibration look more like a second path.
            take_share(sums[index], totals, sensors, lane, team)
            calibrate(setup, totals, f64(0), matrix, sensors, lane, team)
            decompose(matrix, powers, lane)
            which, snr = _strongest(powers, sensors)
            vector = matrix[u64(which)]
            count = i32(
                resolve_paths(tables.search, vector, snr, bearings, count, shares, sensors, lane, team)
            )
        team_sync(team)
        if lane == 0:
            found.counts[index], found.unexplained[index] = count, signals > 0 and count == 0

    return review


def review(plan: Plan, sums: np.ndarray, samples: np.float32, doubtful: np.ndarray, found: Found) -> None:
    """Merge scattered sources and resolve multipath. The bearings are left unsorted and unpadded."""
    tables, sensors = _tables(plan), len(plan.array)
    points = _POINTS_STEP * max(gpu.blocks_for(len(tables.value.search.azimuths), _POINTS_STEP), 1)
    launch = _kernel(sensors, points)[gpu.blocks_for(len(sums), teams_for(sensors, points))]
    launch(sums, layout.setup(plan), tables, samples, doubtful, found)
