"""Choosing where results go, so that none replaces an input or another result."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable
from pathlib import Path

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def _identity(path: Path) -> Hashable:
    """Equal for two names of one file, through links and on file systems that ignore case."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


class Guard:
    """Refuses to write over any of `inputs`."""

    def __init__(self, inputs: Iterable[Path | None]) -> None:
        self._inputs = {_identity(path) for path in inputs if path}

    def check(self, output: Path | None) -> None:
        """Raise if `output` is one of the inputs."""
        if output and _identity(output) in self._inputs:
            raise ValueError(f"{output} is one of the inputs; choose another name for the output")

    def check_picture(self, output: Path | None) -> None:
        """Raise if `output` is one of the inputs, or a kind of picture that cannot be drawn."""
        if output and output.suffix.lower() not in PICTURE_SUFFIXES:
            raise ValueError(f"cannot draw {output}: its name must end in {', '.join(PICTURE_SUFFIXES)}")
        self.check(output)


def result_names(given: list[Path], files: list[Path]) -> list[Path]:
    """A distinct relative name, without a result's suffix, for each of the `files` found in `given`.

    Names mirror the tree below the inputs' common folder. Where two would clash, even in letter
    case alone, they keep their own suffix, and then take a number.
    """
    absolute = [Path(os.path.abspath(path)) for path in (*given, *files)]  # noqa: PTH100 - links stay as named
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in absolute[: len(given)]])
    names = [path.relative_to(root) for path in absolute[len(given) :]]

    def key(name: Path) -> str:
        return str(name).casefold()

    taken = {key(folder) for name in names for folder in name.parents}  # a video's name becomes a folder too
    stems = Counter(key(name.parent / name.stem) for name in names)
    chosen = []
    for name in names:
        stem = name.parent / name.stem
        choice = first = stem if stems[key(stem)] == 1 and key(stem) not in taken else name
        number = 1
        while key(choice) in taken:
            number += 1
            choice = Path(f"{first}-{number}")
        taken.add(key(choice))
        chosen.append(choice)
    return chosen
