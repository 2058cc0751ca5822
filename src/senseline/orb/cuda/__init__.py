"""The ORB kernels on an NVIDIA GPU. They take arrays in either memory, and answer in the same."""

from senseline.orb.cuda.corners import fast
from senseline.orb.cuda.matching import nearest
from senseline.orb.cuda.orientation import moments
from senseline.orb.cuda.pipeline import extract, extract_stack

__all__ = ["extract", "extract_stack", "fast", "moments", "nearest"]
