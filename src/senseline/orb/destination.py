"""Choosing the file for each frame's features, so that none replaces another frame's or a user's file."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from senseline import io
from senseline.files import PathLike, absolute
from senseline.io.bags import is_bag
from senseline.io.frames import is_sequence
from senseline.orb.files import Frame
from senseline.ownership import Guard

_NOT_FOLDERS = {
    *(".png", ".jpg", ".jpeg", ".svg", ".pdf"),
    *(".npy", ".json", ".txt", ".yaml", ".yml", ".pkl", ".h5", ".mat"),
}


class Format(StrEnum):
    """The kinds of result file."""

    npz = "npz"
    csv = "csv"


def _names(given: list[Path], files: list[Path]) -> list[Path]:
    """Return a distinct relative name, with no result suffix, for each of the `files` found in `given`.

    Names mirror the tree below the inputs' common folder. Where two would clash, even in letter
    case alone, they keep their own suffix, and then take a number.
    """
    folders = [
        absolute(path) if path.is_dir() and not is_bag(path) else absolute(path).parent
        for path in given
        if path.exists()
    ]
    root = os.path.commonpath(folders) if folders else None
    names = [
        absolute(path).relative_to(root) if root and path.exists() else Path(path.name) for path in files
    ]

    def key(name: Path) -> str:
        return str(name).casefold()

    # A video's name becomes a folder too, so no input may take the name of a folder.
    taken = {key(folder) for name in names for folder in name.parents}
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
    """Saves the frames of `orb.extract_files`.

    It checks every output name when it is created, before any work.

    Parameters
    ----------
    output
        A folder, whose tree will mirror that of the inputs; for one image, an ``.npz`` or ``.csv`` file; or
        None to save nothing.
    listing
        The inputs, from `io.list_inputs`.
    kind
        The format of the files in a folder, which is ``"npz"`` by default.
    guard
        The rule for which files may be replaced. By default that is only senseline's own earlier results.

    Attributes
    ----------
    replaced
        How many earlier results have been replaced or removed.

    Raises
    ------
    OSError
        If a result would replace an input, or a file that senseline did not write.
    ValueError
        If `output` cannot hold the results.

    Examples
    --------
    >>> from senseline import io, orb
    >>> listing = io.list_inputs(["clip.mkv"])
    >>> destination = orb.Destination("features", listing)
    >>> [destination.save(frame).as_posix() for frame in orb.extract_files(listing.files)]
    ['features/clip/000000.npz', 'features/clip/000001.npz']
    """

    def __init__(
        self,
        output: PathLike | None,
        listing: io.Listing,
        kind: str | None = None,
        guard: Guard | None = None,
    ) -> None:
        self._output = output = None if output is None else Path(output)
        self._suffix, self._guard = Format(kind or "npz"), guard or Guard(listing.parts())
        self._names = dict(zip(listing.files, _names(listing.given, listing.files), strict=True))
        self._lengths: dict[Path, int] = {}
        self.replaced = 0
        named = output.suffix.lower() if output and not output.is_dir() else ""
        self._is_file = named[1:] in set(Format)
        if self._is_file:
            if len(listing.files) > 1 or any(map(is_sequence, listing.files)):
                raise ValueError(f"{output} can hold one image, and there are more; give -o a folder")
            if kind not in {None, named[1:]}:
                raise ValueError(f"--format {kind} disagrees with the name {output}")
            self._guard.check(output)
        elif output:
            if output.is_file() or named in _NOT_FOLDERS or str(output) == "-":
                raise ValueError(f"-o takes a folder, or a name ending in .npz or .csv, not {output}")
            self._check_folder(output)

    def _check_folder(self, output: Path) -> None:
        for folder in {output, *((output / name).parent for name in self._names.values())}:
            self._guard.check_folder(folder)
        for path, name in self._names.items():
            single, folder = output / f"{name}.{self._suffix}", output / name
            if not (single.exists() or folder.exists()):
                continue
            several = None
            with suppress(OSError, ValueError):  # An input that cannot be read is reported in its turn.
                several = is_sequence(path)
            if several:
                self._guard.check_folder(folder)
                self._guard.check(*self._numbered(folder))
            elif several is not None:
                self._guard.check(single)

    def _numbered(self, folder: Path) -> list[Path]:
        """Return the files in `folder` that are named like the frames of a sequence."""
        pattern = re.compile(rf"(\d{{6}}|[1-9]\d{{6,}})\.{self._suffix}")
        return [path for path in sorted(folder.glob("*")) if pattern.fullmatch(path.name)]

    def save(self, frame: Frame) -> Path | None:
        """Save a frame's features and return the file, or return None if there is no output."""
        if (path := self._output) is None:
            return None
        if frame.number is not None:
            path = path / self._names[frame.path] / f"{frame.number:06}.{self._suffix}"
            self._lengths[frame.path] = frame.number + 1
        elif not self._is_file:
            path /= f"{self._names[frame.path]}.{self._suffix}"
        self.replaced += path.exists()
        frame.features.save(path)
        return path

    def remove_stale(self, failed: Iterable[Path] = ()) -> None:
        """Remove the surplus frames of earlier, longer sequences that were saved under the same names.

        They would otherwise pass for part of this run. Nothing is removed for the inputs in `failed`, which
        were not read to their end.
        """
        for path in self._lengths.keys() - set(failed):
            numbered = self._numbered(Path(self._output or "", self._names[path]))
            self.replaced += sum(
                self._guard.remove(old) for old in numbered if int(old.stem) >= self._lengths[path]
            )
