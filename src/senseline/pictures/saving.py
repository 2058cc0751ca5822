"""Saving a figure with the mark that shows it to be senseline's. Importing this loads no Matplotlib."""

import warnings
import zlib
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from senseline._base.files import atomic_write
from senseline._base.ownership import CHECKSUM, DRAWN, Checksum, Guard

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
_COMMENT = f"{DRAWN} {CHECKSUM}"
_COMMENTS: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"comment": _COMMENT}},
    **{kind: {"pil_kwargs": {"comment": _COMMENT}} for kind in ("jpg", "jpeg")},
}
_PNG_CHUNK = b"tEXtcomment\0"


def _with_chunk_crc(data: bytes) -> bytes:
    """Correct the CRC that follows the comment in a PNG file."""
    if not data.startswith(b"\x89PNG") or (start := data.find(_PNG_CHUNK)) < 0:
        return data
    end = start + len(_PNG_CHUNK) + len(_COMMENT)
    return data[:end] + zlib.crc32(data[start:end]).to_bytes(4) + data[end + 4 :]


PICTURE = Checksum("a picture", _with_chunk_crc)
PICTURE.denial = "which did not draw it"


def check(path: Path | None, guard: Guard) -> None:
    """Refuse `path`, if it is given, unless it is the name of a picture that `guard` lets be written."""
    if path and path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"cannot draw {path}: its name must end in {', '.join(SUFFIXES)}")
    guard.check(PICTURE, path)


def save(figure: "Figure", path: Path) -> None:
    """Write `figure` atomically, in the format of the suffix of `path`."""
    kind, drawing = path.suffix[1:].lower(), BytesIO()
    with warnings.catch_warnings():
        # A file name may be in a script that the font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(drawing, format=kind, **_COMMENTS.get(kind, {}))
    data = drawing.getvalue()
    if kind == "svg":
        data = data.replace(b"?>\n", f"?>\n<!-- {_COMMENT} -->\n".encode(), 1)
    if kind == "pdf":  # A comment may follow the file's end, if the trailer's last lines come again.
        data += data[data.rindex(b"startxref") :].replace(b"%%EOF", f"% {_COMMENT}\n%%EOF".encode())
    with atomic_write(path) as file:
        file.write(PICTURE.filled(data))
