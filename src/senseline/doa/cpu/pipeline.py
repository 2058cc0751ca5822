"""The stages in order, for a vector of snapshots at a time, in one call of compiled code."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from senseline._base import parallel
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import LEAST_LEFT, LEAST_TO_COUNT, MOST_ENERGY, UNUSABLE, mdl_terms
from senseline.doa.cpu import found as bearings_found
from senseline.doa.cpu.covariance import Mixing, assemble, deal, is_covariance, usable_lanes
from senseline.doa.cpu.dc_offset import keep_beacon
from senseline.doa.cpu.eigen import decompose
from senseline.doa.cpu.fitting import list_counts
from senseline.doa.cpu.frequency_offset import aim_beams, correlate_beams, find_ratios, pairs_in, retune
from senseline.doa.cpu.lanes import LANES, any_lane, put
from senseline.doa.cpu.layout import Tables, Work, layout
from senseline.doa.cpu.locating import locate
from senseline.doa.cpu.multipath import doubtful_lanes, resolve_paths
from senseline.doa.cpu.products import MEANS, RUN, Run, matrix_start, row_pitch
from senseline.doa.cpu.scatter import merge_scatter
from senseline.doa.cpu.setup import Setup
from senseline.doa.cpu.spectrum import first_point, fold, null_spectrum
from senseline.doa.cpu.subspace import count, signal_space, sort_powers
from senseline.doa.cpu.summing import (
    BLOCK,
    NO_RECORDS,
    Source,
    find_record,
    records_of,
    source_of,
    threads_for,
)
from senseline.doa.interface import Batch, Directions, Spectra
from senseline.simd import (
    F32,
    Addresses,
    Array1,
    Array2,
    Array3,
    Array4,
    Pointer,
    Vector,
    bits,
    equal,
    fetch_add,
    inline,
    kernel,
    load,
    load_first,
    pointer,
    recast,
    routine,
    scratch,
    splat,
    store,
    unchecked,
    unpack,
)
from senseline.simd.counters import claim, finish, wait_for

_NO_FLAGS = np.empty(0, bool)
_NO_RATIOS, _NO_PAIRS = np.empty(0, np.float32), np.empty((0, 0, 0, 0), np.complex64)
# A vector of snapshots may have this many floats, if two are to fit the second-level cache.
_MOST_FETCHED = 80_000


class _Given(NamedTuple):
    """A `Batch`, with the records of any snapshots that have been summed already."""

    source: Source
    is_summed: bool
    records: np.ndarray
    ratios: np.ndarray
    pairs: np.ndarray


@routine
def _take_in(
    given: _Given, first: int, lanes: int, ahead: int, work: Work, table: Tables, setup: Setup
) -> Vector:
    """Put each snapshot's sums in its lane, and return 1 in the lanes of those that are usable."""
    source, n, record = given.source, setup.sensors, work.summing.record
    centres = setup.removes_offset > 0 and source.length >= LEAST_TO_COUNT
    store(work.floors, splat(F32, np.inf))
    for lane in range(lanes):
        if given.is_summed:
            matrix, pitch = source.start + (first + lane) * source.spacing, source.stride
            work.floors[lane] = 0 if is_covariance(matrix, pitch, n) else np.inf
        else:
            matrix, pitch = record + matrix_start(n), row_pitch(n)
            find_record(source, given.records, first + lane, ahead + lane, centres, work.summing)
            energy = keep_beacon(record, work, table, setup) if centres else 0.0
            work.floors[lane] = LEAST_LEFT * energy if energy < MOST_ENERGY else np.inf
        deal(matrix, pitch, n, work.sums + lane)
        for index in range(2 * n if setup.band else 0):
            work.beams.offsets[2 * lane * n + index] = 0 if given.is_summed else record[MEANS + index]
    return usable_lanes(work.sums, load(work.floors), n)


@inline
def _decompose(wanted: Vector, mixing: Mixing, work: Work) -> None:
    assemble(work.sums, wanted, mixing, work.eigen.matrix)
    decompose(work.eigen, mixing.shape[0])
    sort_powers(work.eigen, mixing.shape[0], work.powers)


@routine
def _review(columns: int, signals: Vector, samples: float, work: Work, table: Tables, setup: Setup) -> int:
    """Merge scattered sources and resolve multipath. Return the columns that may now hold bearings."""
    if setup.fitting and columns > 1:
        merge_scatter(work.found, columns, signals, table.spread, work.groups)
    if not setup.blocks or samples < LEAST_TO_COUNT:
        return columns
    doubtful = doubtful_lanes(work.found, columns, signals, setup.sensors, samples)
    if not any_lane(doubtful > 0):
        return columns
    if setup.averages:  # Averaging makes errors of calibration look more like a second path.
        _decompose(doubtful, table.unaveraged, work)
    signal_space(work.eigen, setup.sensors, doubtful, work.signal)
    resolve_paths(work.found, columns, doubtful, work.signal, work.powers, table.paths, work.paths, setup)
    return max(columns, min(setup.max_sources, 2))


@routine
def _correct(
    given: _Given, first: int, lanes: int, columns: int, work: Work, table: Tables, setup: Setup
) -> None:
    """Move the bearings to their signals' frequencies, if those are given or can be measured."""
    source, n, beams = given.source, setup.sensors, work.beams
    if given.ratios.size:
        for column in range(columns):
            put(beams.ratios, column, load_first(pointer(given.ratios) + first, lanes))
    elif given.pairs.size if given.is_summed else setup.band:
        aim_beams(work.found, columns, table.paths.positions, table.gains, n, beams)
        for lane in range(lanes):
            if given.is_summed:
                lag = given.pairs.shape[3]
                samples = Run(recast(pointer(given.pairs[first + lane]), np.float32), 4 * lag, 2 * lag)
            else:
                snapshot = Run(source.start + (first + lane) * source.spacing, source.stride, source.length)
                samples, lag = pairs_in(snapshot, n, beams.pairs)
            correlate_beams(work.found, columns, lane, samples, lag, n, beams)
        find_ratios(columns, setup.band, beams)
    else:
        return
    retune(work.found, columns, beams.ratios, table.inertia, setup)


@routine
def _write_spectrum(steering: Pointer, lane: int, work: Work, setup: Setup, out: Pointer) -> None:
    spectrum = first_point(work.search, setup)
    null_spectrum(steering, work.search.weights + lane, int(work.sources[lane]), setup, spectrum, steering, 0)
    for row in range(setup.rows):
        for column in range(setup.columns):
            out[row * setup.columns + column] = spectrum[row * setup.pitch + column]


@kernel("MUSIC", strided=True)
def _analyse(
    values: Array3[np.complex64],
    is_summed: bool,
    records: Array2[np.float64],
    ratios: Array1[np.float32],
    pairs: Array4[np.complex64],
    mdl: tuple[float, float, float],
    setups: Annotated[np.ndarray, Setup.dtype],
    tables: Addresses,
    memory: Addresses,
    counts: Array1[np.int32],
    signals_out: Array1[np.int32],
    unexplained: Array1[np.bool],
    out: Array3[np.float32],
    counters: Array1[np.int64],
    waits: bool,
) -> bool:
    """Write the snapshots' bearings to `out`, or if nothing can be `unexplained`, their spectra.

    Threads claim the snapshots as `parallel.share` describes. Return whether all of them were usable.
    """
    setup, table, work = pointer(setups)[0], unpack(Tables, tables), unpack(Work, memory)
    source, total, shared = source_of(values), len(values), pointer(counters)
    samples, wants_bearings = mdl[0], unexplained.size > 0  # MDL's weight is the number of samples, capped.
    given = _Given(source, is_summed, records, ratios, pairs)
    fetches = source.length <= RUN and LANES * 2 * source.sensors * source.length <= _MOST_FETCHED
    first = claim(shared, LANES)
    while first < total:
        # The next snapshots are claimed early, so that memory can deliver them during the arithmetic.
        following = claim(shared, LANES) if fetches and total > LANES else -1
        lanes, ahead = min(LANES, total - first), following if 0 <= following < total else first + 1
        upcoming = Source(
            source.start + ahead * source.spacing, *source[1:4], source.length * (following > 0)
        )

        usable = _take_in(given, first, lanes, ahead, work, table, setup)
        _decompose(usable, table.mixing, work)
        proposed, sources = count(work.powers, setup, mdl)
        signals = list_counts(work.powers, setup.size, proposed, samples, work.fewer)
        store(work.sources, (signals if setup.fitting else sources) * usable)
        store(work.signals, signals)
        columns = 0
        if setup.fitting or wants_bearings:
            columns = locate(upcoming, samples, work, table, setup)

        if wants_bearings:
            columns = _review(columns, signals, samples, work, table, setup)
            is_unexplained = bits((signals > 0) & equal(bearings_found.count_of(work.found, columns), 0))
            _correct(given, first, lanes, columns, work, table, setup)
            bearings_found.crop(work.found, columns, setup)
            for lane in range(lanes):
                rows = pointer(out[first + lane])
                pointer(counts)[first + lane] = bearings_found.write(
                    work.found, columns, lane, out.shape[2], rows
                )
                pointer(signals_out)[first + lane] = work.signals[lane]
                recast(pointer(unexplained), np.uint8)[first + lane] = is_unexplained >> lane & 1
        else:
            most = signal_space(work.eigen, setup.size, load(work.sources), work.signal)
            fold(work.signal, most, table.terms, setup, work.search.weights)
            for lane in range(lanes):
                steering = table.steering + (first + lane) % setup.wavelengths * setup.table_size
                _write_spectrum(steering, lane, work, setup, pointer(out[first + lane]))
                pointer(counts)[first + lane] = work.sources[lane]
        for lane in range(lanes):
            if not bits(usable > 0) >> lane & 1:
                pointer(counts)[first + lane] = UNUSABLE
                fetch_add(shared + 2, 1)
        finish(shared, lanes)
        first = following if following >= 0 else claim(shared, LANES)
    if waits:
        wait_for(shared, total)
    return shared[2] == 0


def _first_call(*arguments: Any) -> bool:
    """Call the kernel, and spare later calls the check of their types, which one snapshot would feel."""
    global _call
    all_usable = _analyse(*arguments)
    _call = unchecked(_analyse)
    return all_usable


_call: Callable[..., bool] = _first_call


def _run(
    plan: Plan, batch: Batch, threads: int, results: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
) -> bool:
    values, samples, is_summed, ratios, pairs = batch
    known, records = layout(plan), NO_RECORDS
    threads = threads_for(values, threads) if threads > 1 else 1
    # Too few snapshots to give each thread a vector of them are shared out in blocks, as long ones are.
    longest = RUN if threads > 1 and len(values) < LANES * threads else BLOCK
    if samples > longest and not is_summed and len(values):
        records = records_of(values, len(values), plan.removes_offset, threads)
    ratios, pairs = _NO_RATIOS if ratios is None else ratios, _NO_PAIRS if pairs is None else pairs
    mdl, setup, tables = mdl_terms(samples), known.setup, known.table_addresses

    def job(counters: np.ndarray, waits: bool) -> bool:
        memory = scratch.take(known.sizes)[1]
        return _call(
            values, is_summed, records, ratios, pairs, mdl, setup, tables, memory, *results, counters, waits
        )

    return parallel.share(job, threads if len(values) > LANES else 1)


def spectra(plan: Plan, batch: Batch, threads: int) -> Spectra:
    """Return the size of each snapshot's signal subspace, and its null spectrum."""
    size = len(batch.values)
    counts, values = np.empty(size, np.int32), np.empty((size, *plan.grid.shape), np.float32)
    return Spectra(counts, values, _run(plan, batch, threads, (counts, counts, _NO_FLAGS, values)))


def bearings(plan: Plan, batch: Batch, threads: int) -> Directions:
    """Return the bearings in each snapshot."""
    size = len(batch.values)
    counts, signals, unexplained = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, bool)
    values = np.empty((size, 4, plan.max_sources), np.float32)
    all_usable = _run(plan, batch, threads, (counts, signals, unexplained, values))
    return Directions(counts, signals, values, unexplained, all_usable)
