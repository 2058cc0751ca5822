"""Classifying images with a network."""
