"""Printing. Results go to standard output; errors, notes and progress go to standard error."""

import gc
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from senseline._base.wording import count

if TYPE_CHECKING:
    from rich.progress import Progress

    from senseline import io


def printable(text: str) -> str:
    """File names are users' text: control characters and undecodable bytes are shown, not obeyed."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


#: The library writes a keyword as `name=` or `name=value`, in backticks. These have other names as options.
_KEYWORD = re.compile(r"(?<![^\s(])`(\w+)=([^`]*)`")
_OPTIONS = {"output": "-o", "kind": "--format", "topics": "--topic twice", "parameters": "--set NAME=VALUE"}
#: A check of a number names it plainly, since only some are options.
_CHECKED = re.compile(r"(?<!\S)\w+(?= must be )")


def _option_if_typed(name: re.Match[str]) -> str:
    option = f"--{name[0].replace('_', '-')}"
    return option if option in {word.partition("=")[0] for word in sys.argv} else name[0]


def _option(keyword: re.Match[str]) -> str:
    name, value = keyword.groups()
    if value == "False":
        return f"--no-{name}"
    option = _OPTIONS.get(name, f"--{name.replace('_', '-')}")
    words = value.strip("()'").replace(", ", " ")
    return option if value in {"", "True"} else f"{option} {words}"


def as_options(message: str) -> str:
    """Return one of the library's messages, with the command's options in place of Python's keywords."""
    return _KEYWORD.sub(_option, _CHECKED.sub(_option_if_typed, message))


def tell(message: str) -> None:
    """Print a line on standard error."""
    print(f"senseline: {printable(as_options(message))}", file=sys.stderr)


#: The warnings of the running command, for its JSON.
WARNINGS: list[str] = []


def warn(message: str) -> None:
    """Print a warning on standard error, and keep it for the JSON. One that comes again is left out."""
    if (message := as_options(message)) not in WARNINGS:
        WARNINGS.append(message)
        tell(f"warning: {message}")


def saved_to(output: Path | None, replaced: int, force: bool) -> str:
    """The line that says where the results went, and how many files they took the place of."""
    instead = f", in place of {count(replaced, 'file' if force else 'earlier result')}" if replaced else ""
    return f"Saved to {output}{instead}" if output else "Nothing was saved; -o says where to"


def _json(value: Any) -> str:
    """JSON has no NaN or infinity, so such a number becomes null."""
    try:
        return json.dumps(value, default=os.fspath, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value, default=os.fspath), parse_constant=lambda _: None))


class _LongList:
    """The list that a command's JSON begins with, which is printed entry by entry. `report` ends it."""

    is_open = False


def list_entry(name: str, value: Any) -> None:
    """Print one more entry of the list `name`. However the command ends, the JSON is then finished."""
    start, _LongList.is_open = ",\n" if _LongList.is_open else f'{{"{name}": [', True
    sys.stdout.write(start + _json(value))


def report(as_json: bool, document: dict[str, Any], lines: Iterable[str], failed: bool = False) -> None:
    """End a command: print `document` with `errors` and `warnings` for scripts, or `lines` for people."""
    errors = [each | {"error": as_options(each["error"])} for each in document.get("errors", [])]
    document = document | {"errors": errors, "warnings": WARNINGS}
    start, _LongList.is_open = "], " if _LongList.is_open else "{", False
    sys.stdout.writelines(
        [f"{start}{_json(document)[1:]}\n"] if as_json else (f"{printable(line)}\n" for line in lines)
    )
    sys.stdout.flush()  # A full disk must show while its error can still be reported.
    raise typer.Exit(1 if failed or errors else 0)


class Inputs:
    """The files of a command that goes on past those it cannot use, and says which they were."""

    def __init__(self, listing: "io.Listing") -> None:
        self.listing, self.files, self.errors = listing, listing.files, list[dict[str, Any]]()
        if doubtful := listing.summary(doubtful=True):
            warn(f"passed over what is not known as an image or a video: {doubtful}")
        for folder in listing.empty:
            self.fail(folder, ValueError(f"{folder} holds no images or videos"))

    def fail(self, path: Path, error: Exception) -> None:
        entry = {"input": path, "error": str(error)}
        if self.errors[-1:] != [entry]:  # A fault that every frame of a video shares is said once.
            self.errors.append(entry)
            tell(f"error: {error}")

    def summary(self) -> list[str]:
        lines = []
        if harmless := self.listing.summary(doubtful=False):
            lines.append(f"Passed over {harmless}")
        if self.errors:
            lines.append(f"{count(len(self.errors), 'input')} failed")
        return lines

    def document(self) -> dict[str, Any]:
        passed_over = [{"input": each.path, "reason": each.reason} for each in self.listing.passed_over]
        return {"passed_over": passed_over, "errors": self.errors}


@contextmanager
def starting() -> Iterator[None]:
    """Do imports, whose many objects last. So they are never searched for garbage, which is slow."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def progress_bar(quiet: bool = False) -> "Progress":
    """A bar that shows on a terminal, and leaves nothing behind."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}"), TimeRemainingColumn()
    hidden = quiet or not console.is_terminal
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden)


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Show a sign of life during work of unknown length."""
    with progress_bar() as bar:
        bar.add_task(activity, total=None)
        yield
