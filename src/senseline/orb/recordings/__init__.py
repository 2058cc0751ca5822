"""Extracting from whole recordings, and naming the results."""
