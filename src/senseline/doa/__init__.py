"""Direction finding, for antenna and microphone arrays."""

from senseline.doa.common.array import Array
from senseline.doa.common.bearings import Analysis, Bearings
from senseline.doa.common.grid import AmbiguityWarning
from senseline.doa.estimation.covariance import covariance
from senseline.doa.estimation.samples import BadSamples
from senseline.doa.radio.channels import Channels
from senseline.doa.radio.gains import calibrate, load_calibration, save_calibration
from senseline.doa.radio.music import Music
from senseline.doa.recordings.array_spec import Geometry
from senseline.doa.recordings.association import Tracks
from senseline.doa.recordings.blocks import Block
from senseline.doa.recordings.options import calibrate_recording, track
from senseline.doa.recordings.run import Walk
from senseline.doa.recordings.simulate import simulate_recording
from senseline.doa.simulation import simulate, simulate_audio
from senseline.doa.sound.talkers import Talkers
from senseline.doa.sound.wideband import WidebandMusic
from senseline.doa.tags import find, scan

__all__ = [
    "AmbiguityWarning",
    "Analysis",
    "Array",
    "BadSamples",
    "Bearings",
    "Block",
    "Channels",
    "Geometry",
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
