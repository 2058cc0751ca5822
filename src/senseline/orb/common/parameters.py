"""The extractor's settings."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from senseline._base import arguments

MAX_LEVELS, MAX_SCALE_FACTOR = 64, 16
_INT32_MAX = 2**31 - 1
#: The limits of a stereo camera's focal length times baseline, and of its focal length.
LEAST_BF, MOST_BF, LEAST_FX, MOST_FX = 1e-12, 1e12, 1e-3, 1e9


def most_disparity(bf: float, fx: float) -> np.float32:
    """Return the disparity at one baseline's depth. The baseline is rounded on the way, as in ORB-SLAM3."""
    return np.float32(bf) / (np.float32(bf) / np.float32(fx))


class ExtractorSettings(TypedDict, total=False):
    """The fields of `Parameters` as keywords, for calls that pass them on."""

    n_features: int
    scale_factor: float
    n_levels: int
    threshold: int
    min_threshold: int
    lapping_area: tuple[int, int]


@dataclass(frozen=True)
class Parameters:
    """Everything besides the image and the mask that decides the features. `Extractor` explains each.

    Raises
    ------
    TypeError
        If a setting has the wrong type.
    ValueError
        If a setting is out of range.

    Examples
    --------
    >>> from senseline import orb
    >>> orb.Extractor(n_features=500).parameters == orb.Parameters(n_features=500)
    True
    """

    n_features: int = 1000
    scale_factor: float = 1.2
    n_levels: int = 8
    threshold: int = 20
    min_threshold: int = 7
    lapping_area: tuple[int, int] = (0, 0)

    def __post_init__(self) -> None:
        if np.shape(self.lapping_area) != (2,):
            raise TypeError(f"lapping_area must be a pair (first x, last x), not {self.lapping_area!r}")
        checked = {
            "n_features": arguments.integer("n_features", self.n_features, 1, _INT32_MAX),
            "scale_factor": arguments.real("scale_factor", self.scale_factor, 1, MAX_SCALE_FACTOR),
            "n_levels": arguments.integer("n_levels", self.n_levels, 1, MAX_LEVELS),
            "threshold": arguments.integer("threshold", self.threshold, 0, 255),
            "min_threshold": arguments.integer("min_threshold", self.min_threshold, 0, 255),
            "lapping_area": tuple(
                arguments.integer("lapping_area", x, 0, _INT32_MAX) for x in self.lapping_area
            ),
        }
        if np.float32(self.scale_factor) == 1:
            raise ValueError(f"scale_factor must be above 1 in single precision, not {self.scale_factor}")
        if self.lapping_area[0] > self.lapping_area[1]:
            raise ValueError(f"lapping_area must run from left to right, not {self.lapping_area}")
        for name, value in checked.items():
            object.__setattr__(self, name, value)
