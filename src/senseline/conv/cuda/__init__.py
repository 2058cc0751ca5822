"""One convolution layer on an NVIDIA GPU. It takes arrays in either memory, and answers in the same."""

from senseline.conv.cuda.convolution import convolution

__all__ = ["convolution"]
