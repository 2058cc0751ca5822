"""Direction finding with MUSIC, for antenna and microphone arrays."""

from senseline.doa.array import Array
from senseline.doa.bearings import Bearings
from senseline.doa.blocks import Block, Track
from senseline.doa.covariances import covariance
from senseline.doa.grid import AmbiguityWarning
from senseline.doa.music import Music
from senseline.doa.scenes import simulate_recording
from senseline.doa.signals import simulate, simulate_audio
from senseline.doa.tags import find, scan
from senseline.doa.tracking import track
from senseline.doa.wideband import WidebandMusic

__all__ = [
    "AmbiguityWarning",
    "Array",
    "Bearings",
    "Block",
    "Music",
    "Track",
    "WidebandMusic",
    "covariance",
    "find",
    "scan",
    "simulate",
    "simulate_audio",
    "simulate_recording",
    "track",
]
