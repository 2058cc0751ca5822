"""Exporting a core as files."""
