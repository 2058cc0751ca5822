"""SigMF recordings, collections and archives, with the ``spatial`` extension's geometry and phase offsets."""

from senseline.io.signals.sigmf.recording import is_sigmf, open_sigmf
from senseline.io.signals.sigmf.writing import write_sigmf

__all__ = ["is_sigmf", "open_sigmf", "write_sigmf"]
