"""The C library: the ORB kernels compiled ahead of time, with headers and files for build systems."""

from senseline.native.library import build
from senseline.native.platforms import PLATFORMS

__all__ = ["PLATFORMS", "build"]
