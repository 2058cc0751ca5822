"""Simulating a core, clock by clock."""
