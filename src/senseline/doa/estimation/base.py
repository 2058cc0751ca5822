"""What all the estimators share: a grid, a choice of back end, and the last steps to `Bearings`."""

import numpy as np

from senseline import backends
from senseline._base import arguments
from senseline.doa.common.bearings import Bearings
from senseline.doa.common.grid import Grid
from senseline.doa.interface import AZIMUTH, ELEVATION, FIT, NARROWBAND, SNR_DB, Directions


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

    def _bearings(self, found: Directions) -> Bearings:
        values = found.values
        elevation = None if self.elevations is None else values[:, ELEVATION]
        return Bearings(
            found.counts,
            values[:, AZIMUTH],
            elevation,
            values[:, SNR_DB],
            values[:, FIT],
            found.signals,
            found.unexplained,
        )

    def _on_grid(self, spectra: np.ndarray) -> np.ndarray:
        return spectra[:, 0] if self.elevations is None else spectra
