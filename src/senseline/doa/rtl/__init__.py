"""MUSIC, and its scanner and finder, as streaming hardware, and the back end that simulates it."""

from typing import TYPE_CHECKING

from senseline.doa.rtl.music.core import MusicCore
from senseline.doa.rtl.music.host import bearings, spectra
from senseline.doa.rtl.peaks.core import PeaksCore
from senseline.doa.rtl.peaks.host import find, scan

__all__ = ["MusicCore", "PeaksCore", "bearings", "find", "scan", "spectra"]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.doa import interface, rtl

    _tagging: interface.Tagging = rtl
    _narrowband: interface.Narrowband = rtl
