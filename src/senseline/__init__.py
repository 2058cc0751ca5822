"""Fast, bit-exact sensing kernels. Import a subject to begin: ``from senseline import orb``."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.4.0"

_PUBLIC = (
    "backends",
    "boxes",
    "cameras",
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
    from senseline import (
        backends,
        boxes,
        cameras,
        conv,
        datasheet,
        doa,
        hw,
        io,
        native,
        orb,
        specimens,
        targets,
    )

    __all__ = [
        "backends",
        "boxes",
        "cameras",
        "conv",
        "datasheet",
        "doa",
        "hw",
        "io",
        "native",
        "orb",
        "specimens",
        "targets",
    ]
else:

    def __getattr__(name: str) -> object:
        """Import a subject when it is first named, since each takes a while."""
        if name not in _PUBLIC:
            raise AttributeError(f"module 'senseline' has no attribute {name!r}")
        return import_module(f"senseline.{name}")
