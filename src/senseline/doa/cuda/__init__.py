"""Narrowband MUSIC on an NVIDIA GPU. It takes arrays in either memory, and answers in the same."""

from senseline.doa.cuda.pipeline import bearings, spectra
from senseline.doa.cuda.tags import find, scan

__all__ = ["bearings", "find", "scan", "spectra"]
