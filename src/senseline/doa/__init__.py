"""Direction finding, for antenna and microphone arrays."""

from senseline.doa.array import Array
from senseline.doa.bearings import Bearings
from senseline.doa.blocks import Block
from senseline.doa.calibration import calibrate, load_calibration, save_calibration
from senseline.doa.channels import Channels
from senseline.doa.covariances import covariance
from senseline.doa.grid import AmbiguityWarning
from senseline.doa.music import Music
from senseline.doa.scenes import simulate_recording
from senseline.doa.signals import simulate, simulate_audio
from senseline.doa.tags import find, scan
from senseline.doa.talkers import Talkers
from senseline.doa.tracking import calibrate_recording, track
from senseline.doa.tracks import Tracks
from senseline.doa.walk import Walk
from senseline.doa.wideband import WidebandMusic

__all__ = [
    "AmbiguityWarning",
    "Array",
    "Bearings",
    "Block",
    "Channels",
    "Music",
    "Talkers",
    "Tracks",
    "Walk",
    "WidebandMusic",
    "calibrate",
    "calibrate_recording",
    "covariance",
    "find",
    "load_calibration",
    "save_calibration",
    "scan",
    "simulate",
    "simulate_audio",
    "simulate_recording",
    "track",
]
