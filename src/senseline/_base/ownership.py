"""The one rule for what a command may replace or delete: a result of the same kind, unchanged since written.

Each writer has a `Mark` for its kind of result, by which such a file is known again.
"""

import os
import re
import time
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from senseline._base.files import PathLike, atomic_write

#: How a comment begins in a picture, in text or code, and in a simulated recording.
DRAWN, GENERATED, SIMULATED = (f"{verb} by senseline" for verb in ("Drawn", "Generated", "Simulated"))
#: A writer puts this in a comment near either end of its file, and `Checksum.filled` sets the digits.
CHECKSUM = "(CRC-32 00000000)"

_DIGITS = re.compile(rb"(?<=\(CRC-32 )[0-9a-f]{8}(?=\))")
_END_BYTES = 2048
#: A stamp moves a file's time back by under 0.1 s, in the steps of 100 ns that Windows keeps.
_STAMP_PERIOD_NS, _STAMP_STEP_NS = 100_000_000, 100


def _ends(path: Path) -> bytes:
    """Return the first and the last bytes of a file, where its comments lie."""
    with path.open("rb") as file:
        head = file.read(_END_BYTES)
        file.seek(max(path.stat().st_size - _END_BYTES, len(head)))
        return head + file.read()


def mentions(path: Path, *comments: str) -> bool:
    """Return whether a file has one of `comments`, changed since or not. One that cannot be read has none."""
    with suppress(OSError):
        ends = _ends(path) if path.is_file() else b""
        return any(comment.encode() in ends for comment in comments)
    return False


def crc(path: Path, start: int = 0) -> int:
    """Return the CRC-32 of a file of any size."""
    with path.open("rb") as file:
        for piece in iter(partial(file.read, 1 << 20), b""):
            start = zlib.crc32(piece, start)
    return start


class Mark:
    """A `kind` of result, as in "a file of gains", with the `test` that a file is one and is unchanged."""

    def __init__(self, kind: str, test: Callable[[Path], bool]) -> None:
        self.kind, self._test = kind, test
        self.denial = f"is not {kind}"  # An error says this of a file without the mark.
        self._seed = zlib.crc32(kind.encode())  # So a checksum holds for one kind alone.

    def is_on(self, path: Path) -> bool:
        """Return whether `path` bears this mark. A file that cannot be read does not."""
        with suppress(OSError):
            return path.is_file() and self._test(path)
        return False


class Checksum(Mark):
    """The mark of a format that has comments, one of which holds a checksum of the whole file.

    Users keep such files, so `kind` may never be reworded. `mend` corrects whatever else in the file depends
    on that comment.
    """

    def __init__(self, kind: str, mend: Callable[[bytes], bytes] = bytes) -> None:
        super().__init__(kind, self._matches)
        self._mend = mend

    def _with_digits(self, content: bytes, number: int) -> bytes:
        return self._mend(_DIGITS.sub(b"%08x" % number, content, count=1))

    def filled(self, content: str | bytes) -> bytes:
        """Return `content`, which holds `CHECKSUM`, with its digits set."""
        blank = self._with_digits(content.encode() if isinstance(content, str) else content, 0)
        return self._with_digits(blank, zlib.crc32(blank, self._seed))

    def _matches(self, path: Path) -> bool:
        return bool(_DIGITS.search(_ends(path))) and self.filled(content := path.read_bytes()) == content


class Stamp(Mark):
    """The mark of a format with no room for a comment, such as CSV, whose files begin with `start`.

    The checksum is kept in the last digits of the file's modification time. So other programs see a plain
    file, and a copy that does not keep its time is merely taken for the user's own.
    """

    def __init__(self, kind: str, start: str) -> None:
        super().__init__(kind, self._matches)
        self.start = start

    def _digits(self, path: Path) -> int:
        return crc(path, self._seed) * _STAMP_STEP_NS % _STAMP_PERIOD_NS

    def put_on(self, path: PathLike) -> None:
        """Mark a file that has just been written."""
        with suppress(OSError):  # Some file systems let no time be set.
            now = time.time_ns()
            os.utime(path, ns=(now, now - (now - self._digits(Path(path))) % _STAMP_PERIOD_NS))

    @contextmanager
    def writing(self, path: PathLike) -> Iterator[BinaryIO]:
        """Write a file as `atomic_write` does, and mark it."""
        with atomic_write(path) as file:
            yield file
        self.put_on(path)

    def _matches(self, path: Path) -> bool:
        begins = _ends(path).startswith(self.start.encode())
        return begins and path.stat().st_mtime_ns % _STAMP_PERIOD_NS == self._digits(path)


def identity(path: Path) -> Hashable:
    """Return a key that is equal for two names of one file, through links and where case is ignored."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


class Guard:
    """Checks the names of outputs, so that a command can refuse before it does any work.

    Parameters
    ----------
    inputs
        The files that are being read, which are never replaced. None stands for an option that is not given.
    force
        Whether to allow replacing any other file.
    """

    def __init__(self, inputs: Iterable[PathLike | None] = (), force: bool = False) -> None:
        self._inputs = {identity(Path(path)) for path in inputs if path and not Path(path).is_dir()}
        self.force = force

    def check_folder(self, folder: Path) -> None:
        """Raise NotADirectoryError if a file stands where `folder`, or one above it, would have to be."""
        if blocking := next(filter(Path.is_file, [folder, *folder.parents]), None):
            raise NotADirectoryError(f"cannot write into {folder}: {blocking} is not a folder")

    def check(self, mark: Mark, *outputs: Path | None, suffix: str | None = None) -> None:
        """Raise unless a result with `mark` may be written to each of `outputs`, which end in any `suffix`.

        An empty file may always be replaced, unless it is an input.
        """
        for output in filter(None, outputs):
            if suffix and output.suffix.lower() != suffix:
                raise ValueError(f"{output} must end in {suffix}, which is the format that is written")
            if identity(output) in self._inputs:
                raise FileExistsError(f"{output} is one of the inputs; choose another name for the output")
            if not output.exists():
                self.check_folder(output.parent)
            elif not output.is_file():
                raise FileExistsError(f"cannot write {output}: it exists and is not a regular file")
            elif not (self.force or not output.stat().st_size or mark.is_on(output)):
                raise FileExistsError(
                    f"{output} was not written by senseline, {mark.denial}, or has been changed; choose "
                    "another name, or give `force=True` to replace it"
                )

    def remove(self, mark: Mark, path: Path) -> bool:
        """Delete `path` if it bears `mark`, and return whether it did. `force` has no effect here."""
        if removable := identity(path) not in self._inputs and mark.is_on(path):
            path.unlink()
        return removable
