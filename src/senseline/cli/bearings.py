"""Printing blocks of bearings as they come: a table, CSV or JSON."""

import csv
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import StrEnum
from io import StringIO
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from senseline.cli.console import count, printable
from senseline.cli.doa_log import Log
from senseline.cli.tracking import Block
from senseline.files import atomic_write

_CSV_HEADER = "sample,time,count,azimuth,elevation,gap\n"


class _Abandoned(Exception):
    """Leaves `atomic_write` without a result."""


class Format(StrEnum):
    """How bearings are printed."""

    table = "table"
    csv = "csv"


def _table(blocks: Iterable[Block]) -> Iterator[str]:
    """A line for each block."""
    for index, block in enumerate(blocks):
        if not index:
            names = "azimuth" if block.elevation is None else "azimuth/elevation"
            yield f"{'sample' if block.time is None else 'time, s':>12}  sources  {names}, degrees\n"
        when = f"{block.sample:12}" if block.time is None else f"{block.time:12.6f}"
        pairs = zip_longest(block.azimuth, block.elevation or [])
        angles = " ".join(f"{around:7.2f}" + ("" if up is None else f"/{up:.2f}") for around, up in pairs)
        found = f"    gap  {printable(block.gap)}" if block.gap else f"{len(block.azimuth):7}  {angles}"
        yield f"{when}  {found}".rstrip() + "\n"


def _csv(block: Block) -> str:
    """A row for each bearing, or one if there is none."""
    text, found = StringIO(), None if block.gap else len(block.azimuth)
    pairs = list(zip_longest(block.azimuth, block.elevation or [])) or [(None, None)]
    csv.writer(text, lineterminator="\n").writerows(
        (block.sample, block.time, found, *pair, block.gap) for pair in pairs
    )
    return text.getvalue()


def _saving(blocks: Iterable[Block], log: Log, path: Path) -> Iterator[Block]:
    """Pass `blocks` on, writing a file that is kept only if they end well."""
    with suppress(_Abandoned), atomic_write(path) as file:
        file.write(_CSV_HEADER.encode())
        for block in blocks:
            file.write(_csv(block).encode())
            yield block
        if log.errors:
            raise _Abandoned


def _json(blocks: Iterable[Block], facts: dict[str, Any]) -> Iterator[str]:
    """One document: `blocks`, then `facts` as they stand once those are done."""
    yield '{"blocks": ['
    for index, block in enumerate(blocks):
        entry = {name: value for name, value in vars(block).items() if name != "spectrum"}
        yield ",\n" * (index > 0) + json.dumps({**entry, "count": None if block.gap else len(block.azimuth)})
    yield f"], {json.dumps(facts)[1:]}\n"


def _followed(blocks: Iterable[Block], finish: Callable[[], None]) -> Iterator[Block]:
    yield from blocks
    finish()


def deliver(
    blocks: Iterable[Block],
    log: Log,
    output: Path | None,
    kind: Format,
    facts: dict[str, Any] | None,
    finish: Callable[[], None],
) -> None:
    """Save `blocks` to `output`, or else print them, and then `finish`. With `facts`, JSON is printed."""
    blocks = _followed(_saving(blocks, log, output) if output else blocks, finish)
    if facts:
        sys.stdout.writelines(_json(blocks, facts))
    elif not output:
        sys.stdout.writelines(
            _table(blocks) if kind == Format.table else chain([_CSV_HEADER], map(_csv, blocks))
        )
    else:
        total = sum(len(block.azimuth) for block in blocks)
        if not log.errors:
            print(
                f"{count(total, 'bearing')} from {count(log.blocks, 'block')}\nSaved to "
                f"{printable(str(output))}"
            )
