"""Fast, exact sensing kernels. Import a subject to begin: ``from senseline import orb``."""

__version__ = "0.2.0"
