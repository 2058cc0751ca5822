"""Reading images, video and array recordings as the arrays that the kernels take."""

from senseline.io.audio import write_wav
from senseline.io.calibration import calibration_of, read_calibration
from senseline.io.folders import Listing, find_inputs, list_inputs
from senseline.io.frames import read_frames, shots
from senseline.io.grey import to_grey
from senseline.io.images import read_image, read_mask
from senseline.io.positions import read_positions
from senseline.io.recordings import open_recording
from senseline.io.segments import Recording, Segment
from senseline.io.shot import Shot
from senseline.io.sigmf import write_sigmf
from senseline.io.stereo import StereoRecording, open_stereo
from senseline.io.streams import open_stream
from senseline.io.text import read_labels, read_text

__all__ = [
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
    "read_text",
    "shots",
    "to_grey",
    "write_sigmf",
    "write_wav",
]
