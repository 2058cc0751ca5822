"""Reading images and video as the grey arrays that the kernels take."""

from senseline.io.grey import to_grey
from senseline.io.images import read_image, read_mask
from senseline.io.inputs import find_inputs, read_frames

__all__ = ["find_inputs", "read_frames", "read_image", "read_mask", "to_grey"]
