"""The scanner and finder as streaming hardware, and the back end that simulates it."""

from senseline.doa.rtl.cores import PeaksCore
from senseline.doa.rtl.kernels import find, scan

__all__ = ["PeaksCore", "find", "scan"]
