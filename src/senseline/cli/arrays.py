"""The ``--array`` option."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from senseline import doa, io
from senseline.io.positions import METRES

LIGHT = 299_792_458.0

HELP = "line:COUNT:SPACING, circle:COUNT:RADIUS, circle-cw:COUNT:RADIUS, or a CSV file of x,y,z in metres."
Option = Annotated[
    str | None, typer.Option("--array", help=HELP, metavar="ARRAY", show_default="the file's own")
]

_SHORT = re.compile(r"(line|circle|circle-cw):(\d+):(\d*\.?\d+(?:e-?\d+)?) ?([a-zλ]*)")


@dataclass(frozen=True)
class Geometry:
    """An array, in metres or `in_wavelengths`, and the file that it came from."""

    array: doa.Array
    in_wavelengths: bool = False
    file: Path | None = None


def parse(text: str) -> Geometry:
    """A short form, or a file of positions."""
    if not re.match(r"(line|circle)[\w-]*:", text, re.IGNORECASE):
        return Geometry(doa.Array(io.read_positions(text)), file=Path(text))
    found = _SHORT.fullmatch(text.lower())
    if not found or found[4] not in {*METRES, "wl", "λ"}:
        raise ValueError(
            f"--array {text} is not understood; write line:8:0.06, line:8:0.5wl or circle:4:32mm"
        )
    shape, count, size = found[1], int(found[2]), float(found[3]) * METRES.get(found[4], 1)
    line = shape == "line"
    array = (
        doa.Array.linear(count, size)
        if line
        else doa.Array.circular(count, size, clockwise=shape != "circle")
    )
    return Geometry(array, in_wavelengths=found[4] not in METRES)


def hertz(text: str) -> float:
    """A frequency such as 915e6, 915M or 2.4GHz."""
    found = re.fullmatch(r"(\d*\.?\d+(?:e\+?\d+)?) ?([kmg]?)(?:hz)?", str(text).lower())
    if not found or not float(found[1]):
        raise typer.BadParameter(f"{text!r} is not a frequency such as 915e6 or 2.4GHz")
    return float(found[1]) * 1000 ** " kmg".index(found[2] or " ")
