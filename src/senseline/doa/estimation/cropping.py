"""Keeping the bearings that the user asked for."""

import numpy as np

from senseline.doa.common.grid import Grid
from senseline.doa.common.thresholds import SECTOR_MARGIN
from senseline.doa.interface import AZIMUTH, SNR_DB, Directions


def cropped(found: Directions, grid: Grid, squelch: float | None) -> Directions:
    """Drop the bearings that lie outside the grid or under the squelch, and sort the rest."""
    values = found.values.copy()
    azimuth, kept = values[:, AZIMUTH], np.isfinite(values[:, AZIMUTH])
    if grid.closed:
        azimuth[...] = grid.wrapped(azimuth)
    else:
        azimuth -= 360 * np.rint((azimuth - grid.middle) / 360)
        kept &= abs(azimuth - grid.middle) <= grid.half_span + SECTOR_MARGIN
    if squelch is not None:
        kept &= values[:, SNR_DB] >= squelch
    values = np.where(kept[:, None], values, np.float32(np.nan))
    order = np.argsort(values[:, :1], axis=2, kind="stable")
    counts = np.where(found.counts < 0, found.counts, kept.sum(axis=1, dtype=np.int32))
    return found._replace(counts=counts, values=np.take_along_axis(values, order, 2))
