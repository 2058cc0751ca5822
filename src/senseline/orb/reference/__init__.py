"""The ORB kernels in plain NumPy, on one thread: the specification that the other back ends agree with."""

from typing import TYPE_CHECKING

from senseline.orb.reference.corners import fast
from senseline.orb.reference.matching import nearest
from senseline.orb.reference.orientation import moments
from senseline.orb.reference.pipeline import build_pyramid, extract

__all__ = ["build_pyramid", "extract", "fast", "moments", "nearest"]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.orb import interface, reference

    _backend: interface.Backend = reference
