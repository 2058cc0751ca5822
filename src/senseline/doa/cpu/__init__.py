"""MUSIC in explicit float32 vectors, on threads."""

from typing import TYPE_CHECKING

from senseline.doa.cpu.fusion import fuse
from senseline.doa.cpu.onsets import count_votes, vote
from senseline.doa.cpu.pipeline import bearings, spectra
from senseline.doa.cpu.stft import spectrogram, stft
from senseline.doa.cpu.summing import correlate, moments
from senseline.doa.cpu.tags import find, scan

__all__ = [
    "bearings",
    "correlate",
    "count_votes",
    "find",
    "fuse",
    "moments",
    "scan",
    "spectra",
    "spectrogram",
    "stft",
    "vote",
]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.doa import cpu, interface

    _backend: interface.AllKernels = cpu
