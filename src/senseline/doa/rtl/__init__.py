"""The scanner and finder as streaming hardware, and the back end that simulates it."""

from typing import TYPE_CHECKING

from senseline.doa.rtl.cores import PeaksCore
from senseline.doa.rtl.kernels import find, scan

__all__ = ["PeaksCore", "find", "scan"]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.doa import interface, rtl

    _tagging: interface.Tagging = rtl
