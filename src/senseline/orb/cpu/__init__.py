"""The ORB kernels in explicit vectors, on threads."""

from typing import TYPE_CHECKING

from senseline.orb.cpu.corners import fast
from senseline.orb.cpu.matching import nearest
from senseline.orb.cpu.orientation import moments
from senseline.orb.cpu.pipeline import build_pyramid, extract

__all__ = ["build_pyramid", "extract", "fast", "moments", "nearest"]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.orb import cpu, interface

    _backend: interface.Backend = cpu
