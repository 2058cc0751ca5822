"""FAST and moments as streaming hardware, and the back end that simulates it."""

from typing import TYPE_CHECKING

from senseline.orb.rtl.cores import FastCore, FrontendCore, MomentsCore
from senseline.orb.rtl.kernels import fast, moments

__all__ = ["FastCore", "FrontendCore", "MomentsCore", "fast", "moments"]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.orb import interface, rtl

    _detection: interface.Detection = rtl
