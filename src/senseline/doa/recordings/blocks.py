"""The bearings in one stretch of a recording."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from senseline.doa.common.bearings import Bearings
from senseline.doa.estimation.base import Estimator

#: The lists that a block has an entry in for each bearing, with the decimals that they keep.
_DECIMALS = {"azimuth": 4, "elevation": 4, "snr_db": 2, "fit": 4, "frequency": 1, "power_db": 2}


class Spectrum(NamedTuple):
    """A block's spectrum, with the estimator whose grid it lies on."""

    estimator: Estimator
    values: np.ndarray


@dataclass(frozen=True)
class Block:
    """The bearings in a stretch of samples. Each list has an entry for every bearing.

    Attributes
    ----------
    sample, length
        Its place among the recording's samples.
    time
        The seconds from the recording's start, or None if the sample rate is not known.
    azimuth, elevation, snr_db, fit
        As in `Bearings`. `elevation` is None unless elevations were searched.
    track
        The number of the track that the bearing belongs to.
    frequency, power_db
        As in `Bearings`, under `tune` or `survey`; otherwise None.
    gap
        Why the block could not be used, or None if it could.
    spectrum
        A function that computes its spectrum, or None for a gap.
    """

    sample: int
    length: int
    time: float | None
    azimuth: list[float] = field(default_factory=list)
    elevation: list[float] | None = None
    snr_db: list[float] = field(default_factory=list)
    fit: list[float] = field(default_factory=list)
    track: list[int] = field(default_factory=list)
    frequency: list[float] | None = None
    power_db: list[float] | None = None
    gap: str | None = None
    spectrum: Callable[[], Spectrum] | None = field(default=None, repr=False, compare=False)

    @property
    def count(self) -> int | None:
        """The number of bearings, or None for a gap."""
        return None if self.gap else len(self.azimuth)

    def as_dict(self) -> dict[str, Any]:
        """Return all but the spectrum, as JSON can hold it."""
        return {name: value for name, value in vars(self).items() if name != "spectrum"} | {
            "count": self.count
        }


def lists_of(found: Bearings) -> list[dict[str, Any]]:
    """Return the lists of a `Block` for each snapshot of a batch."""
    columns = {
        name: values.astype(float).round(places).tolist()
        for name, places in _DECIMALS.items()
        if (values := getattr(found, name)) is not None
    }
    return [
        {name: rows[index][:count] for name, rows in columns.items()}
        for index, count in enumerate(found.count.tolist())
    ]
