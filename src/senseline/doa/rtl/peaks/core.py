"""The core's parameters, and the output that the reference back end expects of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments
from senseline.doa import tags
from senseline.hw.core import Beats, Core, Framing, Trial, parameter


@dataclass(frozen=True, kw_only=True)
class PeaksCore(Core):
    """MUSIC's scanner and finder: a region of float32 spectrum points in, and its tag out.

    Sources are minima of MUSIC's null spectrum. The spectrum is cut into regions, and each is reduced to one
    tag, in the format of AMD's AI Engine design.

    Steps
    -----
    1. Cut the spectrum: into regions.
    2. Scan: tag each region that dips below the threshold.
    3. Find: in tagged inner regions, replace the tag by the index of a minimum.
    """

    name = "peaks"
    points: int = parameter(256, "Points in a spectrum, up to 65,536.")
    region: int = parameter(8, "Points in a region, and so in each word: 2 to 64.")
    scanners: int = parameter(2, "Scanner units that the regions must divide among.")
    finders: int = parameter(16, "Finder units that the regions must divide among.")
    complex_points: bool = parameter(
        False, "Take AMD's complex float32 points, and ignore their imaginary parts."
    )
    pass_spectrum: bool = parameter(False, "Send each region's points on, above its tag.")

    def __post_init__(self) -> None:
        for name, low, high in (
            ("points", 2, 2**16),
            ("region", 2, 64),
            ("scanners", 1, 2**15),
            ("finders", 1, 2**15),
        ):
            object.__setattr__(self, name, arguments.integer(name, getattr(self, name), low, high))
        for name in ("complex_points", "pass_spectrum"):
            object.__setattr__(self, name, bool(getattr(self, name)))
        if self.points % self.region:
            raise ValueError(f"points ({self.points}) must be a multiple of region ({self.region})")
        for name in ("scanners", "finders"):
            if self.regions % getattr(self, name):
                raise ValueError(
                    f"the {self.regions} regions must be a multiple of {name} ({getattr(self, name)})"
                )

    @property
    def regions(self) -> int:
        return self.points // self.region

    @property
    def framing(self) -> Framing:
        return Framing(size=(1, self.regions), lines_out=1)

    def create(self) -> Any:
        from senseline.doa.rtl.peaks.top import Peaks

        return Peaks(self.region, self.regions, self.complex_points, self.pass_spectrum)

    def stimulus(self, spectra: np.ndarray, threshold: np.float32) -> Beats:
        """Return (spectra, points) as the core's input."""
        kind = np.dtype("<c8" if self.complex_points else "<f4")
        words = spectra.astype(kind).view(np.uint8).reshape(-1, 1, self.regions, kind.itemsize * self.region)
        return Beats.frames(words, threshold=int(threshold.view(np.uint32)))

    def trial(self, spectra: ArrayLike, threshold: float = 0.25) -> Trial:
        """Return (..., points) spectra as the core's input, and the tags that it must give."""
        given = np.asarray(spectra)
        values, level, _ = tags.checked(given.real if self.complex_points else given, threshold, 1)
        if values.shape[-1] != self.points or not values.size:
            raise ValueError(
                f"the core takes spectra of {self.points} points, not an array of shape {values.shape}"
            )
        scanned = tags.scan(values, threshold, self.region, backend="reference")
        found = tags.find(values, scanned, threshold, backend="reference")
        stimulus = self.stimulus(given.reshape(values.shape) if self.complex_points else values, level)
        words = found.astype("<u2").view(np.uint8).reshape(-1, 2)
        words = np.hstack([words, stimulus.data]) if self.pass_spectrum else words
        return Trial(stimulus, Beats.frames(words.reshape(-1, 1, self.regions, words.shape[1])))

    def examples(self) -> list[Trial]:
        """Make spectra with smooth nulls, with noise, and with ties among the special values of float32."""
        random, along = np.random.default_rng(0), np.linspace(0, 1, self.points)
        special = [-np.inf, -1, -1e-45, -0.0, 0, 1e-45, 0.25, 1, np.inf, np.nan]
        return [
            self.trial(4 + 4 * np.cos(np.outer([9, 25], along))),
            self.trial(random.uniform(0, 2, (2, self.points)), 0.7),
            *(self.trial(random.choice(special, (2, self.points)), level) for level in (0.25, 0)),
        ]
