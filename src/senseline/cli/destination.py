"""Where ``senseline orb`` puts each frame's features, so that none replaces another's."""

import os
from collections import Counter
from enum import StrEnum
from itertools import count, takewhile
from pathlib import Path

from senseline.cli.outputs import PICTURE_SUFFIXES, Guard
from senseline.io.inputs import is_sequence
from senseline.orb import Features

_NOT_FOLDERS = {*PICTURE_SUFFIXES, ".npy", ".json", ".txt", ".yaml", ".yml", ".pkl", ".h5", ".mat"}


class Format(StrEnum):
    """The kinds of result file."""

    npz = "npz"
    csv = "csv"


def absolute(path: Path) -> Path:
    """`path` from the root, with links left as they were named."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _names(given: list[Path], files: list[Path]) -> list[Path]:
    """A distinct relative name, without a result's suffix, for each of the `files` found in `given`.

    Names mirror the tree below the inputs' common folder. Where two would clash, even in letter
    case alone, they keep their own suffix, and then take a number.
    """
    folders = [absolute(path if path.is_dir() else path.parent) for path in given if path.exists()]
    root = os.path.commonpath(folders) if folders else None
    names = [
        absolute(path).relative_to(root) if root and path.exists() else Path(path.name) for path in files
    ]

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


class Destination:
    """Nowhere, one named file, or a folder. `replaced` counts the earlier results that are gone."""

    def __init__(
        self, output: Path | None, kind: Format | None, given: list[Path], files: list[Path], guard: Guard
    ) -> None:
        self._output, self._suffix, self._guard = output, kind or Format.npz, guard
        self._names = _names(given, files)
        self.replaced = 0
        named = output.suffix.lower() if output and not output.is_dir() else ""
        self._is_file = named[1:] in set(Format)
        if self._is_file and (len(files) > 1 or any(map(is_sequence, files))):
            raise ValueError(f"{output} can hold one image, and there are more; give -o a folder")
        if self._is_file and kind not in {None, named[1:]}:
            raise ValueError(f"--format {kind} disagrees with the name {output}")
        if output and not self._is_file and (output.is_file() or named in _NOT_FOLDERS or str(output) == "-"):
            raise ValueError(f"-o takes a folder, or a name ending in .npz or .csv, not {output}")
        guard.check(output)

    def _path(self, file: int, number: int | None) -> Path | None:
        if self._output is None or self._is_file:
            return self._output
        name = self._names[file] if number is None else self._names[file] / f"{number:06}"
        return self._output / f"{name}.{self._suffix}"

    def save(self, features: Features, file: int, number: int | None) -> Path | None:
        """Save the features of a file's frame, and return where."""
        if path := self._path(file, number):
            self._guard.check(path)
            self.replaced += path.exists()
            features.save(path)
        return path

    def end_sequence(self, file: int, length: int) -> None:
        """Remove the rest of a longer sequence that had this name, which would pass for part of this one."""
        later = (self._path(file, number) for number in count(length))
        for path in filter(None, takewhile(lambda path: path and path.is_file(), later)):
            self._guard.check(path)
            path.unlink()
            self.replaced += 1
