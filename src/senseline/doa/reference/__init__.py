"""MUSIC in plain NumPy and float64: the specification that the other back ends agree with. One thread."""

from typing import TYPE_CHECKING

from senseline.doa.reference.covariance import conditioned, correlate, moments
from senseline.doa.reference.fusion import fuse
from senseline.doa.reference.onsets import count_votes, vote
from senseline.doa.reference.pipeline import bearings, spectra
from senseline.doa.reference.review import reviewed
from senseline.doa.reference.sampled import read_bearings, read_spectra
from senseline.doa.reference.stft import spectrogram, stft
from senseline.doa.reference.tags import find, scan

__all__ = [
    "bearings",
    "conditioned",
    "correlate",
    "count_votes",
    "find",
    "fuse",
    "moments",
    "read_bearings",
    "read_spectra",
    "reviewed",
    "scan",
    "spectra",
    "spectrogram",
    "stft",
    "vote",
]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.doa import interface, reference

    _backend: interface.AllKernels = reference
    _reading: interface.Reading = reference
