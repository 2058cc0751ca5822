"""The stages in order, for a vector of snapshots at a time, in one call of compiled code."""

from typing import Any

import numpy as np

from senseline import parallel
from senseline.doa.cpu.covariance import assemble, sum_tiles
from senseline.doa.cpu.eigen import decompose
from senseline.doa.cpu.lanes import LANES, put
from senseline.doa.cpu.layout import Tables, Work, layout
from senseline.doa.cpu.refine import EMPTY, choose, refine
from senseline.doa.cpu.spectrum import candidates, first_point, null_spectrum
from senseline.doa.cpu.subspace import signal_space
from senseline.doa.plan import UNUSABLE, Plan, mdl_terms
from senseline.simd import (
    F32,
    Pointer,
    kernel,
    load,
    pointer,
    recast,
    routine,
    scratch,
    select,
    splat,
    store,
    unpack,
)

_NOTHING = np.empty((0, 0, 0), np.float32)
_SAMPLES_PER_PART = 128 * 1024  # about 0.1 ms of work, which is what waking a thread can cost


@routine
def _subspaces(
    snapshots: Pointer,
    lanes: int,
    length: int,
    mdl: tuple[float, float, float],
    work: Work,
    table: Tables,
    setup: Any,
) -> int:
    """Fill in the signal subspaces and their sizes for `lanes` snapshots, and return the greatest size."""
    if lanes < LANES:
        for index in range(setup.sums):
            put(work.sums, index, splat(F32, 0))
    for lane in range(lanes):
        sum_tiles(snapshots + lane * setup.sensors * length, setup.sensors, length, work.tiles)
        for index in range(setup.sums):
            work.sums[index * LANES + lane] = work.tiles[index]
    usable = assemble(work.sums, table.mixing, setup, work.eigen.matrix)
    decompose(work.eigen, setup.size)
    sources, most = signal_space(work.eigen, setup, mdl, work.signal)
    store(work.sources, select(usable > 0, sources, UNUSABLE))
    return most


@routine
def _write_spectrum(steering: Pointer, lane: int, work: Work, setup: Any, out: Pointer) -> None:
    spectrum = first_point(work.search, setup)
    null_spectrum(steering, work.signal + lane, int(work.sources[lane]), setup, spectrum)
    for row in range(setup.rows):
        for column in range(setup.columns):
            out[row * setup.columns + column] = spectrum[row * setup.pitch + column]


@routine
def _fill_slots(lanes: int, work: Work, table: Tables, setup: Any) -> int:
    """Put each lane's candidates into slots, and return the number of slots."""
    nulls, slots = work.nulls, 0
    for lane in range(lanes):
        sources = int(work.sources[lane])
        if sources < 1:
            continue
        null_spectrum(table.steering, work.signal + lane, sources, setup, first_point(work.search, setup))
        for slot in range(candidates(work.search, table.coordinates, sources, setup)):
            if slot == slots:
                put(nulls.azimuth, slot, splat(F32, 0))
                put(nulls.elevation, slot, splat(F32, 0))
                put(nulls.depth, slot, splat(F32, EMPTY))
                slots += 1
            at, start = slot * LANES + lane, table.starts + 2 * work.search.places[slot]
            nulls.azimuth[at], nulls.elevation[at], nulls.depth[at] = start[0], start[1], 0
    return slots


@routine
def _write_bearings(
    lane: int, slots: int, work: Work, setup: Any, azimuths: Pointer, elevations: Pointer
) -> int:
    """Write a lane's angles, and return their number."""
    for index in range(setup.most):
        azimuths[index] = elevations[index] = np.nan
    count = 0
    for at in range(lane, slots * LANES, LANES):
        if work.nulls.azimuth[at] < EMPTY:
            index = int(work.nulls.order[at])
            azimuths[index], elevations[index] = work.nulls.azimuth[at], work.nulls.elevation[at]
            count += 1
    return count


@kernel("MUSIC")
def _analyse(
    snapshots: np.ndarray,
    start: int,
    stop: int,
    mdl: tuple[float, float, float],
    setups: np.ndarray,
    tables: np.ndarray,
    memory: np.ndarray,
    counts: np.ndarray,
    angles: np.ndarray,
    spectra: np.ndarray,
) -> None:
    """Write the counts and `spectra` of snapshots `start` to `stop`; if that is empty, their `angles`."""
    setup, table, work = pointer(setups)[0], unpack(Tables, tables), unpack(Work, memory)
    length = 2 * snapshots.shape[2]
    for first in range(start, stop, LANES):
        lanes, samples = (
            min(LANES, stop - first),
            recast(pointer(snapshots), np.float32) + first * setup.sensors * length,
        )
        most = _subspaces(samples, lanes, length, mdl, work, table, setup)
        if spectra.size:
            for index in range(first, first + lanes):
                steering = table.steering + index % setup.wavelengths * setup.table_size
                _write_spectrum(steering, index - first, work, setup, pointer(spectra[index]))
                pointer(counts)[index] = int(work.sources[index - first])
            continue

        slots = _fill_slots(lanes, work, table, setup)
        refine(work.nulls, slots, work.signal, most, table.positions, setup)
        choose(work.nulls, slots, load(work.sources), setup)
        for lane in range(lanes):
            azimuths = pointer(angles) + (first + lane) * setup.most
            found = _write_bearings(lane, slots, work, setup, azimuths, azimuths + len(counts) * setup.most)
            pointer(counts)[first + lane] = UNUSABLE if work.sources[lane] < 0 else found


def _run(
    plan: Plan, snapshots: np.ndarray, samples: int, threads: int, angles: np.ndarray, spectra: np.ndarray
) -> np.ndarray:
    known, mdl, counts = layout(plan), mdl_terms(samples), np.empty(len(snapshots), np.int32)

    def run(groups: tuple[int, int]) -> None:
        start, stop = groups[0] * LANES, min(groups[1] * LANES, len(snapshots))
        memory = scratch.take(known.sizes)[1]
        _analyse(
            snapshots, start, stop, mdl, known.setup, known.table_addresses, memory, counts, angles, spectra
        )

    groups = -(-len(snapshots) // LANES)
    if threads == 1 or groups == 1:
        run((0, groups))
    else:  # Several parts for each thread, so that one that wakes late takes fewer.
        parallel.apply(
            run, parallel.spans(groups, min(4 * threads, snapshots.size // _SAMPLES_PER_PART)), threads
        )
    return counts


def spectra(plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> tuple[np.ndarray, ...]:
    """The size of each snapshot's signal subspace, and its null spectrum."""
    values = np.empty((len(snapshots), *plan.grid.shape), np.float32)
    return _run(plan, snapshots, samples, threads, _NOTHING, values), values


def bearings(plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> tuple[np.ndarray, ...]:
    """The number of bearings in each snapshot, their azimuths and their elevations."""
    angles = np.empty((2, len(snapshots), plan.most), np.float32)
    return _run(plan, snapshots, samples, threads, angles, _NOTHING), angles[0], angles[1]
