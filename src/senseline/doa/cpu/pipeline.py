"""The stages in order, for a vector of snapshots at a time, in one call of compiled code."""

import numpy as np

from senseline import parallel
from senseline.doa.cpu.covariance import SAMPLES_PER_THREAD, TILE, assemble, sum_tiles
from senseline.doa.cpu.eigen import decompose
from senseline.doa.cpu.fitting import fits, measure, next_count
from senseline.doa.cpu.lanes import LANES, any_lane, put
from senseline.doa.cpu.layout import Tables, Work, layout
from senseline.doa.cpu.offsets import find_offsets
from senseline.doa.cpu.refine import EMPTY, Nulls, choose, refine
from senseline.doa.cpu.setup import Setup
from senseline.doa.cpu.spectrum import candidates, first_point, null_spectrum
from senseline.doa.cpu.subspace import count, signal_space, sort_powers
from senseline.doa.interface import Directions, Spectra
from senseline.doa.plan import Plan
from senseline.doa.rules import LEAST_LEFT, MOST_ENERGY, SPARE_CANDIDATES, UNUSABLE, mdl_terms
from senseline.simd import (
    F32,
    Pointer,
    Vector,
    bits,
    equal,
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
# A vector of snapshots may have this many floats, if two are to fit the second-level cache.
_MOST_FETCHED = 80_000


@routine
def _decompose(
    snapshots: Pointer, ahead: Pointer, lanes: int, length: int, work: Work, table: Tables, setup: Setup
) -> Vector:
    """Decompose the covariances of `lanes` snapshots, and return 1 in the lanes of those that are usable."""
    put(work.floors, 0, splat(F32, 0))
    if lanes < LANES:
        for index in range(setup.sums):
            put(work.sums, index, splat(F32, 0))
    for lane in range(lanes):
        start = lane * setup.sensors * length
        energy = find_offsets(
            snapshots + start,
            length,
            table.corrections,
            table.steering,
            work.signal,
            work.search,
            setup,
            work.offsets,
        )
        work.floors[lane] = LEAST_LEFT * energy if energy < MOST_ENERGY else np.inf
        sum_tiles(snapshots + start, work.offsets, setup.sensors, length, ahead + start, work.tiles)
        for index in range(setup.sums):
            work.sums[index * LANES + lane] = work.tiles[index]
    usable = assemble(work.sums, load(work.floors), table.mixing, setup, work.eigen.matrix)
    decompose(work.eigen, setup.size)
    sort_powers(work.eigen, setup.size, work.powers)
    return usable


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
    # This many channels were fetched while the tiles were summed.
    fetched = min(setup.sums // TILE, setup.sensors)
    for lane in range(lanes):
        sources = int(work.pending[lane])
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
def _write_bearings(lane: int, slots: int, nulls: Nulls, setup: Setup, out: Pointer) -> int:
    """Write a lane's rows of `Directions.values`, and return the number of its bearings."""
    found, pitch = 0, setup.max_sources
    for offset in range(lane, slots * LANES, LANES):
        if nulls.azimuth[offset] < EMPTY:
            column = out + int(nulls.order[offset])
            column[0] = nulls.azimuth[offset]
            column[pitch] = nulls.elevation[offset]
            column[2 * pitch] = nulls.snr_db[offset]
            column[3 * pitch] = min(1 - nulls.depth[offset] / setup.size, 1)
            found += 1
    return found


@routine
def _locate(
    lanes: int,
    ahead: Pointer,
    length: int,
    samples: float,
    proposed: Vector,
    work: Work,
    table: Tables,
    setup: Setup,
    counts: Pointer,
    out: Pointer,
    pitch: int,
) -> None:
    """Try each lane's counts until one fits, and write its bearings to `out`, `pitch` floats from the next's.

    `work.sources` comes with the first counts to try, and is left with those that are believed.
    """
    n, sources = setup.size, load(work.sources)
    for index in range(lanes * pitch):
        out[index] = np.nan
    pending = sources
    while any_lane(pending > 0):
        most = signal_space(work.eigen, n, pending, work.signal)
        store(work.pending, pending)
        slots = _fill_slots(lanes, ahead, length, work, table, setup)
        refine(work.nulls, slots, work.signal, most, table.positions, setup)
        choose(work.nulls, slots, pending, setup)
        measure(work.nulls, slots, work.signal, most, work.powers, pending, setup)
        done = pending > 0
        if setup.fitting:
            done &= fits(work.nulls, slots, work.powers, table.most_depths, n, pending, samples)
        for lane in range(lanes if pitch else 0):
            if bits(done) >> lane & 1:
                counts[lane] = _write_bearings(lane, slots, work.nulls, setup, out + lane * pitch)
        following = select(done, splat(F32, 0), next_count(work.powers, n, proposed, pending))
        sources, pending = select(done | equal(pending, 0), sources, following), following
    store(work.sources, sources)


@kernel("MUSIC")
def _analyse(
    snapshots: np.ndarray,
    mdl: tuple[float, float, float],
    setups: np.ndarray,
    tables: np.ndarray,
    memory: np.ndarray,
    counts: np.ndarray,
    bearings: np.ndarray,
    spectra: np.ndarray,
    counters: np.ndarray,
    waits: bool,
) -> None:
    """Write the snapshots' counts and `spectra`, or if that is empty, their `bearings`.

    `counts` has a second row, for the signals. Threads claim the snapshots as `parallel.share` describes.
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
        usable = _decompose(values + first * size, ahead, lanes, length, work, table, setup)
        proposed, sources = count(work.powers, setup, mdl)
        signals = next_count(work.powers, setup.size, proposed, proposed + 1)
        store(work.sources, (signals if setup.fitting else sources) * usable)
        store(work.signals, select(usable > 0, signals, UNUSABLE))
        for lane in range(lanes):
            out[lane], out[total + lane] = min(int(work.signals[lane]), 0), max(int(work.signals[lane]), 0)
        if setup.fitting or bearings.size:
            pitch = bearings.shape[1] * bearings.shape[2]
            values_out = pointer(bearings) + first * pitch
            _locate(lanes, ahead, length, mdl[0], proposed, work, table, setup, out, values_out, pitch)
        if spectra.size:
            signal_space(work.eigen, setup.size, load(work.sources), work.signal)
            for lane in range(lanes):
                steering = table.steering + (first + lane) % setup.wavelengths * setup.table_size
                _write_spectrum(steering, lane, work, setup, pointer(spectra[first + lane]))
                out[lane] += int(work.sources[lane])
        finish(shared, lanes)
        first = following if following >= 0 else claim(shared, LANES)
    if waits:
        wait_for(shared, total)


def _run(
    plan: Plan, snapshots: np.ndarray, samples: int, threads: int, angles: np.ndarray, spectra: np.ndarray
) -> np.ndarray:
    known, mdl, counts = layout(plan), mdl_terms(samples), np.empty((2, len(snapshots)), np.int32)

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
    """Return the size of each snapshot's signal subspace, and its null spectrum."""
    values = np.empty((len(snapshots), *plan.grid.shape), np.float32)
    return Spectra(_run(plan, snapshots, samples, threads, _NOTHING, values)[0], values)


def bearings(plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> Directions:
    """Return the bearings in each snapshot."""
    values = np.empty((len(snapshots), 4, plan.max_sources), np.float32)
    counts = _run(plan, snapshots, samples, threads, values, _NOTHING)
    return Directions(counts[0], counts[1], values)
