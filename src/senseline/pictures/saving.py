"""Saving a figure with the mark that shows it to be senseline's. Importing this loads no Matplotlib."""

import warnings
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from senseline.files import atomic_write
from senseline.ownership import DRAWN, Guard

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
_COMMENTS: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"comment": DRAWN}},
    **{kind: {"pil_kwargs": {"comment": DRAWN}} for kind in ("jpg", "jpeg")},
}


def check(path: Path | None, guard: Guard) -> None:
    """Refuse `path`, if it is given, unless it is the name of a picture that `guard` lets be written."""
    if path and path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"cannot draw {path}: its name must end in {', '.join(SUFFIXES)}")
    guard.check(path)


def save(figure: "Figure", path: Path) -> None:
    """Write `figure` atomically, in the format of the suffix of `path`."""
    kind, drawing = path.suffix[1:].lower(), BytesIO()
    with warnings.catch_warnings():
        # A file name may be in a script that the font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(drawing, format=kind, **_COMMENTS.get(kind, {}))
    data = drawing.getvalue()
    if kind == "svg":
        data = data.replace(b"?>\n", f"?>\n<!-- {DRAWN} -->\n".encode(), 1)
    if kind == "pdf":  # A comment may follow the file's end, if the trailer's last lines come again.
        data += data[data.rindex(b"startxref") :].replace(b"%%EOF", f"% {DRAWN}\n%%EOF".encode())
    with atomic_write(path) as file:
        file.write(data)
