"""Extracting features from one image, or from a stereo pair."""
