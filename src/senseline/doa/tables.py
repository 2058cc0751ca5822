"""Blocks of bearings as text: a table for people, and CSV."""

import csv
from collections.abc import Iterable, Iterator
from io import StringIO

from senseline.doa.blocks import Block
from senseline.ownership import BEARINGS_HEADER

_COLUMNS = BEARINGS_HEADER.split(",")
# These are the title and the format of each of the table's columns.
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


def csv_lines(blocks: Iterable[Block]) -> Iterator[str]:
    """Yield the header, and then each block's rows: one for each bearing, or one if it has none."""
    yield f"{BEARINGS_HEADER}\n"
    for block in blocks:
        text = StringIO()
        csv.DictWriter(text, _COLUMNS, extrasaction="ignore", lineterminator="\n").writerows(_rows(block))
        yield text.getvalue()
