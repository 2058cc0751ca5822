"""Blocks of bearings as text: a table for people, and CSV."""

import csv
from collections.abc import Generator, Iterable, Iterator
from io import StringIO
from itertools import chain, islice
from pathlib import Path

from senseline._base.files import atomic_write
from senseline._base.ownership import Stamp, identity
from senseline.doa.recordings.blocks import Block

_HEADER = "sample,time,count,azimuth,elevation,gap,snr_db,fit,track,frequency,power_db\n"
_COLUMNS = _HEADER.strip().split(",")
BEARINGS = Stamp("a table of bearings", _HEADER)
# The title and the format of each of the table's columns.
_SHOWN = {
    "azimuth": ("azimuth", "z.2f"),
    "elevation": ("elevation", "z.2f"),
    "snr_db": ("SNR, dB", "z.1f"),
    "fit": ("fit", "z.3f"),
    "track": ("track", "d"),
    "frequency": ("frequency, Hz", ",.0f"),
    "power_db": ("power, dB", "z.1f"),
}


def _rows(block: Block) -> list[dict[str, object]]:
    """Return a row for each bearing, or one if there is none."""
    fields = block.as_dict()
    lists = {name: value for name, value in fields.items() if isinstance(value, list)}
    rows = [
        fields | {name: value[index] for name, value in lists.items()} for index in range(len(block.azimuth))
    ]
    return rows or [fields | dict.fromkeys(lists)]


def table_lines(blocks: Iterable[Block]) -> Iterator[str]:
    """Yield a heading, and then each block's lines: one for each bearing, or one if it has none.

    A gap does not show which columns there are. So if gaps come first, a fuller heading may follow them.
    """
    columns: dict[str, tuple[str, str]] = {}
    for block in blocks:
        own = {name: column for name, column in _SHOWN.items() if getattr(block, name) is not None}
        if len(own) > len(columns):
            columns = own
            titles = "".join(f"  {title:>7}" for title, _ in columns.values())
            yield f"{'sample' if block.time is None else 'time, s':>12}  sources{titles}\n"
        when = f"{block.sample:12}" if block.time is None else f"{block.time:12.6f}"
        start = f"{when}      gap  {block.gap}" if block.gap else f"{when}  {block.count:7}"
        cells = [
            "".join(
                "  " + format(row[name], style).rjust(max(len(title), 7))
                for name, (title, style) in columns.items()
                if row[name] is not None
            )
            for row in _rows(block)
        ]
        yield start + f"\n{'':21}".join(cells) + "\n"


def _csv_rows(block: Block) -> str:
    text = StringIO()
    csv.DictWriter(text, _COLUMNS, extrasaction="ignore", lineterminator="\n").writerows(_rows(block))
    return text.getvalue()


def csv_lines(blocks: Iterable[Block]) -> Iterator[str]:
    """Yield the header, and then each block's rows: one for each bearing, or one if it has none."""
    return chain([_HEADER], map(_csv_rows, blocks))


def saved(blocks: Iterable[Block], path: Path) -> Generator[Block, None, None]:
    """Pass `blocks` on, and write them as CSV to a file that takes the place of `path` when they end."""
    with BEARINGS.writing(path) as file:
        file.write(_HEADER.encode())
        for block in blocks:
            file.write(_csv_rows(block).encode())
            yield block


def logged(blocks: Iterable[Block], path: Path) -> Generator[Block, None, None]:
    """Pass each of `blocks` on once it is in the CSV file `path`, so that even a kill loses none.

    An earlier file stays until the first block has come.
    """
    remaining = iter(blocks)
    first = list(islice(remaining, 1))
    with atomic_write(path) as file:
        file.write(_HEADER.encode())
    ours = identity(path)
    try:
        with path.open("ab", buffering=0) as log:
            for block in chain(first, remaining):
                whole, rows = log.tell(), _csv_rows(block).encode()
                if log.write(rows) < len(rows):
                    log.truncate(whole)
                    raise OSError(f"cannot write {path}: there is no room for more rows")
                yield block
    finally:
        if identity(path) == ours:  # The log may have been rotated meanwhile.
            BEARINGS.put_on(path)
