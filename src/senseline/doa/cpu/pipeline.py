"""The stages in order, for a vector of snapshots at a time, in one call of compiled code."""

import numpy as np

from senseline import parallel
from senseline.doa.cpu.covariance import SAMPLES_PER_THREAD, TILE, assemble, sum_tiles
from senseline.doa.cpu.eigen import decompose
from senseline.doa.cpu.lanes import LANES, put
from senseline.doa.cpu.layout import Tables, Work, layout
from senseline.doa.cpu.refine import EMPTY, choose, refine
from senseline.doa.cpu.setup import Setup
from senseline.doa.cpu.spectrum import candidates, first_point, null_spectrum
from senseline.doa.cpu.subspace import signal_space
from senseline.doa.interface import Directions, Spectra
from senseline.doa.plan import Plan
from senseline.doa.rules import SPARE_CANDIDATES, UNUSABLE, mdl_terms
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
from senseline.simd.counters import claim, finish, wait_for

_NOTHING = np.empty((0, 0, 0), np.float32)
_MOST_FETCHED = 80_000  # floats in a vector of snapshots, if two are to fit the second-level cache


@routine
def _subspaces(
    snapshots: Pointer,
    ahead: Pointer,
    lanes: int,
    length: int,
    mdl: tuple[float, float, float],
    work: Work,
    table: Tables,
    setup: Setup,
) -> int:
    """Fill in the signal subspaces and their sizes for `lanes` snapshots, and return the greatest size."""
    if lanes < LANES:
        for index in range(setup.sums):
            put(work.sums, index, splat(F32, 0))
    for lane in range(lanes):
        start = lane * setup.sensors * length
        sum_tiles(snapshots + start, setup.sensors, length, ahead + start, work.tiles)
        for index in range(setup.sums):
            work.sums[index * LANES + lane] = work.tiles[index]
    usable = assemble(work.sums, table.mixing, setup, work.eigen.matrix)
    decompose(work.eigen, setup.size)
    sources, most = signal_space(work.eigen, setup, mdl, work.signal)
    store(work.sources, select(usable > 0, sources, UNUSABLE))
    return most


@routine
def _write_spectrum(steering: Pointer, lane: int, work: Work, setup: Setup, out: Pointer) -> None:
    spectrum = first_point(work.search, setup)
    null_spectrum(steering, work.signal + lane, int(work.sources[lane]), setup, spectrum, steering, 0)
    for row in range(setup.rows):
        for column in range(setup.columns):
            out[row * setup.columns + column] = spectrum[row * setup.pitch + column]


@routine
def _fill_slots(lanes: int, ahead: Pointer, length: int, work: Work, table: Tables, setup: Setup) -> int:
    """Put each lane's candidates into slots, and return the number of slots."""
    nulls, slots, spectrum = work.nulls, 0, first_point(work.search, setup)
    fetched = min(setup.sums // TILE, setup.sensors)  # channels, while the tiles were summed
    for lane in range(lanes):
        sources = int(work.sources[lane])
        if sources < 1:
            continue
        rest, wanted = ahead + (lane * setup.sensors + fetched) * length, (setup.sensors - fetched) * length
        null_spectrum(table.steering, work.signal + lane, sources, setup, spectrum, rest, wanted)
        gate = (setup.gate if sources > 1 else setup.lone_gate) * (setup.size - sources)
        for slot in range(
            candidates(work.search, table.coordinates, sources + SPARE_CANDIDATES, gate, setup)
        ):
            if slot == slots:
                put(nulls.azimuth, slot, splat(F32, 0))
                put(nulls.elevation, slot, splat(F32, 0))
                put(nulls.depth, slot, splat(F32, EMPTY))
                slots += 1
            offset, start = slot * LANES + lane, table.starts + 2 * work.search.places[slot]
            nulls.azimuth[offset], nulls.elevation[offset], nulls.depth[offset] = start[0], start[1], 0
    return slots


@routine
def _write_bearings(
    lane: int, slots: int, work: Work, setup: Setup, azimuths: Pointer, elevations: Pointer
) -> int:
    """Write a lane's angles, and return their number."""
    for index in range(setup.max_sources):
        azimuths[index] = elevations[index] = np.nan
    count = 0
    for offset in range(lane, slots * LANES, LANES):
        if work.nulls.azimuth[offset] < EMPTY:
            index = int(work.nulls.order[offset])
            azimuths[index], elevations[index] = work.nulls.azimuth[offset], work.nulls.elevation[offset]
            count += 1
    return count


@routine
def _locate(
    lanes: int,
    slots: int,
    most: int,
    work: Work,
    table: Tables,
    setup: Setup,
    counts: Pointer,
    azimuths: Pointer,
    elevations: Pointer,
) -> None:
    refine(work.nulls, slots, work.signal, most, table.positions, setup)
    choose(work.nulls, slots, load(work.sources), setup)
    for lane in range(lanes):
        found = _write_bearings(
            lane,
            slots,
            work,
            setup,
            azimuths + lane * setup.max_sources,
            elevations + lane * setup.max_sources,
        )
        counts[lane] = UNUSABLE if work.sources[lane] < 0 else found


@kernel("MUSIC")
def _analyse(
    snapshots: np.ndarray,
    mdl: tuple[float, float, float],
    setups: np.ndarray,
    tables: np.ndarray,
    memory: np.ndarray,
    counts: np.ndarray,
    angles: np.ndarray,
    spectra: np.ndarray,
    counters: np.ndarray,
    waits: bool,
) -> None:
    """Write the snapshots' counts and `spectra`; or if that is empty, their `angles`.

    Threads claim them as `parallel.share` describes.
    """
    setup, table, work = pointer(setups)[0], unpack(Tables, tables), unpack(Work, memory)
    total, length = len(snapshots), 2 * snapshots.shape[2]
    shared = pointer(counters)
    values, size = recast(pointer(snapshots), np.float32), setup.sensors * length
    first = claim(shared, LANES)
    while first < total:
        # The next snapshots are claimed early, so that memory can deliver them during the arithmetic.
        following = claim(shared, LANES) if LANES * size <= _MOST_FETCHED else -1
        ahead = values + size * (following if 0 <= following < total else first)
        lanes, out = min(LANES, total - first), pointer(counts) + first
        most = _subspaces(values + first * size, ahead, lanes, length, mdl, work, table, setup)
        if spectra.size:
            for lane in range(lanes):
                steering = table.steering + (first + lane) % setup.wavelengths * setup.table_size
                _write_spectrum(steering, lane, work, setup, pointer(spectra[first + lane]))
                out[lane] = int(work.sources[lane])
        else:
            slots = _fill_slots(lanes, ahead, length, work, table, setup)
            azimuths, elevations = pointer(angles[0, first]), pointer(angles[1, first])
            _locate(lanes, slots, most, work, table, setup, out, azimuths, elevations)
        finish(shared, lanes)
        first = following if following >= 0 else claim(shared, LANES)
    if waits:
        wait_for(shared, total)


def _run(
    plan: Plan, snapshots: np.ndarray, samples: int, threads: int, angles: np.ndarray, spectra: np.ndarray
) -> np.ndarray:
    known, mdl, counts = layout(plan), mdl_terms(samples), np.empty(len(snapshots), np.int32)

    def job(counters: np.ndarray, waits: bool) -> None:
        memory = scratch.take(known.sizes)[1]
        _analyse(
            snapshots,
            mdl,
            known.setup,
            known.table_addresses,
            memory,
            counts,
            angles,
            spectra,
            counters,
            waits,
        )

    parallel.share(job, min(threads, snapshots.size // SAMPLES_PER_THREAD) if len(snapshots) > LANES else 1)
    return counts


def spectra(plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> Spectra:
    """The size of each snapshot's signal subspace, and its null spectrum."""
    values = np.empty((len(snapshots), *plan.grid.shape), np.float32)
    return Spectra(_run(plan, snapshots, samples, threads, _NOTHING, values), values)


def bearings(plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> Directions:
    """The number of bearings in each snapshot, their azimuths and their elevations."""
    angles = np.empty((2, len(snapshots), plan.max_sources), np.float32)
    return Directions(_run(plan, snapshots, samples, threads, angles, _NOTHING), angles[0], angles[1])
