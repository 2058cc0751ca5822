"""Convolution and networks in explicit vectors, on threads."""

from typing import TYPE_CHECKING

from senseline.conv.cpu.convolution import convolution
from senseline.conv.cpu.network import network

__all__ = ["convolution", "network"]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.conv import Conv2d, cpu, interface
    from senseline.conv.network import ops

    _convolutions: interface.Convolutions[Conv2d] = cpu
    _networks: interface.Networks[ops.Layer, ops.Tensor] = cpu
