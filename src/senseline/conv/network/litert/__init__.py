"""Lowering LiteRT's ``.tflite`` files to layers, with the arithmetic of its default interpreter on x86-64.

That interpreter gives most operators to XNNPACK, and runs the rest with its own kernels.
"""

from senseline.conv.network.litert.graph import lower

__all__ = ["lower"]
