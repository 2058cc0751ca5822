"""Lowering ONNX files to layers. It needs the ``onnx`` extra."""

from senseline.conv.onnx.graph import lower

__all__ = ["lower"]
