"""The ORB kernels in explicit vectors, on threads."""

from senseline.orb.cpu.corners import fast
from senseline.orb.cpu.matching import nearest
from senseline.orb.cpu.orientation import moments
from senseline.orb.cpu.pipeline import extract

__all__ = ["extract", "fast", "moments", "nearest"]
