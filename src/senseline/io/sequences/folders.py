"""Finding the images, videos and bags in folders, in the order in which they were taken."""

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from senseline._base import ownership
from senseline._base.files import PathLike, absolute
from senseline.io.images import reading as images
from senseline.io.sequences import bags, times, video

#: Files that lie beside the pictures of a data set, and that nobody would take for pictures.
_COMPANIONS = {".csv", ".db", ".ini", ".json", ".log", ".md", ".npz", ".txt", ".xml", ".xmp", ".yaml", ".yml"}
_OUR_COMMENTS = ownership.DRAWN, ownership.GENERATED, ownership.SIMULATED
#: A number with a fraction. It matches in cam0.10.05, but not in a date or a version such as 1.2.3.
_DECIMAL = re.compile(r"(?i)((?:(?<=[a-z])\d+\.|(?<!\d)(?<!\d\.))\d+\.)(\d+)(?!\.?\d)")


class PassedOver(NamedTuple):
    """A file or folder that is not read, and why. It is `doubtful` if it may hold pictures."""

    path: Path
    reason: str
    doubtful: bool = False


@dataclass
class Listing:
    """The images and videos that `list_inputs` found, and what it left out.

    Attributes
    ----------
    given
        The files and folders that were asked for.
    files
        The images, videos and bags, once each. A ROS 2 bag is listed as its folder.
    passed_over
        Everything else in the folders, each with the reason why it is not read.
    empty
        The given folders that hold no image, video or bag.

    Examples
    --------
    >>> from senseline import io
    >>> listing = io.list_inputs(["photos"])
    >>> listing.passed_over, listing.empty
    ([], [])
    """

    given: list[Path]
    files: list[Path] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    empty: list[Path] = field(default_factory=list)

    def parts(self) -> list[Path]:
        """Return every file that is read: `files`, those inside ROS 2 bags, and the indexes of times."""
        indexes = filter(None, map(times.index_of, dict.fromkeys(path.parent for path in self.files)))
        return [*(part for path in self.files for part in bags.files_of(path)), *indexes]

    def summary(self, doubtful: bool) -> str:
        """Say how many were passed over for each reason, of those that are `doubtful` or of the others."""
        reasons = Counter(each.reason for each in self.passed_over if each.doubtful == doubtful)
        return ", ".join(f"{reason} ({count:,})" for reason, count in reasons.items())


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sort the entries of one folder with 2 before 10, and with 10.05 before 10.1."""
    from natsort import natsorted, ns  # It is slow to import, and only folders need it.

    stems = {path: path.stem if path.suffix[1:2].isalpha() else path.name for path in sorted(paths)}
    fractions = [found[2] for stem in stems.values() for found in _DECIMAL.finditer(stem)]
    # A number such as 1.10 among 1.9 and 1.11 is a count, since a time would have been written 1.1.
    counts = any(re.fullmatch(r"[1-9]\d*0", each) for each in fractions) and not any(
        re.match(r"0\d", each) for each in fractions
    )
    width = 0 if counts else max(map(len, fractions), default=0)

    def padded(path: Path) -> str:
        return _DECIMAL.sub(lambda found: found[1] + found[2].ljust(width, "0"), stems[path])

    return natsorted(stems, key=padded, alg=ns.IGNORECASE)


def _judged(path: Path) -> Path | PassedOver:
    suffix = path.suffix.lower()
    if suffix not in images.SUFFIXES and suffix not in video.SUFFIXES and not bags.is_bag(path):
        doubtful = suffix not in _COMPANIONS and not ownership.mentions(path, *_OUR_COMMENTS)
        return PassedOver(path, f"{suffix} files" if suffix else "files with no suffix", doubtful)
    return PassedOver(path, "senseline's own pictures") if ownership.mentions(path, ownership.DRAWN) else path


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path | PassedOver]:
    try:
        entries = in_natural_order(folder.iterdir())
    except OSError:
        yield folder  # Reading it will say why, in its turn.
        return
    ancestors |= {folder.resolve()}
    for path in entries:
        if path.name.startswith("."):
            yield PassedOver(path, "hidden files")
        elif not path.is_dir():
            yield _judged(path)
        elif bags.is_bag(path):
            yield path
        elif path.name == "depth" and folder / "rgb" in entries:  # TUM's depth maps hold distances.
            yield PassedOver(path, "depth folders beside rgb")
        elif path.resolve() in ancestors:
            yield PassedOver(path, "links that lead back up")
        else:
            yield from _walk(path, ancestors)


def _search(folder: Path, unwanted: set[Hashable]) -> Iterator[Path | PassedOver]:
    """Yield what is under a folder. A bag among images is often the same recording again, so it is left."""
    entries = [
        each
        for each in _walk(folder, frozenset())
        if not (unwanted and isinstance(each, Path) and ownership.identity(each) in unwanted)
    ]
    has_images = any(isinstance(each, Path) and not bags.is_bag(each) for each in entries)
    for each in entries:
        if has_images and isinstance(each, Path) and bags.is_bag(each):
            yield PassedOver(each, "bags, which are read beside images only if named", doubtful=True)
        else:
            yield each


def list_inputs(paths: PathLike | Iterable[PathLike], leave_out: Iterable[PathLike | None] = ()) -> Listing:
    """List the given files, and the images and videos under the given folders, in natural order.

    Bags are taken from a folder only if it has no images or videos, and the files in `leave_out`, such as a
    mask, never are. A path that is missing or cannot be read raises nothing here. It is listed as a file, so
    that reading it reports the error.

    Examples
    --------
    >>> from senseline import io
    >>> [path.as_posix() for path in io.list_inputs(["MH_01_easy", "clip.mkv"]).files]
    ['MH_01_easy/1.png', 'clip.mkv']
    """
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    listing, files = Listing(list(map(Path, paths))), dict[Path, Path]()
    unwanted = {ownership.identity(Path(path)) for path in leave_out if path}
    for given in listing.given:
        found = [given]
        if given.is_dir() and not bags.is_bag(given):
            entries = list(_search(given, unwanted))
            listing.passed_over += [each for each in entries if isinstance(each, PassedOver)]
            found = [each for each in entries if isinstance(each, Path)]
        if not found:
            listing.empty.append(given)
        for path in found:
            files.setdefault(absolute(path), path)
    listing.files = list(files.values())
    listing.passed_over = [each for each in listing.passed_over if absolute(each.path) not in files]
    return listing


def find_inputs(path: PathLike) -> list[Path]:
    """Return `path` itself, or for a folder the images and videos under it in natural order.

    `list_inputs` also says what was passed over. Neither raises for a path that is missing or cannot be read.

    Examples
    --------
    >>> from senseline import io
    >>> [path.name for path in io.find_inputs("MH_01_easy")]
    ['1.png']
    """
    return list_inputs([path]).files
