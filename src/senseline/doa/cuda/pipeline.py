"""The kernels in order. Clean input takes two: one for its sums, and one for all the rest."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from senseline import gpu
from senseline._base import devices
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import LEAST_TO_COUNT
from senseline.doa.cuda import layout
from senseline.doa.cuda.cropping import crop
from senseline.doa.cuda.frequency_offset import evidence, retune
from senseline.doa.cuda.layout import Found
from senseline.doa.cuda.pieces import piece_length
from senseline.doa.cuda.review import review
from senseline.doa.cuda.search import Output, search
from senseline.doa.cuda.sums import summed
from senseline.doa.estimation.samples import as_snapshots
from senseline.doa.interface import Batch, Directions, Spectra

_MOST = 2**30  # One launch takes at most this many snapshots.


class _Summed(NamedTuple):
    """One portion of a batch, on the GPU."""

    snapshots: np.ndarray
    sums: np.ndarray
    centred: int  # A snapshot's length if its means were taken out of its sums, or else 0.
    told: np.ndarray | None  # The batch's ratios or its pairs, if it has either.


def _start(plan: Plan, snapshots: np.ndarray, told: np.ndarray | None = None) -> tuple[_Summed]:
    """Launch the first kernel. It needs little preparing, and runs while the second one's is done."""
    length = snapshots.shape[2]
    centres = plan.removes_offset and length >= LEAST_TO_COUNT
    return (
        _Summed(
            snapshots, summed(snapshots, layout.setup(plan).value.pairs, centres), length * centres, told
        ),
    )


def _apply(
    launch: Callable[..., None],
    plan: Plan,
    inputs: Sequence[np.ndarray],
    results: Sequence[tuple[tuple[int, ...], Any]],
    scratch: int = 0,
) -> tuple[np.ndarray, ...]:
    pieces = gpu.blocks_for(length := inputs[0].shape[2], piece_length(length))
    sums = 4 * len(plan.array) * (len(plan.array) + 3) * (pieces + (pieces > 1))
    return gpu.apply(launch, inputs, results, scratch + sums, _MOST, partial(_start, plan))


def spectra(plan: Plan, batch: Batch, threads: int) -> Spectra:
    """Return the size of each snapshot's signal subspace, and its null spectrum."""
    plan, snapshots = as_snapshots(plan, batch)
    shape = layout.shape(plan, keeps_spectrum=True)

    def launch(given: _Summed, counts: np.ndarray, values: np.ndarray) -> None:
        size = len(counts)
        found = Found(
            counts, gpu.empty(size, np.int32), gpu.empty((size, 4, 0), np.float32), gpu.empty(size, bool)
        )
        out = Output(found, values.reshape(size, -1), gpu.empty(size, bool), gpu.empty(2, bool))
        search(plan, shape, given.sums, batch.samples, given.centred, out)

    counts, values = _apply(launch, plan, [snapshots], [((), np.int32), (plan.grid.shape, np.float32)])
    return Spectra(counts, values)


def bearings(plan: Plan, batch: Batch, threads: int) -> Directions:
    """Return the bearings in each snapshot. Only two flags for each portion come to the host meanwhile."""
    plan, snapshots = as_snapshots(plan, batch)
    shape, is_retuned, unusable = layout.shape(plan, keeps_spectrum=False), batch.is_retuned(plan), []
    outside = 0 if shape.held else math.prod(plan.grid.shape)

    def launch(given: _Summed, *fields: np.ndarray) -> None:
        found, size = Found(*fields), len(given.sums)
        out = Output(
            found, gpu.empty((size, outside), np.float32), gpu.empty(size, bool), gpu.require().zeros(2, bool)
        )
        search(plan, shape, given.sums, batch.samples, given.centred, out)
        any_unusable, any_doubtful = devices.to_host(out.notable)
        unusable.append(any_unusable)
        if any_doubtful:
            review(plan, given.sums, np.float32(batch.samples), out.doubtful, found)
        if is_retuned:
            retune(plan, evidence(given.snapshots, given.sums, given.centred > 0, given.told), found)
        if any_doubtful or is_retuned or plan.sector is not None or plan.squelch is not None:
            crop(plan, found)

    told = [np.ascontiguousarray(each) for each in (batch.ratios, batch.pairs) if each is not None]
    results = [((), np.int32), ((), np.int32), ((4, plan.max_sources), np.float32), ((), bool)]
    fields = _apply(launch, plan, [snapshots, *told[:1]], results, 4 * outside)
    return Directions._make([*fields, not any(unusable)])
