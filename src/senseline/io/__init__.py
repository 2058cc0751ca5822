"""Reading images, video and array recordings as the arrays that the kernels take."""

from senseline.io.grey import to_grey
from senseline.io.images import read_image, read_mask
from senseline.io.inputs import find_inputs, read_frames
from senseline.io.positions import read_positions
from senseline.io.recordings import open_recording
from senseline.io.text import read_text

__all__ = [
    "find_inputs",
    "open_recording",
    "read_frames",
    "read_image",
    "read_mask",
    "read_positions",
    "read_text",
    "to_grey",
]
