"""Exact integer convolution, and small quantised networks from LiteRT and ONNX files."""

from senseline.conv.classify.classifier import Classifier, Guess
from senseline.conv.classify.preprocessing import Preprocessing
from senseline.conv.conv2d import Conv2d
from senseline.conv.network.builder import Unsupported
from senseline.conv.network.model import Model, load
from senseline.conv.network.ops import Tensor
from senseline.conv.requantize import Requantize

__all__ = [
    "Classifier",
    "Conv2d",
    "Guess",
    "Model",
    "Preprocessing",
    "Requantize",
    "Tensor",
    "Unsupported",
    "load",
]
