"""Convolution and networks in plain NumPy: the specification that the other back ends agree with."""

from senseline.conv.reference.convolution import convolution
from senseline.conv.reference.network import network

__all__ = ["convolution", "network"]
