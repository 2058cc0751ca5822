"""Narrowband MUSIC on an NVIDIA GPU. It takes arrays in either memory, and answers in the same."""

from typing import TYPE_CHECKING

from senseline.doa.cuda.pipeline import bearings, spectra
from senseline.doa.cuda.tags import find, scan

__all__ = ["bearings", "find", "scan", "spectra"]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.doa import cuda, interface

    _narrowband: interface.Narrowband = cuda
    _tagging: interface.Tagging = cuda
