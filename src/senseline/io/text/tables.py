"""Splitting a small table of numbers into cells, whichever separator it was saved with."""

import csv
import re
import unicodedata
from typing import NamedTuple

from senseline._base.files import PathLike
from senseline.io.text.reading import read_text

# A line that starts with # is no comment if that is a label such as "#1,", or a spreadsheet's error.
_COMMENT = re.compile(r"#(?!\d*[,;\t]|div/0!|n/a|value!|ref!|num!|name\?)")


class Row(NamedTuple):
    """The cells of one line, in lower case. A comment is a single cell."""

    line: int
    cells: list[str]
    is_comment: bool

    def cell(self, index: int) -> str:
        """Return a cell, which is empty if the row is too short for it."""
        return "".join(self.cells[index : index + 1])

    def error(self, reason: str) -> ValueError:
        """Return an error that names this line."""
        return ValueError(f"line {self.line}: {reason}")


def _separator(lines: list[str]) -> str:
    """Return the separator that the last lines of numbers use. Those are data, whatever a title holds."""
    data = [line for line in lines if len(re.findall(r"\d+", line)) > 1 and not _COMMENT.match(line)][-2:]
    if all(re.fullmatch(r"[-+\d,]*\d( +[-+]?\d[\d,]*)+", line) for line in data):
        return " "  # Any commas are decimal.
    return next((mark for mark in ";\t|," if all(mark in line for line in data)), " ")


def read_table(path: PathLike) -> list[Row]:
    """Return the rows that are not empty."""
    text = unicodedata.normalize("NFKC", read_text(path)).replace("\N{MINUS SIGN}", "-").lower()
    text = re.sub(r"(?m)^ *#[# ]*(?=(\w+[,;\t ]+)?x\W.*\by\b)", "", text)  # NumPy puts # before its header.
    numbered = enumerate(text.splitlines(), 1)
    parts = [
        (number, part.strip(" "))
        for number, line in numbered
        for part in re.split(r"\s(?=#\s)", line, maxsplit=1)
    ]
    separator, rows = _separator([line for _, line in parts]), []
    for number, line in parts:
        line = re.sub(r"\s+(?=[(\[])", "", line) if separator == " " else line  # "x [m]" is one cell.
        cells = [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
        rows.append(Row(number, [line], True) if _COMMENT.match(line) else Row(number, cells, False))
    return [row for row in rows if any(row.cells)]
