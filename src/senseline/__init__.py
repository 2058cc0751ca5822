"""Fast, bit-exact sensing kernels. Import a subject to begin: ``from senseline import orb``."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.4.0"

_PUBLIC = (
    "backends",
    "boxes",
    "cameras",
    "compiling",
    "conv",
    "datasheet",
    "doa",
    "hw",
    "io",
    "native",
    "orb",
    "specimens",
    "targets",
)

if TYPE_CHECKING:
    from senseline import backends as backends
    from senseline import boxes as boxes
    from senseline import cameras as cameras
    from senseline import compiling as compiling
    from senseline import conv as conv
    from senseline import datasheet as datasheet
    from senseline import doa as doa
    from senseline import hw as hw
    from senseline import io as io
    from senseline import native as native
    from senseline import orb as orb
    from senseline import specimens as specimens
    from senseline import targets as targets
else:

    def __getattr__(name: str) -> object:
        """Import a subject when it is first named, since each takes a while."""
        if name not in _PUBLIC:
            raise AttributeError(f"module 'senseline' has no attribute {name!r}")
        return import_module(f"senseline.{name}")
