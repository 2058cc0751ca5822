"""One convolution layer on an NVIDIA GPU. Results are in the same memory as the input."""

from typing import TYPE_CHECKING

from senseline.conv.cuda.convolution import convolution

__all__ = ["convolution"]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.conv import Conv2d, cuda, interface

    _convolutions: interface.Convolutions[Conv2d] = cuda
