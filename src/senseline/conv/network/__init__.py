"""Quantised networks: reading them from files, and running them."""
