"""The core that finds the minima of a spectrum."""
