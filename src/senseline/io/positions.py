"""Sensor positions from a table, as people type or save it."""

import csv
import re
import unicodedata

import numpy as np

from senseline.files import PathLike
from senseline.io.errors import reading
from senseline.io.text import read_text

METRES = {"": 1, "m": 1, "metres": 1, "meters": 1, "cm": 0.01, "mm": 0.001, "in": 0.0254, "inches": 0.0254}
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]*)")
_AXIS = re.compile(
    r"(?:pos(?:ition)?[\W_]*)?([xyz])(?:[\W_]*(?:pos(?:ition)?|coord(?:inate)?))?(?:[\W_]+(?:in )?(\w*))?\W*"
)
_UNITS = re.compile(r"(?<!\d)(?<!\d )\b(mm|cm|inch|(milli|centi)met|wavel)")  # but not as in "4 cm apart"
_COMMENT = re.compile(
    r"#(?!\d*[,;\t]|div/0!|n/a|value!|ref!|num!|name\?)"
)  # not a label, or a spreadsheet's error

Row = tuple[int, list[str]]


def _rows(text: str) -> list[Row]:
    """Each line that is not empty or a comment, with its number and its cells."""
    lines = [
        line.replace("\N{MINUS SIGN}", "-").lower().strip(" ")
        for line in unicodedata.normalize("NFKC", text).splitlines()
    ]
    lines = [
        line.lstrip("# ") if re.match(r"#\W*x\W.*\by\b", line) else line for line in lines
    ]  # as NumPy saves it
    lines = [re.sub(r"\s#\s.*", "", line) for line in lines]
    lines = ["" if _COMMENT.match(line) and not _UNITS.search(line) else line for line in lines]
    # The last lines of numbers are data, whatever a title holds.
    data = [line for line in lines if len(re.findall(r"\d+", line)) > 1][-2:]
    separator = next(
        (mark for mark in (";", "\t", "|", ",") if data and all(mark in line for line in data)), " "
    )
    if separator == "," and all(re.fullmatch(r"[-+\d,]*\d( +[-+]?\d[\d,]*)+", line) for line in data):
        separator = " "  # decimal commas
    rows = []
    for number, line in enumerate(lines, 1):
        line = re.sub(r"\s+(?=[(\[])", "", line) if separator == " " else line
        cells = [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
        if any(cells):
            rows.append((number, cells))
    return rows


def _length(cell: str, unit: str) -> float | None:
    """Metres, from a number that may have a decimal comma and a unit of its own."""
    found = _NUMBER.fullmatch(cell.replace(",", "."))
    return float(found[1]) * METRES[found[2] or unit] if found and found[2] in METRES else None


def _header(number: int, cells: list[str]) -> dict[str, tuple[int, str]]:
    """Each axis's column and unit, if this row names at least x and y."""
    named = [
        (found[1], index, found[2] or "")
        for index, cell in enumerate(cells)
        if (found := _AXIS.fullmatch(cell))
    ]
    axes = {axis: (index, unit) for axis, index, unit in named}
    if not {"x", "y"} <= set(axes):
        return {}
    if len(axes) < len(named):
        raise ValueError(f"line {number} names an axis twice")
    if unknown := {unit for _, unit in axes.values()} - set(METRES):
        raise ValueError(f"line {number}: the unit {unknown.pop()!r} is not one of m, cm, mm and in")
    if (
        len(units := {unit for _, unit in axes.values()} - {""}) == 1
    ):  # a unit that is said once holds for all
        return {axis: (index, min(units)) for axis, (index, _) in axes.items()}
    return axes


def _refuse_units_in_titles(titles: list[Row]) -> None:
    for number, cells in titles:
        if _UNITS.search(" ".join(cells)):
            raise ValueError(f"line {number} seems to give units; put them in a header, as in x (mm), y (mm)")


def _is_data(cells: list[str], numeric: list[int]) -> bool:
    """Whether a row without a header is numbers, perhaps damaged, and not a title such as "Array 3"."""
    return len(cells) > 1 and (
        len(numeric) > 1 or any(re.search(r"[-.,]\d|^0$", cells[index]) for index in numeric)
    )


def _unnamed(rows: list[Row]) -> tuple[dict[str, tuple[int, str]], list[Row]]:
    """Without a header: the columns of numbers, and the rows from the first of data."""
    numeric = [
        [index for index, cell in enumerate(cells) if _length(cell, "") is not None] for _, cells in rows
    ]
    start = next((place for place, columns in enumerate(numeric) if _is_data(rows[place][1], columns)), None)
    columns = sorted({index for found in numeric[start or 0 :] for index in found})
    if start is None or len(columns) < 2:
        raise ValueError("it has no rows of x, y and perhaps z")
    _refuse_units_in_titles(rows[:start])
    for number, cells in rows[:start]:
        if len([cell for cell in cells if cell]) >= len(columns) and not re.search(r"\d", "".join(cells)):
            raise ValueError(f"line {number} may name other columns than x, y and z; use those names")
    rows = rows[start:]
    # A column of digits that never make a number is no label: the checks below will name it.
    digits = (index for index, cell in enumerate(rows[0][1]) if re.fullmatch(r"[\W\d]*\d[.,]\d[\W\d]*", cell))
    columns = sorted({*columns, *digits})
    firsts = [cells[columns[0]] for _, cells in rows if len(cells) > columns[0]]
    counts_rows = any(firsts == [str(n + base) for n in range(len(rows))] for base in (0, 1))
    if counts_rows and len(columns) == 4:
        columns = columns[1:]
    elif (
        counts_rows
        and len(columns) == 3
        and len({tuple(cells[columns[1] :]) for _, cells in rows}) == len(rows)
    ):
        raise ValueError(
            "its first column may be x or a sensor's number; add a header such as x,y,z or id,x,y"
        )
    if len(columns) > 3:
        raise ValueError(
            f"it has {len(columns)} columns of numbers; give a row to each sensor, under a header x,y,z"
        )
    return {axis: (index, "") for axis, index in zip("xyz", columns, strict=False)}, rows


def read_positions(path: PathLike) -> np.ndarray:
    """Return (sensors, 3) metres from a table with a row for each sensor, in channel order.

    The columns are x, y and optionally z. A header may name them in any order, among other
    columns, and with a unit as in ``x (mm)``.
    """
    with reading(path):
        rows = _rows(read_text(path))
        header = next((place for place, row in enumerate(rows) if _header(*row)), None)
        axes, body = _unnamed(rows) if header is None else (_header(*rows[header]), rows[header + 1 :])
        if not body:
            raise ValueError("it has no rows under its header")
        if header is not None and not any(unit for _, unit in axes.values()):
            _refuse_units_in_titles(rows[:header])
        width = len((body[0] if header is None else rows[header])[1])
        positions = np.zeros((len(body), 3))
        for sensor, (number, cells) in enumerate(body):
            if any(cells[width:]):
                raise ValueError(
                    f"line {number} has more cells than the first; with decimal commas, separate by ;"
                )
            for axis, (index, unit) in axes.items():
                cell = cells[index] if index < len(cells) else ""
                if (value := _length(cell, unit)) is None:
                    raise ValueError(f"line {number}: {axis} is {cell!r}, which is not a length")
                positions[sensor, "xyz".index(axis)] = value
        return positions
