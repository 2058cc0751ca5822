"""The ORB kernels in plain NumPy: the specification that the other back ends agree with. One thread."""

from senseline.orb.reference.corners import fast
from senseline.orb.reference.matching import nearest
from senseline.orb.reference.orientation import moments
from senseline.orb.reference.pipeline import extract

__all__ = ["extract", "fast", "moments", "nearest"]
