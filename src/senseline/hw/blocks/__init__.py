"""Amaranth parts from which cores are built. They need the ``hw`` extra."""
