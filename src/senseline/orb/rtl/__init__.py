"""The extractor and its parts as streaming hardware, and the back end that simulates it."""

from typing import TYPE_CHECKING

from senseline.orb.rtl.cores import FastCore, FrontendCore, MomentsCore
from senseline.orb.rtl.extractor.core import OrbCore, Simulator
from senseline.orb.rtl.extractor.driver import Driver, QueueingTransport, Transport
from senseline.orb.rtl.kernels import extract, fast, moments

__all__ = [
    "Driver",
    "FastCore",
    "FrontendCore",
    "MomentsCore",
    "OrbCore",
    "QueueingTransport",
    "Simulator",
    "Transport",
    "extract",
    "fast",
    "moments",
]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.orb import interface, rtl

    _detection: interface.Detection = rtl
    _extraction: interface.Extraction = rtl
