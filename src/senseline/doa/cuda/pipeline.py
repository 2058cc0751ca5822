"""The stages in order, in one launch. A team of lanes takes a snapshot from its samples to its bearings."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from senseline import gpu
from senseline.doa.cuda import layout
from senseline.doa.cuda.covariance import correlate, prepare
from senseline.doa.cuda.eigen import decompose
from senseline.doa.cuda.layout import NULL_FIELDS, Setup, Shape
from senseline.doa.cuda.refine import choose, refine
from senseline.doa.cuda.spectrum import Signal, candidates, null_spectrum
from senseline.doa.cuda.subspace import count, rank
from senseline.doa.interface import Directions, Spectra
from senseline.doa.plan import Plan
from senseline.doa.rules import UNUSABLE, mdl_terms
from senseline.gpu import Kernel, cuda, u32, u64

_MOST = 2**30  # snapshots in a launch


class _Output(NamedTuple):
    counts: np.ndarray
    spectra: np.ndarray  # unused if the team holds its spectrum
    azimuth: np.ndarray  # with no columns if only spectra are wanted
    elevation: np.ndarray


class _Mdl(NamedTuple):
    weight: np.float32
    penalty: np.float32
    loading: np.float32


@cache
def _kernel(shape: Shape) -> Kernel[np.ndarray, Setup, Any, _Output]:
    sensors, size, team, teams = shape.sensors, shape.size, shape.team, shape.teams
    buffer_size, pitch, slots = shape.buffer, sensors + 1, shape.slots
    entries_each = gpu.blocks_for(sensors * (sensors + 1) // 2, team)
    held = shape.held > 0

    @gpu.kernel(f"MUSIC for {sensors} sensors", teams * team, constants=shape)
    def music(snapshots: np.ndarray, setup: Setup, mdl: Any, out: _Output) -> None:
        own, lane = u32(cuda.threadIdx.x) // u32(team), cuda.threadIdx.x & team - 1
        index = u64(cuda.blockIdx.x * teams + own)
        if index >= u64(len(snapshots)):
            return
        # Declared as 64-bit words, whose alignment lets a complex number move in one instruction.
        buffer = cuda.shared.array((teams, buffer_size), np.uint64)[own].view(np.complex64)
        matrix = cuda.shared.array((teams, sensors, pitch), np.uint64)[own].view(np.complex64)
        powers = cuda.shared.array((teams, size), np.float32)[own]
        order = cuda.shared.array((teams, size), np.uint8)[own]
        chosen = cuda.shared.array((teams, slots), np.uint32)[own]
        nulls = cuda.shared.array((teams, slots, NULL_FIELDS), np.float32)[own]
        totals = cuda.local.array(entries_each, np.complex128)

        correlate(snapshots[index], setup.pairs, buffer, totals, sensors, lane, team)
        usable, sources = prepare(setup, totals, matrix, sensors, size, lane, team), 0
        if usable:
            decompose(matrix, powers, size, lane, team)
            rank(powers, order, size, lane, team)
            sources = count(setup, mdl, powers, order, size)
        signal = Signal(matrix, order, sources)
        spectrum = buffer.view(np.float32) if held else out.spectra[index]
        null_spectrum(setup, signal, spectrum, size, lane, team)

        reported, bearings = sources, (out.azimuth[index], out.elevation[index])
        if len(bearings[0]):
            found = candidates(setup, spectrum, sources, chosen, lane, team)
            for slot in range(lane, found, team):
                refine(setup, signal, chosen[u64(slot)], nulls[u64(slot)])
            reported = choose(setup, nulls, found, sources, bearings, lane, team)
            for place in range(reported + lane, len(bearings[0]), team):
                bearings[0][u64(place)] = bearings[1][u64(place)] = math.nan
        if lane == 0:
            out.counts[index] = reported if usable else UNUSABLE

    return music


def _launch(plan: Plan, shape: Shape, snapshots: np.ndarray, samples: int, out: _Output) -> None:
    mdl = _Mdl(*map(np.float32, mdl_terms(samples)))
    _kernel(shape)[gpu.blocks_for(len(snapshots), shape.teams)](snapshots, layout.setup(plan), mdl, out)


def spectra(plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> Spectra:
    """The size of each snapshot's signal subspace, and its null spectrum."""
    shape = layout.shape(plan, keeps_spectrum=True)

    def launch(part: np.ndarray, counts: np.ndarray, values: np.ndarray) -> None:
        nothing = gpu.empty((len(part), 0), np.float32)
        _launch(plan, shape, part, samples, _Output(counts, values.reshape(len(part), -1), nothing, nothing))

    return Spectra._make(
        gpu.apply(launch, [snapshots], [((), np.int32), (plan.grid.shape, np.float32)], most=_MOST)
    )


def bearings(plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> Directions:
    """The number of bearings in each snapshot, their azimuths and their elevations."""
    shape = layout.shape(plan, keeps_spectrum=False)
    outside = 0 if shape.held else math.prod(plan.grid.shape)

    def launch(part: np.ndarray, counts: np.ndarray, azimuth: np.ndarray, elevation: np.ndarray) -> None:
        values = gpu.empty((len(part), outside), np.float32)
        _launch(plan, shape, part, samples, _Output(counts, values, azimuth, elevation))

    return Directions._make(
        gpu.apply(
            launch,
            [snapshots],
            [((), np.int32), *2 * [((plan.max_sources,), np.float32)]],
            4 * outside,
            _MOST,
        )
    )
