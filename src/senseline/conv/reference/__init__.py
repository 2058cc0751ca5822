"""Convolution and networks in plain NumPy: the specification that the other back ends agree with."""

from typing import TYPE_CHECKING

from senseline.conv.reference.convolution import convolution
from senseline.conv.reference.network import network

__all__ = ["convolution", "network"]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.conv import Conv2d, interface, reference
    from senseline.conv.network import ops

    _convolutions: interface.Convolutions[Conv2d] = reference
    _networks: interface.Networks[ops.Layer, ops.Tensor] = reference
