"""Wideband estimators, for microphone arrays."""
