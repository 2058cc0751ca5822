"""Blocks of bearings as text: a table for people, and CSV."""

import csv
from collections.abc import Iterable, Iterator
from io import StringIO

from senseline.doa.blocks import Block
from senseline.ownership import BEARINGS_HEADER

_COLUMNS = BEARINGS_HEADER.split(",")


def _rows(block: Block) -> list[dict[str, object]]:
    """Return a row for each bearing, or one if there is none."""
    fields = block.as_dict()
    lists = {name: value for name, value in fields.items() if isinstance(value, list)}
    rows = [
        fields | {name: value[index] for name, value in lists.items()} for index in range(len(block.azimuth))
    ]
    return rows or [fields | dict.fromkeys(lists)]


def table_lines(blocks: Iterable[Block]) -> Iterator[str]:
    """Yield a heading, and then each block's lines: one for each bearing, or one if it has none."""
    columns: dict[str, tuple[str, str]] = {}
    for block in blocks:
        if not columns:
            columns = {
                "azimuth": ("azimuth", ".2f"),
                "elevation": ("elevation", ".2f"),
                "snr_db": ("SNR, dB", ".1f"),
                "fit": ("fit", ".3f"),
            }
            columns |= {
                "track": ("track", "d"),
                "frequency": ("frequency, Hz", ",.0f"),
                "power_db": ("power, dB", ".1f"),
            }
            columns = {name: column for name, column in columns.items() if getattr(block, name) is not None}
            yield (
                f"{'sample' if block.time is None else 'time, s':>12}  sources"
                + "".join(f"  {title:>7}" for title, _ in columns.values())
                + "\n"
            )
        when = f"{block.sample:12}" if block.time is None else f"{block.time:12.6f}"
        start = f"{when}      gap  {block.gap}" if block.gap else f"{when}  {block.count:7}"
        cells = [
            "".join(
                f"  {row[name]:{max(len(title), 7)}{style}}"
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
