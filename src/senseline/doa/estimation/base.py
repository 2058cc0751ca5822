"""The base of all estimators: a grid, a choice of back end, and the last steps to `Bearings`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from senseline import backends
from senseline._base import arguments
from senseline.backends import Backend
from senseline.doa.common.array import Array
from senseline.doa.common.bearings import Analysis, Bearings
from senseline.doa.common.grid import Grid
from senseline.doa.interface import AZIMUTH, ELEVATION, FIT, NARROWBAND, SNR_DB, Directions


class Estimator(backends.BackendChoice, ABC):
    """An estimator holds only settings, so threads may share it, and it pickles.

    Attributes
    ----------
    azimuths, elevations
        The grid, in degrees. `elevations` is None unless it was given.
    ambiguity
        None, or the text of the `AmbiguityWarning` that was issued.
    least_samples
        The fewest samples that a snapshot or a block may have.
    takes_batches
        Whether a call may have many blocks at once.
    """

    array: Array
    least_samples: int
    takes_batches = True

    def __init__(
        self,
        grid: Grid,
        has_elevations: bool,
        ambiguity: str | None,
        squelch: float | None,
        backend: Backend,
        threads: int | None,
    ) -> None:
        self._grid, self.ambiguity, self.azimuths = grid, ambiguity, grid.azimuths.copy()
        self.elevations = grid.elevations.copy() if has_elevations else None
        self.squelch = None if squelch is None else arguments.real("squelch", squelch, -1000, 1000)
        super().__init__(NARROWBAND, backend, threads)

    @abstractmethod
    def __call__(self, samples: ArrayLike, /) -> Bearings:
        """Return the bearings in each block of samples."""

    @abstractmethod
    def spectrum(self, samples: ArrayLike, /) -> np.ndarray:
        """Return each block's spectrum."""

    @abstractmethod
    def analyse_pooled(self, pieces: Iterable[ArrayLike]) -> Analysis:
        """Return the bearings and the spectrum of consecutive `pieces` as one block, in one pass."""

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
