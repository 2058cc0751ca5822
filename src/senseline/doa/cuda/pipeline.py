"""The stages in order. After `sums`, one launch has a team of lanes take each snapshot to its bearings."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from senseline import gpu
from senseline._base import devices
from senseline.doa.common.multipath import LEAST_SENSORS
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import LEAST_TO_COUNT, UNUSABLE, mdl_terms
from senseline.doa.cuda import layout
from senseline.doa.cuda.covariance import prepare
from senseline.doa.cuda.dc_offset import keep_beacon
from senseline.doa.cuda.eigen import decomposer
from senseline.doa.cuda.fitting import fits, may_be_multipath, may_be_scattered, next_count, report
from senseline.doa.cuda.layout import NULL_FIELDS, Setup, Shape
from senseline.doa.cuda.pieces import piece_length
from senseline.doa.cuda.refine import choose, refine
from senseline.doa.cuda.spectrum import Signal, candidates, null_spectrum
from senseline.doa.cuda.subspace import count, rank
from senseline.doa.cuda.sums import summed
from senseline.doa.estimation.samples import as_snapshots
from senseline.doa.interface import NARROWBAND, READING, Batch, Directions, Spectra
from senseline.gpu import Kernel, cuda, team_sync, u32, u64

_REGISTERS = 80  # This lets as many blocks run at once as shared memory does.
_MOST = 2**30  # One launch takes at most this many snapshots.


class _Output(NamedTuple):
    counts: np.ndarray
    signals: np.ndarray
    spectra: np.ndarray  # This is unused if the team holds its spectrum.
    bearings: np.ndarray  # This has no columns if only spectra are wanted.
    unexplained: np.ndarray
    doubtful: np.ndarray  # This says whether a snapshot may hold multipath or a scattered source.
    notable: np.ndarray  # Its one element is set if any snapshot is unusable or doubtful.


class _Lengths(NamedTuple):
    centred: np.int64  # A snapshot's length if its means were taken out of its sums, or else 0.
    samples: np.float32  # How many samples it stands for.


class _Mdl(NamedTuple):
    weight: np.float32
    penalty: np.float32
    loading: np.float32


class _Input(NamedTuple):
    sums: np.ndarray
    setup: gpu.Argument
    mdl: _Mdl
    lengths: _Lengths


@cache
def _kernel(shape: Shape) -> Kernel[np.ndarray, Any, Any, _Lengths, _Output]:
    sensors, size, team, teams = shape.sensors, shape.size, shape.team, shape.teams
    spectrum_size, pitch, slots = shape.spectrum, sensors + 1, shape.slots
    entries_each, held, rises = (
        gpu.blocks_for(sensors * (sensors + 1) // 2, team),
        shape.held > 0,
        shape.rises,
    )
    decompose = decomposer(size, team)
    registers = _REGISTERS if sensors <= 8 else 0  # With more sensors, shared memory runs out first.

    @gpu.kernel(f"MUSIC for {sensors} sensors", teams * team, constants=shape, registers=registers)
    def music(sums: np.ndarray, setup: Setup, mdl: Any, lengths: _Lengths, out: _Output) -> None:
        own, lane = u32(cuda.threadIdx.x) // u32(team), cuda.threadIdx.x & team - 1
        index = u64(cuda.blockIdx.x * teams + own)
        if index >= u64(len(sums)):
            return
        # The memory is declared as 64-bit words, whose alignment lets a complex number move in one
        # instruction.
        matrix = cuda.shared.array((teams, sensors, pitch), np.uint64)[own].view(np.complex64)
        buffer = cuda.shared.array((teams, spectrum_size), np.float32)[own]
        powers = cuda.shared.array((teams, size), np.float32)[own]
        order = cuda.shared.array((teams, size), np.uint8)[own]
        chosen = cuda.shared.array((teams, slots), np.uint32)[own]
        nulls = cuda.shared.array((teams, slots, NULL_FIELDS), np.float32)[own]
        totals = cuda.local.array(entries_each, np.complex128)

        floor = keep_beacon(setup, sums[index], int(lengths.centred), totals, sensors, size, lane, team)
        usable = prepare(setup, totals, floor, matrix, sensors, size, lane, team)
        proposed = sources = signals = reported = found = 0
        if usable:
            decompose(matrix, powers, lane)
            rank(powers, order, size, lane, team)
            proposed, sources = count(setup, mdl, powers, order, size)
            signals = next_count(powers, order, size, proposed, proposed + 1, mdl.weight)
        sources = signals if setup.fitting else sources
        spectrum, values = buffer if held else out.spectra[index], out.bearings[index]
        wants_bearings = values.shape[1] > 0
        while True:  # Each turn tries one count, and the last leaves its spectrum.
            signal = Signal(matrix, order, sources)
            null_spectrum(setup, signal, spectrum, size, lane, team)
            if not (sources and (setup.fitting or wants_bearings)):
                break
            found = candidates(setup, spectrum, sources, chosen, lane, team)
            for slot in range(lane, found, team):
                refine(setup, signal, chosen[u64(slot)], nulls[u64(slot)], size, rises)
            kept = choose(setup, nulls, found, sources, size, lane, team)
            if not setup.fitting or fits(setup, nulls, found, powers, signal, mdl.weight):
                report(setup, nulls, found if wants_bearings else 0, powers, signal, values, size, lane, team)
                reported = kept
                break
            sources = next_count(powers, order, size, proposed, sources, mdl.weight)
            team_sync(team)
        for place in range(reported + lane, values.shape[1], team):
            for row in range(4):
                values[row, u64(place)] = math.nan
        team_sync(team)
        if lane == 0:
            out.counts[index] = (reported if wants_bearings else sources) if usable else UNUSABLE
            out.signals[index], out.unexplained[index] = signals, signals > 0 and reported == 0
            is_doubtful = False
            if wants_bearings and setup.fitting and reported > 1:
                is_doubtful = may_be_scattered(setup.positions, nulls, found, size)
            elif wants_bearings and sensors >= LEAST_SENSORS:
                is_doubtful = may_be_multipath(values, reported, signals, sensors, lengths.samples)
            out.doubtful[index] = is_doubtful
            if is_doubtful or not usable:
                out.notable[0] = True

    return music


def _start(plan: Plan, samples: int, snapshots: np.ndarray) -> tuple[_Input]:
    """Launch the first kernel. It needs little preparing, and runs while the second one's is done."""
    setup, length = layout.setup(plan), snapshots.shape[2]
    centres = plan.removes_offset and length >= LEAST_TO_COUNT
    sums = summed(snapshots, setup.value.pairs, centres)
    mdl = _Mdl(*map(np.float32, mdl_terms(samples)))
    return (_Input(sums, setup, mdl, _Lengths(np.int64(length * centres), np.float32(samples))),)


def _finish(shape: Shape, given: _Input, out: _Output) -> None:
    _kernel(shape)[gpu.blocks_for(len(given.sums), shape.teams)](*given, out)


def _apply(
    launch: Callable[..., None],
    plan: Plan,
    snapshots: np.ndarray,
    samples: int,
    results: Sequence[tuple[tuple[int, ...], Any]],
    scratch: int = 0,
) -> tuple[np.ndarray, ...]:
    pieces = gpu.blocks_for(snapshots.shape[2], piece_length(snapshots.shape[2]))
    sums = 4 * len(plan.array) * (len(plan.array) + 3) * (pieces + (pieces > 1))
    return gpu.apply(launch, [snapshots], results, scratch + sums, _MOST, partial(_start, plan, samples))


def spectra(plan: Plan, batch: Batch, threads: int) -> Spectra:
    """Return the size of each snapshot's signal subspace, and its null spectrum."""
    shape = layout.shape(plan, keeps_spectrum=True)

    def launch(given: _Input, counts: np.ndarray, values: np.ndarray) -> None:
        size = len(counts)
        signals, nothing = gpu.empty(size, np.int32), gpu.empty((size, 4, 0), np.float32)
        unread = gpu.empty(size, bool), gpu.empty(size, bool), gpu.empty(1, bool)
        _finish(shape, given, _Output(counts, signals, values.reshape(size, -1), nothing, *unread))

    results = [((), np.int32), (plan.grid.shape, np.float32)]
    counts, values = _apply(launch, *as_snapshots(plan, batch), batch.samples, results)
    return Spectra(counts, values)


def _redo_on_host(plan: Plan, batch: Batch, rows: np.ndarray, found: Directions, threads: int) -> None:
    """Replace some `rows` of the results by those of the processor, which has the stages that we lack."""
    on_host = devices.to_host(rows)
    ratios, pairs = (None if each is None else each[on_host] for each in (batch.ratios, batch.pairs))
    values = np.ascontiguousarray(devices.to_host(batch.values[rows]))
    again = NARROWBAND.on("cpu").bearings(
        plan, batch._replace(values=values, ratios=ratios, pairs=pairs), threads
    )
    for ours, theirs in zip(found[:4], again[:4], strict=True):
        ours[rows] = devices.on_device_of(ours, theirs)


def bearings(plan: Plan, batch: Batch, threads: int) -> Directions:
    """Return the bearings in each snapshot. Only the doubtful ones leave the GPU, unless they are retuned."""
    shape, notable = layout.shape(plan, keeps_spectrum=False), []
    outside = 0 if shape.held else math.prod(plan.grid.shape)

    def launch(
        given: _Input, counts: np.ndarray, signals: np.ndarray, values: np.ndarray, *flags: np.ndarray
    ) -> None:
        spectra, any_flag = gpu.empty((len(counts), outside), np.float32), gpu.require().zeros(1, bool)
        _finish(shape, given, _Output._make([counts, signals, spectra, values, *flags, any_flag]))
        notable.append(bool(any_flag))

    results = [((), np.int32), ((), np.int32), ((4, plan.max_sources), np.float32), ((), bool), ((), bool)]
    *fields, doubtful = _apply(launch, *as_snapshots(plan, batch), batch.samples, results, 4 * outside)
    found = Directions._make([*fields, not any(notable)])
    if is_corrected := batch.is_retuned(plan) or plan.sector is not None or plan.squelch is not None:
        found = READING.on("reference").corrected(plan, batch, found)
    if any(notable) and len(rows := np.flatnonzero(doubtful)):
        _redo_on_host(plan, batch, rows, found, threads)
    if is_corrected or any(notable):
        devices.finish(found.counts)
    return found
