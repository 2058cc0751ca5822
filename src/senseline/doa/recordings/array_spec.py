"""An array from the way that users name it: a short form such as ``line:8:0.5wl``, or a file of positions."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from senseline import io
from senseline._base.files import PathLike
from senseline.doa.common.array import Array
from senseline.io.text.positions import METRES

FORMS = "line:COUNT:SPACING, circle:COUNT:RADIUS, circle-cw:COUNT:RADIUS, or a CSV file of x,y,z in metres"

_SHORT_FORM = re.compile(r"(line|circle|circle-cw):(\d+):(\d*\.?\d+(?:e-?\d+)?) ?([a-zλ]*)")


class Geometry(NamedTuple):
    """An array, in metres or `in_wavelengths`, and the file that it came from."""

    array: Array
    in_wavelengths: bool = False
    file: Path | None = None


def geometry_of(array: Array | PathLike) -> Geometry:
    """Return the geometry of an `Array`, a short form, or a file of positions."""
    if isinstance(array, Array):
        return Geometry(array)
    text = os.fspath(array)
    if not re.match(r"(line|circle)[\w-]*:", text, re.IGNORECASE):
        return Geometry(Array(io.read_positions(text)), file=Path(text))
    found = _SHORT_FORM.fullmatch(text.lower())
    if not found or found[4] not in {*METRES, "wl", "λ"}:
        raise ValueError(
            f"the array {text} is not understood; write line:8:0.06, line:8:0.5wl or circle:4:32mm"
        )
    shape, count, size = found[1], int(found[2]), float(found[3]) * METRES.get(found[4], 1)
    if shape == "line":
        return Geometry(Array.linear(count, size), found[4] not in METRES)
    return Geometry(Array.circular(count, size, clockwise=shape == "circle-cw"), found[4] not in METRES)
