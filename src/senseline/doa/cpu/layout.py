"""Everything the compiled estimator needs to know about a plan, worked out once."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from senseline.doa.cpu import covariance, eigen, refine, spectrum
from senseline.doa.cpu.lanes import LANES
from senseline.doa.cpu.setup import Setup
from senseline.doa.plan import Plan
from senseline.doa.rules import search_limits
from senseline.simd import Floats, addresses


class Tables(NamedTuple):
    """Each stage's constants."""

    mixing: covariance.Mixing
    steering: Floats
    coordinates: Floats
    starts: Floats  # These are the azimuth and elevation from which each grid point is refined.
    positions: Floats  # These are in wavelengths.
    azimuths: Floats
    elevations: Floats
    corrections: Floats  # These are the complex reciprocals of the gains.
    most_depths: Floats  # This has an entry for each number of sources.


class Work(NamedTuple):
    """The scratch memory for a vector of snapshots."""

    tiles: Floats  # These are one snapshot's sums.
    sums: Floats  # These are the sums of all the snapshots, each in its lane.
    eigen: eigen.Eigen
    signal: Floats
    sources: Floats
    signals: Floats
    pending: Floats  # This is the count that each lane is trying, or 0 once it has finished.
    powers: Floats  # These are the eigenvalues in descending order.
    offsets: Floats
    floors: Floats  # A channel with no more energy than this is silent.
    totals: Floats  # These are totals over the wideband bins, or one for each bin.
    search: spectrum.Search
    nulls: refine.Nulls


class Layout(NamedTuple):
    """A plan's numbers, its tables and their addresses, and its scratch sizes."""

    setup: np.ndarray
    tables: Tables
    table_addresses: np.ndarray
    sizes: Work


def _make(plan: Plan) -> Layout:
    grid, sums = plan.grid, covariance.sum_count(len(plan.array))
    mixing, terms = covariance.mixing(plan)
    steering = spectrum.steering_table(plan)
    azimuths, left, right, across = search_limits(grid.azimuths, grid.closed)
    elevations, bottom, top, up = search_limits(grid.elevations, False)
    integers = {
        "sensors": len(plan.array),
        "size": plan.size,
        "max_sources": plan.max_sources,
        "counting": plan.counting,
        "fitting": plan.fitting,
        "overflow": plan.overflow or plan.max_sources,
        "removes_offset": plan.removes_offset,
        "sums": sums,
        "terms": terms,
        "rows": len(elevations),
        "columns": len(azimuths),
        "pitch": spectrum.pitch(plan),
        "closed": grid.closed,
        "wavelengths": len(steering),
        "table_size": steering[0].size,
    }
    bounds = {"left": left, "right": right, "across": across, "bottom": bottom, "top": top, "up": up}
    reals = {
        "gate": plan.gate(2),
        "floor": plan.floor,
        "beacon_misfit": plan.beacon_misfit,
        "lone_gate": plan.gate(1),
        "start": grid.azimuths[0],
        **bounds,
    }
    setup = Setup.array(**integers, **reals)

    others = (
        plan.phase_coordinates,
        np.dstack(np.meshgrid(azimuths, elevations)),
        plan.positions / plan.wavelengths[0],
        grid.azimuths,
        grid.elevations,
        (abs(plan.gains).min() / plan.gains).view(float),
        list(map(plan.most_depth, range(plan.size))),
    )
    tables = Tables(mixing, steering, *(np.ascontiguousarray(table, np.float32) for table in others))
    signal = 2 * plan.max_sources * plan.size * LANES
    totals = max(len(steering), len(azimuths) * len(elevations))
    sizes = Work(
        sums,
        sums * LANES,
        eigen.sizes(plan.size),
        signal,
        LANES,
        LANES,
        LANES,
        plan.size * LANES,
        len(plan.array) * LANES,
        LANES,
        totals,
        spectrum.sizes(plan),
        refine.sizes(plan),
    )
    return Layout(setup, tables, addresses(tables), sizes)


_made: WeakKeyDictionary[Plan, Layout] = WeakKeyDictionary()


def layout(plan: Plan) -> Layout:
    """Return the layout of `plan`. It is kept apart, since a plan may be pickled for another processor."""
    return _made.get(plan) or _made.setdefault(plan, _make(plan))
