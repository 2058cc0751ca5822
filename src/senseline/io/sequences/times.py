"""When an image file was taken, from the *index* that its data set keeps beside it, or from its name.

Times are whole nanoseconds. They never pass through a float, whose 53 bits would round them.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from senseline._base.files import absolute
from senseline.io.errors import reading
from senseline.io.images import reading as images
from senseline.io.text.reading import read_text

SECOND = 10**9
_MOST_BYTES = 256 << 20
_NUMBER = r"[-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d{1,2})?"
_DATE = r"(\d{4})[-/](\d\d)[-/](\d\d)[ T]+(\d\d?):(\d\d):(\d\d)(?:[.,](\d{1,9}))?Z?"
_NAME = r"[^,;|\t]+?\.[a-zA-Z]\w*"
#: Spreadsheets put these around cells.
_PADDING = " \t\N{NO-BREAK SPACE},;|\"'"
#: A row that begins with a spreadsheet's error, such as #VALUE! or #N/A, and so looks like a comment.
_FAILED_CELL = re.compile(r"#(?:[¡¿]?[A-ZÀ-Ý/0]+[!?]|N/A|N/D|NV)(?:$|[,;|\t\"']| +\S+\.[a-zA-Z]+$)")


class _Line(NamedTuple):
    number: int
    text: str

    def error(self, expected: str) -> ValueError:
        return ValueError(f"line {self.number} should be {expected}, not {self.text[:80]!r}")


def _lines(text: str) -> Iterator[_Line]:
    """Yield the lines of data, without comments, empty rows, and the titles above the first."""
    begun = False
    for number, line in enumerate(text.splitlines(), 1):
        if _FAILED_CELL.match(row := line.strip(_PADDING)):
            raise ValueError(f"line {number} has a spreadsheet's error in place of a time: {row[:80]!r}")
        line = line.partition("#")[0].strip(_PADDING)
        if line and (begun := begun or bool(re.match(r"(?i)[-+]?\d|.*\.(png|jpg|pgm)$", line))):
            yield _Line(number, line)
    if not begun:
        raise ValueError("it has no line that begins with a time")


def _nanoseconds(line: _Line, number: str, unit: int) -> int:
    time_ns = round(Decimal(number.replace(",", ".")) * unit)
    if abs(time_ns) >> 63:
        raise line.error(f"a time in {'seconds' if unit == SECOND else 'nanoseconds'}")
    return time_ns


def _by_name(text: str, unit: int) -> dict[str, int]:
    """Return the times of EuRoC's and TUM's indexes, each line of which has a time and a file's name."""
    times = dict[str, int]()
    for line in _lines(text):
        found = re.fullmatch(rf"({_NUMBER})[{_PADDING}]+({_NAME})(?:[{_PADDING}].*)?", line.text)
        if not found:
            raise line.error("a time and then a file's name")
        if unit == 1 and Decimal(found[1].replace(",", ".")).as_tuple().exponent not in range(-9, 1):
            raise line.error("a time with all its digits, which a spreadsheet may have rounded")
        time_ns = _nanoseconds(line, found[1], unit)
        if times.setdefault(re.split(r"[/\\]", found[2])[-1].casefold(), time_ns) != time_ns:
            raise ValueError(f"line {line.number} gives {found[2]} a second time")
    return times


def _kitti_time(line: _Line) -> int:
    if re.fullmatch(_NUMBER, line.text):
        return _nanoseconds(line, line.text, SECOND)
    if not (found := re.fullmatch(_DATE, line.text)):
        raise line.error("seconds, or a time such as 2011-09-26 13:02:25.964389445")
    year, month, day, hour, minute, second = map(int, found.groups()[:6])
    whole = int(datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp())
    return _nanoseconds(line, f"{whole}.{found[7] or 0}", SECOND)


def _by_number(text: str, folder: Path) -> dict[str, int]:
    """Return the times of KITTI's indexes, which have a line for each number that a frame's name may have."""
    lines = list(_lines(text))
    numbers = {
        path.name.casefold(): int(path.stem)
        for path in folder.iterdir()
        if path.stem.isdecimal() and path.suffix.lower() in images.SUFFIXES
    }
    # The raw recordings leave an empty line for a frame that was lost.
    has_gaps = max(numbers.values(), default=0) >= len(lines)
    times = {line.number - 1 if has_gaps else place: _kitti_time(line) for place, line in enumerate(lines)}
    if missing := set(numbers.values()) - times.keys():
        raise ValueError(f"it has {len(times):,} times, and none for frame {min(missing)} of {folder.name}")
    return {name: times[number] for name, number in numbers.items()}


def index_of(folder: Path) -> Path | None:
    """Return the file that lists the times of the images in `folder`, if it lies as in a known data set."""
    folder = absolute(folder)
    if re.fullmatch(r"image_\d+", folder.name):
        name = "times.txt"
    elif re.fullmatch(r"image_\d+", folder.parent.name):
        name = "timestamps.txt"
    else:
        name = {"data": "data.csv", "rgb": "rgb.txt", "depth": "depth.txt"}.get(folder.name, "")
    return folder.parent / name if name and (folder.parent / name).is_file() else None


def _listed(folder: Path) -> dict[str, int]:
    if not (index := index_of(folder)):
        return {}
    with reading(index):
        text = read_text(index, most_bytes=_MOST_BYTES)
        if index.name.startswith("times"):
            return _by_number(text, folder)
        # Other data sets have lists of these names too, which hold labels or nothing but names.
        if index.name == "data.csv":
            known = re.fullmatch(r"cam\d+", index.parent.name) or re.search(r"(?i)time.*\bns\b", text[:999])
            return _by_name(text, 1) if known else {}
        known = re.search(rf"(?im)timestamp|^[{_PADDING}]*{_NUMBER}[{_PADDING}]+{index.stem}[/\\]", text)
        return _by_name(text, SECOND) if known else {}


def _named(stem: str) -> int | None:
    """Return the time since 1970 in a name, which EuRoC gives in nanoseconds and TUM in seconds."""
    if re.fullmatch(r"[12]\d{18}", stem):
        return int(stem)
    return int(Decimal(stem) * SECOND) if re.fullmatch(r"[12]\d{9}\.\d{1,9}", stem) else None


class Times:
    """Gives the times of image files, and reads each folder's index once.

    An index that cannot be read raises for the first file of its folder, and is then done without.
    """

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, int]] = {}

    def of(self, path: Path) -> int | None:
        """Return when the image at `path` was taken, if that is known."""
        if (folder := path.parent) not in self._folders:
            self._folders[folder] = {}
            self._folders[folder] = _listed(folder)
        return self._folders[folder].get(path.name.casefold(), _named(path.stem))
