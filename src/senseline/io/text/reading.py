"""Small text files that people write."""

import csv
import json
import re
from pathlib import Path

from senseline._base.files import PathLike
from senseline.io.errors import reading

_MOST_BYTES = 4 << 20


def read_text(path: PathLike, *, most_bytes: int = _MOST_BYTES) -> str:
    """Return a file's text. A byte order mark is obeyed; else it is UTF-8 if valid, or Windows-1252.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        If it is over `most_bytes`, which is 4 MiB by default.

    Examples
    --------
    >>> from senseline import io
    >>> len(io.read_text("cifar10.txt").splitlines())
    10
    """
    from bs4 import UnicodeDammit

    with Path(path).open("rb") as file:
        if len(data := file.read(most_bytes + 1)) > most_bytes:
            raise ValueError(f"{path} is over the limit of {most_bytes / 2**20:g} MiB for a text file")
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def _json_labels(text: str) -> list[str]:
    try:
        labels = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON: {error}") from error
    if isinstance(labels, dict) and set(labels) == set(map(str, range(len(labels)))):
        labels = [labels[str(index)] for index in range(len(labels))]
        # Keras adds an ID.
        labels = [each[-1] if isinstance(each, list) and each else each for each in labels]
    if not isinstance(labels, list) or not all(isinstance(label, str) for label in labels):
        raise ValueError("labels in JSON are a list of names, or a name for each number from 0")
    return [label.strip() for label in labels]


def read_labels(path: PathLike) -> list[str]:
    """Return the names of a model's classes: one on each line, all on one line, or in JSON.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        If it is not text, or is JSON of another shape than a list of names or a name for each number.

    Examples
    --------
    >>> from senseline import io
    >>> len(io.read_labels("cifar10.txt"))
    10
    """
    with reading(path):
        text = read_text(path).strip()
        if not text:
            raise ValueError("it is empty")
        if "\0" in text:
            raise ValueError("it is not text in UTF-8, Windows-1252, or UTF-16 with a byte order mark")
        if Path(path).suffix.lower() == ".json" or re.match(r"""[\[{]\s*(["'\[{]|\d+\s*[:,])""", text):
            return _json_labels(text)
        lines = [line.strip() for line in re.split(r"[\r\n]", text) if line.strip()]
        if len(lines) == 1:
            separator = next((mark for mark in "\t;" if mark in text), ",")
            cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
            return [cell.strip() for cell in cells if cell.strip()]
        # A spreadsheet quotes a name that holds a comma, and may end each row with empty cells.
        names = [line.rstrip(",;\t ") for line in lines] if all(line[-1] in ",;" for line in lines) else lines
        return [
            name[1:-1].replace('""', '"') if re.fullmatch('".*"', name) else name for name in names if name
        ]
