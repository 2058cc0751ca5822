"""MUSIC in plain NumPy and float64: the specification that the other back ends agree with. One thread."""

from senseline.doa.reference.fusion import fuse
from senseline.doa.reference.pipeline import bearings, spectra
from senseline.doa.reference.stft import stft
from senseline.doa.reference.tags import find, scan

__all__ = ["bearings", "find", "fuse", "scan", "spectra", "stft"]
