"""Exact integer convolution, and small quantised networks from ONNX files."""

from senseline.conv.layer import Conv2d
from senseline.conv.model import Model, load
from senseline.conv.requantize import Requantize

__all__ = ["Conv2d", "Model", "Requantize", "load"]
