"""Saving a figure."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from senseline.cli.outputs import SIGNATURE
from senseline.files import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIGNED: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"comment": SIGNATURE}},
    **{kind: {"pil_kwargs": {"comment": SIGNATURE}} for kind in ("jpg", "jpeg")},
}


def save(figure: "Figure", path: Path) -> None:
    """Write `figure` atomically, in the format of its suffix, and signed as a drawing."""
    kind = path.suffix[1:].lower()
    with atomic_write(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a file name in a script that the font lacks
        figure.savefig(file, format=kind, **_SIGNED.get(kind, {}))
