"""Fusing the null spectra of many frequency bins into one spectrum, and finding its bearings."""

import statistics

import numpy as np

from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import LEAST_HEIGHT, SOFTENING
from senseline.doa.interface import Fused
from senseline.doa.reference.spectrum import distinct_minima


def _vote(plan: Plan, counts: np.ndarray, spectra: np.ndarray, agreement: float) -> np.ndarray:
    """Return a block's (elevations, azimuths) spectrum from 0 to 1. It peaks at sources, or else is zero.

    Each bin with a source has one vote: its MUSIC spectrum, scaled to a peak of 1.
    """
    sources, nulls, size = counts[counts > 0], spectra[counts > 0], plan.size
    if not len(sources):
        return np.zeros(plan.grid.shape, np.float32)
    # In noise, a bin's null spectrum follows a beta distribution. Only a source makes the bins dip together.
    spread = np.sqrt((sources * (size - sources)).sum() / (size + 1))
    if (size - sources).sum() - nulls.sum(axis=0).min() < agreement * spread:
        return np.zeros(plan.grid.shape, np.float32)
    nulls += SOFTENING * size
    return np.divide(nulls.min(axis=(1, 2), keepdims=True), nulls, out=nulls).mean(axis=0)


def _vertex(axis: np.ndarray, values: np.ndarray, index: int, closed: bool) -> float:
    """Return the lowest point of the parabola through a minimum and its neighbours."""
    if not (closed or 0 < index < len(axis) - 1):
        return axis[index]
    before, after = index - 1, (index + 1) % len(axis)
    back, forward = (axis[index] - axis[before]) % 360, (axis[after] - axis[index]) % 360
    fall, rise = values[before] - values[index], values[after] - values[index]
    bend = fall * forward + rise * back
    return axis[index] + ((fall * forward**2 - rise * back**2) / (2 * bend) if bend > 0 else 0)


def _peaks(plan: Plan, spectrum: np.ndarray, usual: int, most: int) -> np.ndarray:
    """Return the azimuths and the elevations of up to `most` peaks, as two rows, by ascending azimuth.

    Past the `usual` count of the bins, a peak must be high: it may be a source that few bins hold.
    """
    grid, tallest = plan.grid, distinct_minima(plan, -spectrum, spectrum > 0, most)
    high = LEAST_HEIGHT * spectrum.max()
    chosen = [place for rank, place in enumerate(tallest) if rank < usual or spectrum[place] > high]
    # Near a peak, it is the reciprocal that is a parabola.
    around = grid.wrapped(
        np.array([_vertex(grid.azimuths, 1 / spectrum[y], x, grid.closed) for y, x in chosen])
    )
    up = np.array([_vertex(grid.elevations, 1 / spectrum[:, x], y, False) for y, x in chosen])
    return np.stack([around, up])[:, np.argsort(around, kind="stable")]


def fuse(
    plan: Plan, counts: np.ndarray, spectra: np.ndarray, most: int, by_median: bool, agreement: float
) -> Fused:
    """Return the azimuths and elevations of each block's bearings, and its spectrum.

    The (blocks, bins) `counts` are 0 for the bins that do not vote. A block has up to `most` bearings; or if
    `by_median`, up to the median count of those that do. They must dip together by `agreement` standard
    deviations.
    """
    angles = np.full((2, len(counts), most), np.nan, np.float32)
    fused = np.empty((len(counts), *plan.grid.shape), np.float32)
    for block, (votes, nulls) in enumerate(zip(counts, np.split(spectra, len(counts)), strict=True)):
        fused[block] = _vote(plan, votes, nulls, agreement)
        if fused[block].any():
            usual = statistics.median_low(votes[votes > 0].tolist())
            pairs = _peaks(plan, fused[block], min(usual, most), usual if by_median else most)
            angles[:, block, : pairs.shape[1]] = pairs
    return Fused(angles[0], angles[1], fused)
