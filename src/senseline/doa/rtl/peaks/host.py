"""The public kernels, computed by simulating the core."""

import numpy as np

from senseline import hw
from senseline.doa.rtl.peaks.core import PeaksCore


def _tags(spectra: np.ndarray, threshold: np.float32, region: int) -> np.ndarray:
    core = PeaksCore(points=spectra.shape[1], region=region, scanners=1, finders=1)
    output = hw.simulate(core, core.stimulus(spectra, threshold)).output
    return output.data.copy().view("<u2").reshape(len(spectra), core.regions).astype(np.int32)


def scan(spectra: np.ndarray, threshold: np.float32, region: int, threads: int) -> np.ndarray:
    """Return 1 for each region with a point below the threshold, which is any that the core tags at all."""
    return _tags(spectra, threshold, region).clip(max=1)


def find(spectra: np.ndarray, tags: np.ndarray, threshold: np.float32, threads: int) -> np.ndarray:
    """Replace each tagged inner region's tag by the index of its last minimum, which is never below 2."""
    found = _tags(spectra, threshold, spectra.shape[1] // tags.shape[1])
    return np.where((tags != 0) & (found > 1), found, tags)
