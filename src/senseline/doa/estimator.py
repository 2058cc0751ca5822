"""What all the estimators share: a grid, a choice of back end, and the last steps to `Bearings`."""

import numpy as np

from senseline import arguments, backends
from senseline.doa.bearings import Bearings
from senseline.doa.grid import Grid
from senseline.doa.interface import NARROWBAND, Directions

AZIMUTH, ELEVATION, SNR_DB, FIT = range(4)  # These are the rows of `Directions.values`.
# A bearing this many degrees outside a sector is still reported, so that one on its edge is steady.
_EDGE = 0.5


def tidied(values: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the counts and the (batch, rows, most) `values` of the `kept` bearings, by ascending azimuth."""
    values = np.where(kept[:, None], values, np.float32(np.nan))
    order = np.argsort(values[:, :1], axis=2, kind="stable")
    return np.isfinite(values[:, AZIMUTH]).sum(axis=1, dtype=np.int32), np.take_along_axis(values, order, 2)


class Estimator(backends.BackendChoice):
    """An estimator holds only settings, so threads may share it, and it pickles.

    Attributes
    ----------
    azimuths, elevations
        The grid, in degrees. `elevations` is None unless it was given.
    ambiguity
        None, or the text of the `AmbiguityWarning` that was issued.
    least_samples
        The fewest samples that a snapshot or a block may have.
    """

    least_samples: int

    def __init__(
        self,
        grid: Grid,
        has_elevations: bool,
        ambiguity: str | None,
        squelch: float | None,
        backend: str,
        threads: int | None,
    ) -> None:
        self._grid, self.ambiguity, self.azimuths = grid, ambiguity, grid.azimuths.copy()
        self.elevations = grid.elevations.copy() if has_elevations else None
        self.squelch = None if squelch is None else arguments.real("squelch", squelch, -1000, 1000)
        super().__init__(NARROWBAND, backend, threads)

    def _cropped(self, found: Directions) -> Directions:
        """Drop the bearings that lie outside the grid or under the squelch, and sort the rest."""
        azimuth, kept = found.values[:, AZIMUTH], np.isfinite(found.values[:, AZIMUTH])
        if self._grid.closed:
            azimuth[...] = self._grid.wrapped(azimuth)
        else:
            middle, half = self.azimuths[[0, -1]].mean(), np.ptp(self.azimuths) / 2
            azimuth -= 360 * np.rint((azimuth - middle) / 360)
            kept &= abs(azimuth - middle) <= half + _EDGE
        if self.squelch is not None:
            kept &= found.values[:, SNR_DB] >= self.squelch
        counts, values = tidied(found.values, kept)
        return Directions(counts, found.signals, values)

    def _bearings(self, found: Directions, unexplained: np.ndarray) -> Bearings:
        values = found.values
        elevation = None if self.elevations is None else values[:, ELEVATION]
        return Bearings(
            found.counts,
            values[:, AZIMUTH],
            elevation,
            values[:, SNR_DB],
            values[:, FIT],
            found.signals,
            unexplained,
        )

    def _on_grid(self, spectra: np.ndarray) -> np.ndarray:
        return spectra[:, 0] if self.elevations is None else spectra
