"""Sequences of frames: folders, data sets, video and bags."""
