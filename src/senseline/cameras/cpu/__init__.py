"""Resampling in explicit vectors."""

from senseline.cameras.cpu.remap import prepare, remap

__all__ = ["prepare", "remap"]
