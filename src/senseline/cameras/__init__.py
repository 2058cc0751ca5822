"""Calibrated cameras: undistorting points, and rectifying a pair of images."""

from senseline.cameras.camera import Camera
from senseline.cameras.remapping import Remapping, remap
from senseline.cameras.rig import Rig

__all__ = ["Camera", "Remapping", "Rig", "remap"]
