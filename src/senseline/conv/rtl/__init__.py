"""A convolution layer as streaming hardware, and the back end that simulates it."""

from senseline.conv.rtl.cores import ConvCore
from senseline.conv.rtl.kernels import convolution

__all__ = ["ConvCore", "convolution"]
