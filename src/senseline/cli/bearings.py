"""Printing blocks of bearings as they come: a table, CSV or JSON."""

import csv
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from io import StringIO
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from senseline.cli.console import count, printable, progress_bar
from senseline.cli.tracking import Block, Track
from senseline.files import atomic_write

_MOST_PLOTTED = 4000  # blocks
_CSV_HEADER = "sample,time,count,azimuth,elevation,gap\n"


class _Abandoned(Exception):
    """Leaves `atomic_write` without a result."""


class Format(StrEnum):
    """How bearings are printed."""

    table = "table"
    csv = "csv"


@dataclass
class Log:
    """What has passed. For the picture it keeps a share of the blocks, and the first with most sources."""

    blocks: int = 0
    gaps: int = 0
    errors: list[dict[str, str]] = field(default_factory=list)
    shown: Block | None = None
    kept: Track = field(default_factory=list)
    stride: int = 1

    def watch(self, blocks: Iterator[Block], total: int, quiet: bool) -> Iterator[Block]:
        """Pass `blocks` on. An error ends them, so that what was printed can be finished properly."""
        reason = None
        try:
            with progress_bar(quiet) as bar:
                task = bar.add_task("", total=total)
                for block in blocks:
                    self._note(block)
                    reason = reason or block.gap
                    bar.advance(task, block.length)
                    yield block
            if self.gaps == self.blocks:
                raise ValueError(reason)
        except (OSError, ValueError) as error:
            self.errors.append({"error": str(error)})

    def _note(self, block: Block) -> None:
        if self.blocks % self.stride == 0:
            self.kept.append(
                (block.sample if block.time is None else block.time, block.azimuth, bool(block.gap))
            )
        if len(self.kept) > _MOST_PLOTTED:
            self.kept, self.stride = self.kept[::2], 2 * self.stride
        if not block.gap and (not self.shown or len(block.azimuth) > len(self.shown.azimuth)):
            self.shown = block
        self.blocks, self.gaps = self.blocks + 1, self.gaps + bool(block.gap)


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


def deliver(
    blocks: Iterable[Block], log: Log, output: Path | None, kind: Format, facts: dict[str, Any] | None
) -> None:
    """Save `blocks` to `output`, or else print them. With `facts`, they are printed as JSON in any case."""
    blocks = _saving(blocks, log, output) if output else blocks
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
                printable(f"{count(total, 'bearing')} from {count(log.blocks, 'block')}, saved to {output}")
            )
