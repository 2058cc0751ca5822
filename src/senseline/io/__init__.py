"""Reading images, video and array recordings as the arrays that the kernels take."""

from senseline._base.ownership import Guard
from senseline.io.calibration import calibration_of, read_calibration, read_rig
from senseline.io.images.grey import to_grey
from senseline.io.images.reading import read_image, read_mask
from senseline.io.sequences.folders import Listing, find_inputs, list_inputs
from senseline.io.sequences.frame import Shot
from senseline.io.sequences.frames import read_frames, shots
from senseline.io.sequences.stereo import StereoRecording, open_stereo
from senseline.io.signals.audio import write_wav
from senseline.io.signals.live import open_stream
from senseline.io.signals.opening import open_recording
from senseline.io.signals.recording import Recording, Segment
from senseline.io.signals.sigmf import write_sigmf
from senseline.io.text.positions import read_positions
from senseline.io.text.reading import read_labels, read_text

__all__ = [
    "Guard",
    "Listing",
    "Recording",
    "Segment",
    "Shot",
    "StereoRecording",
    "calibration_of",
    "find_inputs",
    "list_inputs",
    "open_recording",
    "open_stereo",
    "open_stream",
    "read_calibration",
    "read_frames",
    "read_image",
    "read_labels",
    "read_mask",
    "read_positions",
    "read_rig",
    "read_text",
    "shots",
    "to_grey",
    "write_sigmf",
    "write_wav",
]
