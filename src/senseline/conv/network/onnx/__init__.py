"""Lowering ONNX files to layers. It needs the ``onnx`` extra."""

from senseline.conv.network.onnx.graph import lower

__all__ = ["lower"]
