"""Printing. Results go to standard output; errors, notes and progress go to standard error."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn


def printable(text: str) -> str:
    """File names are users' text: control characters and undecodable bytes are shown, not obeyed."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def warn(message: str) -> None:
    """Print a line on standard error."""
    print(f"senseline: {printable(message)}", file=sys.stderr)


class Failures(list[dict[str, str]]):
    """The inputs that a command could not use, and went on without."""

    def add(self, path: Path, message: str) -> None:
        error = {"input": str(path), "error": message}
        if self[-1:] != [error]:  # a fault that every frame of a video shares is said once
            self.append(error)
            warn(f"error: {message}")


def report(as_json: bool, document: dict[str, Any], lines: Iterable[str]) -> None:
    """Print a command's result: `document` for scripts, which always has `errors`, or `lines` for people."""
    print(json.dumps({"errors": []} | document) if as_json else "\n".join(map(printable, lines)))


def count(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, as in "1 frame" or "1,200 frames"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def progress_bar(quiet: bool = False) -> Progress:
    """A bar that shows on a terminal, and leaves nothing behind."""
    console = Console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}"), TimeRemainingColumn()
    return Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=quiet or not console.is_terminal,
    )
