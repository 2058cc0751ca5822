"""Everything the compiled estimator needs to know about a plan, worked out once."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from senseline.doa.common.multipath import Search, search_of
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import NEWTON_STEPS, SECTOR_MARGIN, search_limits
from senseline.doa.cpu import (
    coarse,
    covariance,
    eigen,
    found,
    frequency_offset,
    refine,
    scatter,
    spectrum,
    summing,
)
from senseline.doa.cpu import multipath as paths
from senseline.doa.cpu.lanes import LANES
from senseline.doa.cpu.setup import Setup
from senseline.simd import Floats, Int32s, addresses


class Tables(NamedTuple):
    """Each stage's constants."""

    mixing: covariance.Mixing
    unaveraged: covariance.Mixing
    paths: paths.PathTables
    terms: Int32s
    steering: Floats
    coordinates: Floats
    starts: Floats  # The azimuth and elevation from which each grid point is refined.
    positions: Floats  # A subarray's, in wavelengths.
    azimuths: Floats
    elevations: Floats
    gains: Floats  # These are complex.
    corrections: Floats  # Their reciprocals.
    most_depths: Floats  # This has an entry for each number of sources.
    spread: Floats
    inertia: Floats


class Work(NamedTuple):
    """The scratch memory for a vector of snapshots."""

    summing: summing.Summing
    sums: Floats  # The lower triangles of all the snapshots, each in its lane.
    floors: Floats  # A channel with no more energy than this is silent.
    eigen: eigen.Eigen
    powers: Floats  # The eigenvalues in descending order.
    signal: Floats
    sources: Floats
    signals: Floats
    pending: Floats  # The count that each lane is trying, or 0 once it has finished.
    fewer: Floats  # Entry k is the count to try after k.
    limits: Floats  # The nulls of the pending count must be deeper than this.
    totals: Floats  # These are totals over the wideband bins.
    search: spectrum.Search
    nulls: refine.Nulls
    found: found.Found
    groups: scatter.Groups
    paths: paths.Paths
    beams: frequency_offset.Beams


class Layout(NamedTuple):
    """A plan's numbers, its tables and their addresses, and its scratch sizes."""

    setup: np.ndarray
    tables: Tables
    table_addresses: np.ndarray
    sizes: Work


def _slack(plan: Plan, across: float, up: float) -> float:
    """Return how far a steering vector moves in refining, and so how much nearer the signal it can come.

    Along one axis a null lies within a cell of its lowest point. A valley across two can be longer.
    """
    degrees = across if len(plan.grid.elevations) == 1 else NEWTON_STEPS * (across + up)
    return math.sqrt(plan.size) * float(np.linalg.norm(plan.phase_spread, 2)) * math.radians(degrees)


def _setup(plan: Plan, search: Search | None, tables: Tables) -> np.ndarray:
    grid, reported = plan.grid, plan.reported
    _, left, right, across = search_limits(grid.azimuths, grid.closed)
    _, bottom, top, up = search_limits(grid.elevations, False)
    multipath = {}
    if search:
        multipath = {name: getattr(search, name) for name in ("step", "elevation", "low", "high", "margin")}
        multipath |= {"points": len(search.azimuths), "slants": len(search.slants)}
    return Setup.array(
        sensors=len(plan.array),
        size=plan.size,
        max_sources=plan.max_sources,
        counting=plan.counting,
        fitting=plan.fitting,
        overflow=plan.overflow or plan.max_sources,
        removes_offset=plan.removes_offset,
        averages=plan.subarrays > 1 or plan.opposites is not None,
        rows=len(grid.elevations),
        columns=len(grid.azimuths),
        pitch=spectrum.pitch(plan),
        closed=grid.closed,
        wavelengths=len(plan.wavelengths),
        terms=len(tables.terms),
        table_size=tables.steering[0].size,
        gate=plan.gate(2),
        floor=plan.floor,
        beacon_misfit=plan.beacon_misfit,
        lone_gate=plan.gate(1),
        slack=_slack(plan, across, up),
        start=grid.azimuths[0],
        left=left,
        right=right,
        across=across,
        bottom=bottom,
        top=top,
        up=up,
        blocks=coarse.blocks_of(search),
        **multipath,
        band=plan.relative_band,
        is_line=plan.broadside is not None,
        broadside=plan.broadside or 0,
        middle=reported.azimuths[0] + 180 if reported.closed else reported.middle,
        reach=-1 if reported.closed else reported.half_span + SECTOR_MARGIN,
        squelch=-np.inf if plan.squelch is None else plan.squelch,
    )


def _floats(values: ArrayLike) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32)


def _tables(plan: Plan, search: Search | None) -> Tables:
    grid, positions, terms = plan.grid, plan.array.positions, spectrum.terms_of(plan)
    starts = np.meshgrid(
        search_limits(grid.azimuths, grid.closed)[0], search_limits(grid.elevations, False)[0]
    )
    return Tables(
        mixing=covariance.mixing(plan.gains, plan.subarrays, plan.opposites),
        unaveraged=covariance.mixing(plan.gains),
        paths=paths.PathTables(
            _floats((positions - positions.mean(axis=0)) / plan.wavelengths[0]),
            _floats(search.to_wave if search else []),
            coarse.tables(search),
        ),
        terms=terms,
        steering=spectrum.steering_table(plan, terms),
        coordinates=_floats(plan.phase_coordinates),
        starts=_floats(np.dstack(starts)),
        positions=_floats(plan.positions / plan.wavelengths[0]),
        azimuths=_floats(grid.azimuths),
        elevations=_floats(grid.elevations),
        gains=_floats(plan.gains.view(float)),
        corrections=_floats((abs(plan.gains).min() / plan.gains).view(float)),
        most_depths=_floats([plan.most_depth(sources) for sources in range(plan.size)]),
        spread=_floats(plan.phase_spread),
        inertia=_floats(plan.inertia),
    )


def _sizes(plan: Plan, search: Search | None) -> Work:
    n = len(plan.array)
    return Work(
        summing=summing.sizes(n),
        sums=covariance.place_of(n, 0) * LANES,
        floors=LANES,
        eigen=eigen.sizes(n),
        powers=n * LANES,
        signal=2 * plan.max_sources * n * LANES,
        sources=LANES,
        signals=LANES,
        pending=LANES,
        fewer=n * LANES,
        limits=LANES,
        totals=math.prod(plan.grid.shape),
        search=spectrum.sizes(plan),
        nulls=refine.sizes(plan),
        found=found.sizes(plan.max_sources),
        groups=scatter.sizes(plan.max_sources),
        paths=paths.sizes(search, n),
        beams=frequency_offset.sizes(plan),
    )


def _make(plan: Plan) -> Layout:
    search = search_of(plan)
    tables = _tables(plan, search)
    return Layout(_setup(plan, search, tables), tables, addresses(tables), _sizes(plan, search))


_made: WeakKeyDictionary[Plan, Layout] = WeakKeyDictionary()


def layout(plan: Plan) -> Layout:
    """Return the layout of `plan`. It is kept apart, since a plan may be pickled for another processor."""
    return _made.get(plan) or _made.setdefault(plan, _make(plan))
