"""Keeping the bearings that the user asked for, in order. A thread takes a snapshot."""

import math
from typing import Any, NamedTuple

import numpy as np

from senseline import gpu
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import SECTOR_MARGIN
from senseline.doa.cuda.layout import Found
from senseline.doa.interface import AZIMUTH, SNR_DB
from senseline.gpu import cuda, device, f32, u64

_THREADS = gpu.block_size(128)


class _Wanted(NamedTuple):
    start: np.float32  # Azimuths are brought into the turn that begins here.
    low: np.float32
    high: np.float32
    squelch: np.float32


@device
def _wrapped(azimuth: Any, start: Any) -> Any:
    azimuth -= f32(360) * f32(math.floor((azimuth - start) / f32(360)))
    return azimuth if start <= azimuth < start + f32(360) else start


@gpu.kernel("the sorting of bearings", _THREADS)
def _crop(wanted: _Wanted, found: Found) -> None:
    index = u64(cuda.grid(1))
    if index >= u64(len(found.counts)) or found.counts[index] < 0:
        return
    bearings, kept = found.bearings[index], 0
    for column in range(found.counts[index]):
        azimuth = _wrapped(bearings[AZIMUTH, column], wanted.start)
        if wanted.low <= azimuth <= wanted.high and bearings[SNR_DB, column] >= wanted.squelch:
            bearing, place = (azimuth, bearings[1, column], bearings[2, column], bearings[3, column]), kept
            while place and bearings[AZIMUTH, u64(place - 1)] > azimuth:
                for row in range(4):
                    bearings[row, u64(place)] = bearings[row, u64(place - 1)]
                place -= 1
            for row in range(4):
                bearings[row, u64(place)] = bearing[row]
            kept += 1
    for column in range(kept, bearings.shape[1]):
        for row in range(4):
            bearings[row, u64(column)] = math.nan
    found.counts[index] = kept


def crop(plan: Plan, found: Found) -> None:
    """Drop the bearings that lie outside the grid or under the squelch, sort the rest, and pad them."""
    grid, squelch = plan.reported, -math.inf if plan.squelch is None else plan.squelch
    start, reach = (
        (grid.azimuths[0], math.inf) if grid.closed else (grid.middle - 180, grid.half_span + SECTOR_MARGIN)
    )
    wanted = _Wanted(*map(np.float32, (start, grid.middle - reach, grid.middle + reach, squelch)))
    _crop[gpu.blocks_for(len(found.counts), _THREADS)](wanted, found)
