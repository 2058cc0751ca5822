"""The estimators' result."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from senseline._base.objects import Rows


@dataclass(frozen=True, eq=False)
class Bearings(Rows):
    """The directions found in each snapshot or block.

    Attributes
    ----------
    count : (batch,) int32
        How many were found.
    azimuth : (batch, most sources) float32
        Degrees counter-clockwise from +x, ascending, padded with NaN. The arrays below go with it.
    elevation : (batch, most sources) float32
        Degrees above the x-y plane. It is None if no elevations were searched.
    snr_db : (batch, most sources) float32
        The source's power at each sensor over that of the noise. For sound, the noise is all else that is
        heard.
    fit : (batch, most sources) float32
        How well the direction explains the signal, from 0 to 1.
    signals : (batch,) int32
        How many signals stand apart from the noise, whether or not they fit a direction.
    unexplained : (batch,) bool
        Whether there is a signal but no direction at all fits it, as when the array is described wrongly.
    frequency, power_db : (batch, most sources) float64
        From `Channels` only: the middle of the signal's spectrum in hertz, and its mean squared magnitude at
        a sensor in decibels.
    """

    count: NDArray[np.int32]
    azimuth: NDArray[np.float32]
    elevation: NDArray[np.float32] | None
    snr_db: NDArray[np.float32]
    fit: NDArray[np.float32]
    signals: NDArray[np.int32]
    unexplained: NDArray[np.bool_]
    frequency: NDArray[np.float64] | None = None
    power_db: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(self.count)


class Analysis(NamedTuple):
    """Bearings, with the spectrum that they were found in."""

    bearings: Bearings
    spectrum: np.ndarray
