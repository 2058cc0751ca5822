"""Choosing the file for each frame's result, so that none replaces another frame's or a user's file."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from senseline import io
from senseline._base.files import PathLike, absolute
from senseline._base.ownership import Guard, Mark
from senseline.io.sequences.bags import is_bag
from senseline.io.sequences.frames import is_sequence
from senseline.orb.features.result import FEATURES, Features
from senseline.orb.features.stereo import DEPTHS, StereoFeatures
from senseline.orb.recordings.mono import Frame
from senseline.orb.recordings.stereo import Pair

_NUMBERED = re.compile(r"\d{6}|[1-9]\d{6,8}")  # A longer number is a time, and no frame of a video.
_NOT_FOLDERS = {
    *(".png", ".jpg", ".jpeg", ".svg", ".pdf"),
    *(".npy", ".csv", ".json", ".txt", ".yaml", ".yml", ".pkl", ".h5", ".mat"),
}


class Format(StrEnum):
    """The kinds of result file."""

    npz = "npz"
    csv = "csv"


def _mirrored(given: list[Path], files: list[Path]) -> list[Path]:
    """Return the path of each of the `files` below the common folder of the inputs that were `given`."""
    folders = [
        absolute(path) if path.is_dir() and not is_bag(path) else absolute(path).parent
        for path in given
        if path.exists()
    ]
    root = os.path.commonpath(folders) if folders else None
    return [absolute(path).relative_to(root) if root and path.exists() else Path(path.name) for path in files]


def _distinct(names: list[Path]) -> list[Path]:
    """Return `names` without suffixes. Two that would clash, even by case, keep theirs or take a number."""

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


class _Outputs:
    """Names the results of some inputs, checks all the names before any work, and clears earlier runs away.

    `names` has each input's place under `output`: a file's stem for an image, and a folder for a sequence.
    `marks` has the formats that can be written, and `kind` chooses one.
    """

    def __init__(
        self,
        output: PathLike | None,
        names: dict[Path, Path],
        marks: Mapping[str, Mark],
        kind: str | None,
        guard: Guard,
        unit: str,
    ) -> None:
        self._output = output = None if output is None else Path(output)
        named = output.suffix.lower() if output and not output.is_dir() else ""
        self._is_file = named[1:] in marks
        self._suffix = named[1:] if self._is_file else Format(kind or "npz")
        self._names, self._mark, self._guard = names, marks[self._suffix], guard
        self._earlier: dict[Path, set[Path]] = {}  # Each input's files that this run has yet to replace.
        self._begun: set[Path] = set()
        self.replaced = 0
        if self._is_file:
            if len(names) > 1 or any(map(is_sequence, names)):
                raise ValueError(f"{output} can hold one {unit}, and there are more; give `output=` a folder")
            if kind not in {None, self._suffix}:
                raise ValueError(f"`kind='{kind}'` disagrees with the name {output}")
            guard.check(self._mark, output)
        elif output:
            if output.is_file() or named in _NOT_FOLDERS or str(output) == "-":
                endings = " or ".join(f".{each}" for each in marks)
                raise ValueError(f"`output=` takes a folder, or a name ending in {endings}, not {output}")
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
                results = folder.glob(f"*.{self._suffix}")
                self._earlier[path] = {each for each in results if _NUMBERED.fullmatch(each.stem)}
            elif several is not None and single.exists():
                self._earlier[path] = {single}
            self._guard.check(self._mark, *sorted(self._earlier.get(path, ())))

    def _save(self, source: Path, number: int | None, result: Features | StereoFeatures) -> Path | None:
        if (path := self._output) is None:
            return None
        if number is not None:
            path = path / self._names[source] / f"{number:06}.{self._suffix}"
        elif not self._is_file:
            path /= f"{self._names[source]}.{self._suffix}"
        self.replaced += path.exists()
        result.save(path)
        self._begun.add(source)
        self._earlier.get(source, set()).discard(path)
        return path

    def remove_stale(self, failed: Iterable[Path] = ()) -> None:
        """Remove the frames of earlier runs that this one has not replaced, such as those of a longer video.

        They would otherwise pass for part of this run. Nothing is removed for the inputs in `failed`, which
        were not read to their end.
        """
        for source in self._begun - set(failed):
            stale = sorted(self._earlier.pop(source, ()))
            self.replaced += sum(self._guard.remove(self._mark, path) for path in stale)


class Destination(_Outputs):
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
        The rule for which files may be replaced. By default that is only unchanged results of the same kind.

    Attributes
    ----------
    replaced
        How many earlier results have been replaced or removed.

    Raises
    ------
    OSError
        If a result would replace an input, or any other file that may not be replaced.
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
        names = dict(zip(listing.files, _distinct(_mirrored(listing.given, listing.files)), strict=True))
        super().__init__(output, names, FEATURES, kind, guard or Guard(listing.parts()), "image")

    def save(self, frame: Frame) -> Path | None:
        """Save a frame's features and return the file, or return None if there is no output."""
        return self._save(frame.path, frame.number, frame.features)


def _series(path: Path) -> str:
    """Return what the names of one sequence's frames have in common, which is all but their digits."""
    return re.sub(r"\d+", "0", path.stem) if re.search(r"\d", path.stem) else ""


class PairDestination(_Outputs):
    """Saves pairs in the folder `output`, named after their left frames, or one pair in an ``.npz`` file.

    Call `remove_stale` at the end, so that the folder holds no frames but this run's.

    Raises
    ------
    OSError, ValueError
        If a result would replace an input or any other file that may not be replaced, if `output` is unfit,
        or if it holds another recording's results that could pass for this one's.

    Examples
    --------
    >>> from senseline import io, orb
    >>> recording, rig = io.open_stereo(["left.png", "right.png"]), io.read_calibration("EuRoC.yaml")
    >>> destination = orb.PairDestination("depths", recording)
    >>> [destination.save(pair).as_posix() for pair in orb.extract_pairs(recording, rig)]
    ['depths/left.npz']
    """

    def __init__(self, output: PathLike, recording: io.StereoRecording, guard: Guard | None = None) -> None:
        sources, folder = recording.sources, Path(output)
        is_numbered = len(sources) == 1 and is_sequence(sources[0])
        names = [Path()] if is_numbered else _distinct([Path(each.name) for each in sources])
        guard = guard or Guard(recording.files)
        super().__init__(output, dict(zip(sources, names, strict=True)), {"npz": DEPTHS}, None, guard, "pair")
        if self._is_file or recording.is_lone_pair:
            return
        series = {"0"} if is_numbered else {_series(Path(f"{name}.npz")) for name in names}
        others = {path for path in folder.glob("*.npz") if _series(path) in series} - self.earlier
        if (others := set(filter(DEPTHS.is_on, others))) and not guard.force:
            raise FileExistsError(
                f"{output} holds the depths of other frames, such as {min(others).name}, which would pass "
                "for this recording's; choose another folder, or give `force=True` to remove them"
            )
        self._earlier[folder] = others
        self._begun.add(folder)

    @property
    def earlier(self) -> set[Path]:
        """The files in the folder that could pass for this recording's, and have not been replaced so far."""
        return set[Path]().union(*self._earlier.values())

    def save(self, pair: Pair) -> Path | None:
        """Save a pair's features and depths, and return the file, or None if it has none."""
        if pair.left and not pair.right:  # Any earlier depths of this frame are now stale.
            self._begun.add(pair.left.path)
        return (
            self._save(pair.left.path, pair.left.number, pair.stereo) if pair.left and pair.stereo else None
        )
