"""Sensor positions from a table, as people type or save it."""

import re

import numpy as np

from senseline._base.files import PathLike
from senseline.io.errors import reading
from senseline.io.text.tables import Row, read_table

_LONG = {
    f"{prefix}met{end}": size
    for prefix, size in (("", 1), ("centi", 0.01), ("milli", 0.001))
    for end in ("re", "res", "er", "ers")
}
METRES = {"": 1, "m": 1, "cm": 0.01, "mm": 0.001, "in": 0.0254, "inch": 0.0254, "inches": 0.0254, **_LONG}
_LENGTH = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]*)")
_AXIS = re.compile(
    r"(?:pos[a-z]*[ _]?)?([xyz])(?:[ _]?(?:pos|coord)[a-z]*)?(?:[ _/(\[]+(?:in )?(.*?)[)\]]?)?"
)
#: The other columns that mean something, by a pattern in their names.
_COLUMNS = {"channel": r"chan|\bch\b", "unit": r"unit|uom", "number": r"^(#|id|index|no|mic|sensor|ant|elem)"}
# This does not match "4 cm apart".
_UNITS = re.compile(r"(?<!\d)(?<!\d )\b(mm|cm|inch|ft\b|feet|(milli|centi)met|wavel)")
_SUMMARY = re.compile(r"\b((sub)?total|sum|mean|average|avg|centroid)s?\b")

Columns = dict[str, int]


def _named_columns(row: Row) -> Columns:
    """Return the columns that a row names, if it is a header with x and y."""
    named = [(found[1], index) for index, cell in enumerate(row.cells) if (found := _AXIS.fullmatch(cell))]
    if not {"x", "y"} <= dict(named).keys():
        return {}
    for index, cell in enumerate(row.cells):
        named += [(name, index) for name, pattern in _COLUMNS.items() if re.search(pattern, cell)][:1]
    if len(names := [name for name, _ in named if name != "number"]) > len(set(names)):
        raise row.error("it names an axis, the channel or the unit twice")
    if "z" not in names and any(re.match("z|height", cell) for cell in row.cells):
        raise row.error("one of its columns may be z; name it z")
    return dict(named)


def _numeric(row: Row) -> list[int]:
    """Return the indices of the cells that hold a number, even a mistyped one."""
    return [
        index for index, cell in enumerate(row.cells) if re.fullmatch(r"[\W\d]*\d[-+e\W\d]*[cmin]*", cell)
    ]


def _is_data(row: Row) -> bool:
    """Return whether `row` holds data.

    A row with one number is a title such as "Array 3", unless that number looks like a coordinate.
    """
    numbers = [row.cells[index] for index in _numeric(row)]
    return len(numbers) > 1 or (len(row.cells) > 1 and bool(re.search(r"[-.,]\d|^0$", "".join(numbers))))


def _unnamed_columns(titles: list[Row], body: list[Row]) -> Columns:
    """Return the columns of a table with no header: x, y and z, perhaps after one that numbers the rows."""
    first, *rest = sorted({index for row in body for index in _numeric(row)}) or [0]
    if not rest:
        raise ValueError("it has no rows of x, y and perhaps z")
    for row in titles:
        if sum(map(bool, row.cells)) > len(rest) and not re.search(r"\d", "".join(row.cells)):
            raise row.error("it may name other columns than x, y and z; use those names")
    values = (_LENGTH.fullmatch(row.cell(first).replace(",", ".").lstrip("#")) for row in body)
    labels = [
        float(found[1]) for found in values if found and float(found[1]).is_integer() and found[1][0] != "-"
    ]
    if len(rest) == 3 and labels in ([*range(len(body))], [*range(1, len(body) + 1)]):
        return dict(zip("xyz", rest, strict=True))
    if len(rest) > 2:
        raise ValueError("it has over 3 columns of numbers; give a row to each sensor, under a header x,y,z")
    if len(set(labels)) == len({tuple(map(row.cell, rest)) for row in body}) == len(body):
        raise ValueError("its first column may be x or a sensor's number; add a header such as x,y or id,x,y")
    return dict(zip("xyz", [first, *rest], strict=False)) | ({"number": 0} if first else {})


def _metres(row: Row, axis: str, columns: Columns, units: dict[str, str]) -> float:
    if not (found := _LENGTH.fullmatch((cell := row.cell(columns[axis])).replace(",", "."))):
        raise row.error(f"{axis} is {cell!r}, which is not a length")
    stated = {units.get(axis), row.cell(columns["unit"]) if "unit" in columns else None, found[2]} - {
        None,
        "",
    }
    if unknown := stated - METRES.keys():
        raise row.error(f"the unit {unknown.pop()!r} is not one of m, cm, mm and in")
    sizes = {METRES[unit or ""] for unit in stated}
    if len(sizes) > 1 or (
        not sizes and ("unit" in columns or {METRES.get(unit) for unit in units.values()} - {1})
    ):
        raise row.error(f"the unit of {axis} is missing, or disagrees with another; give each axis one unit")
    return float(found[1]) * next(iter(sizes), 1)


def _in_channel_order(rows: list[Row], columns: Columns) -> list[Row]:
    name = "channel" if "channel" in columns else "number"
    found = [
        re.fullmatch(r"[a-z_ ]*(\d+)(?:[.,]0+)?", row.cell(columns[name])) for row in rows if name in columns
    ]
    numbers = [int(each[1]) for each in found if each]
    consecutive = len(numbers) == len(rows) and sorted(numbers) == list(range(min(numbers), max(numbers) + 1))
    if name == "channel" and not consecutive:
        raise ValueError(
            "its channel column must number the sensors in a row, each once; `channels=` picks channels"
        )
    if name == "number" and consecutive and numbers != sorted(numbers):
        raise ValueError("its sensors are numbered out of order; sort the rows, or name that column channel")
    return [rows[index] for index in np.argsort(numbers)] if consecutive else rows


def read_positions(path: PathLike) -> np.ndarray:
    """Return (sensors, 3) metres, in channel order, from a table with a row for each sensor.

    The columns are x, y and optionally z. A header may name them in any order among others, with a unit as
    in ``x (mm)``. A ``unit`` column gives each row's unit, and a ``channel`` column the order of the rows.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        If a cell is not a length, or the table can be read in more than one way.

    Examples
    --------
    >>> from pathlib import Path
    >>> from senseline import io
    >>> _ = Path("array.csv").write_text("x (mm),y (mm)\\n0,0\\n500,250\\n")
    >>> io.read_positions("array.csv").tolist()
    [[0.0, 0.0, 0.0], [0.5, 0.25, 0.0]]
    """
    with reading(path):
        lines = read_table(path)
        rows = [row for row in lines if not row.is_comment]
        header = next(filter(_named_columns, rows), None)
        top = header or next(filter(_is_data, rows), Row(0, [], False))
        titles = [row for row in rows if row.line < top.line]
        if not (body := [row for row in rows[len(titles) :] if row is not header]):
            raise ValueError("it has no rows of positions")
        columns = _named_columns(header) if header else _unnamed_columns(titles, body)
        units = {found[1]: found[2] for found in map(_AXIS.fullmatch, top.cells) if found and found[2]}
        has_units = units or "unit" in columns
        for row in lines:
            if not has_units and _UNITS.search(" | ".join(row.cells)):
                raise row.error("it seems to give units; put them in a header, as in x (mm), y (mm)")
        for row in body:
            if _SUMMARY.search(row.cell(0)) or any(map(_SUMMARY.fullmatch, row.cells)):
                raise row.error("it is a total or an average, not a sensor; remove it")
            if any(row.cells[len(top.cells) :]):
                raise ValueError(f"line {row.line} has more cells than the first; with decimal commas, use ;")
        ordered = _in_channel_order(body, columns)
        return np.array(
            [[_metres(row, a, columns, units) if a in columns else 0 for a in "xyz"] for row in ordered],
            float,
        )
