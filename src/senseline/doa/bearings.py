"""The estimators' result."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True, eq=False)
class Bearings:
    """The directions found in each snapshot or block.

    Attributes
    ----------
    count : (batch,) int32
        How many were found.
    azimuth : (batch, most sources) float32
        Degrees counter-clockwise from +x, ascending, padded with NaN.
    elevation : (batch, most sources) float32
        Degrees above the x-y plane, for each azimuth; None if no elevations were searched.
    """

    count: np.ndarray
    azimuth: np.ndarray
    elevation: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.count)


class Analysis(NamedTuple):
    """Bearings with their spectrum, and the number of signals counted, with or without a direction."""

    bearings: Bearings
    spectrum: np.ndarray
    signals: np.ndarray
