"""MUSIC in explicit float32 vectors, on threads."""

from senseline.doa.cpu.fusion import fuse
from senseline.doa.cpu.pipeline import bearings, spectra
from senseline.doa.cpu.stft import stft
from senseline.doa.cpu.tags import find, scan

__all__ = ["bearings", "find", "fuse", "scan", "spectra", "stft"]
