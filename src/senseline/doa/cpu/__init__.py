"""MUSIC in explicit float32 vectors, on threads."""

from senseline.doa.cpu.pipeline import bearings, spectra
from senseline.doa.cpu.stft import stft
from senseline.doa.cpu.tags import find, scan

__all__ = ["bearings", "find", "scan", "spectra", "stft"]
