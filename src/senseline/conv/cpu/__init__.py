"""Convolution and networks in explicit vectors, on threads."""

from senseline.conv.cpu.convolution import convolution
from senseline.conv.cpu.network import network

__all__ = ["convolution", "network"]
