"""The extractor's settings."""

from dataclasses import dataclass

import numpy as np

from senseline import arguments

_INT32_MAX = 2**31 - 1


@dataclass(frozen=True)
class Parameters:
    """Everything besides the image and the mask that decides the features. `Extractor` explains each."""

    n_features: int
    scale_factor: float
    n_levels: int
    threshold: int
    min_threshold: int
    lapping_area: tuple[int, int]

    def __post_init__(self) -> None:
        if np.shape(self.lapping_area) != (2,):
            raise TypeError(f"lapping_area must be a pair (first x, last x), not {self.lapping_area!r}")
        checked = {
            "n_features": arguments.integer("n_features", self.n_features, 1, _INT32_MAX),
            "scale_factor": arguments.real("scale_factor", self.scale_factor, 1, 16),
            "n_levels": arguments.integer("n_levels", self.n_levels, 1, 64),
            "threshold": arguments.integer("threshold", self.threshold, 0, 255),
            "min_threshold": arguments.integer("min_threshold", self.min_threshold, 0, 255),
            "lapping_area": tuple(
                arguments.integer("lapping_area", x, 0, _INT32_MAX) for x in self.lapping_area
            ),
        }
        if np.float32(self.scale_factor) == 1:
            raise ValueError(f"scale_factor must be above 1 in single precision, not {self.scale_factor}")
        for name, value in checked.items():
            object.__setattr__(self, name, value)
