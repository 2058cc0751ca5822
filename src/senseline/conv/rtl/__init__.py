"""A convolution layer as streaming hardware, and the back end that simulates it."""

from typing import TYPE_CHECKING

from senseline.conv.rtl.cores import ConvCore
from senseline.conv.rtl.kernels import convolution

__all__ = ["ConvCore", "convolution"]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.conv import Conv2d, interface, rtl

    _convolutions: interface.Convolutions[Conv2d] = rtl
