"""Exact integer convolution, and small quantised networks from LiteRT and ONNX files."""

from senseline.conv.classifier import Classifier, Guess
from senseline.conv.layer import Conv2d
from senseline.conv.model import Model, load
from senseline.conv.preprocessing import Preprocessing
from senseline.conv.requantize import Requantize

__all__ = ["Classifier", "Conv2d", "Guess", "Model", "Preprocessing", "Requantize", "load"]
