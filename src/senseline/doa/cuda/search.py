"""The main kernel, in which a team of lanes takes a snapshot from its sums to its bearings."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from senseline import gpu
from senseline.doa.common.multipath import LEAST_SENSORS
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import UNUSABLE, mdl_terms
from senseline.doa.cuda import layout
from senseline.doa.cuda.covariance import average, calibrate
from senseline.doa.cuda.dc_offset import keep_beacon
from senseline.doa.cuda.eigen import decomposer
from senseline.doa.cuda.fitting import fits, may_be_multipath, may_be_scattered, next_count, report
from senseline.doa.cuda.layout import NULL_FIELDS, Found, Setup, Shape
from senseline.doa.cuda.refine import choose, refine
from senseline.doa.cuda.spectrum import Signal, candidates, null_spectrum
from senseline.doa.cuda.subspace import count, rank
from senseline.gpu import Kernel, cuda, team_sync, u32, u64

_REGISTERS = 80  # This lets as many blocks run at once as shared memory does.


class Output(NamedTuple):
    found: Found  # The bearings have no columns if only spectra are wanted.
    spectra: np.ndarray  # This is unused if the team holds its spectrum.
    doubtful: np.ndarray  # This says whether a snapshot may hold multipath or a scattered source.
    notable: np.ndarray  # Its two elements are set if any snapshot is unusable, and if any is doubtful.


class _Lengths(NamedTuple):
    centred: np.int64  # A snapshot's length if its means were taken out of its sums, or else 0.
    samples: np.float32  # How many samples it stands for.


class _Mdl(NamedTuple):
    weight: np.float32
    penalty: np.float32
    loading: np.float32


@cache
def _kernel(shape: Shape) -> Kernel[np.ndarray, Any, Any, _Lengths, Output]:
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
    def music(sums: np.ndarray, setup: Setup, mdl: Any, lengths: _Lengths, out: Output) -> None:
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
        usable = calibrate(setup, totals, floor, matrix, sensors, lane, team)
        proposed = sources = signals = reported = found = 0
        if usable:
            average(setup, totals, matrix, sensors, size, lane, team)
            decompose(matrix, powers, lane)
            rank(powers, order, size, lane, team)
            proposed, sources = count(setup, mdl, powers, order, size)
            signals = next_count(powers, order, size, proposed, proposed + 1, mdl.weight)
        sources = signals if setup.fitting else sources
        spectrum, values = buffer if held else out.spectra[index], out.found.bearings[index]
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
            out.found.counts[index] = (reported if wants_bearings else sources) if usable else UNUSABLE
            out.found.signals[index], out.found.unexplained[index] = signals, signals > 0 and reported == 0
            is_doubtful = False
            if wants_bearings and setup.fitting and reported > 1:
                is_doubtful = may_be_scattered(setup.positions, nulls, found, size)
            elif wants_bearings and sensors >= LEAST_SENSORS:
                is_doubtful = may_be_multipath(values, reported, signals, sensors, lengths.samples)
            out.doubtful[index] = is_doubtful
            if is_doubtful or not usable:
                out.notable[int(usable)] = True

    return music


def search(plan: Plan, shape: Shape, sums: np.ndarray, samples: int, centred: int, out: Output) -> None:
    """Launch the kernel, on `sums` that stand for `samples` samples, and lack the means of `centred`."""
    mdl, lengths = (
        _Mdl(*map(np.float32, mdl_terms(samples))),
        _Lengths(np.int64(centred), np.float32(samples)),
    )
    _kernel(shape)[gpu.blocks_for(len(sums), shape.teams)](sums, layout.setup(plan), mdl, lengths, out)
