"""Blocks of bearings as text: a table for people, and CSV."""

import csv
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import zip_longest

from senseline.doa.blocks import Block
from senseline.ownership import BEARINGS_HEADER


def table_lines(blocks: Iterable[Block]) -> Iterator[str]:
    """Yield a heading, and then a line for each block."""
    for index, block in enumerate(blocks):
        if not index:
            names = "azimuth" if block.elevation is None else "azimuth/elevation"
            yield f"{'sample' if block.time is None else 'time, s':>12}  sources  {names}, degrees\n"
        when = f"{block.sample:12}" if block.time is None else f"{block.time:12.6f}"
        pairs = zip_longest(block.azimuth, block.elevation or [])
        angles = " ".join(f"{around:7.2f}" + ("" if up is None else f"/{up:.2f}") for around, up in pairs)
        found = f"    gap  {block.gap}" if block.gap else f"{block.count:7}  {angles}"
        yield f"{when}  {found}".rstrip() + "\n"


def csv_lines(blocks: Iterable[Block]) -> Iterator[str]:
    """Yield the header, and then each block's rows: one for each bearing, or one if it has none."""
    yield f"{BEARINGS_HEADER}\n"
    for block in blocks:
        text, pairs = StringIO(), list(zip_longest(block.azimuth, block.elevation or [])) or [(None, None)]
        rows = ((block.sample, block.time, block.count, *pair, block.gap) for pair in pairs)
        csv.writer(text, lineterminator="\n").writerows(rows)
        yield text.getvalue()
