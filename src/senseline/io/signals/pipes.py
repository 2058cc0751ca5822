"""Bytes from a pipe, which come when they come and cannot be asked for again."""

import io
import sys
from contextlib import suppress
from typing import BinaryIO

import numpy as np

MOST_BYTES = 1 << 28  # A block of a stream is held whole, so it may be no larger.


def widen(file: BinaryIO) -> None:
    """Ask for a pipe of a megabyte. At the usual 64 kB, the two ends mostly wake each other."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError, AttributeError):  # It may be no pipe, or the system may allow less.
            fcntl.fcntl(file.fileno(), fcntl.F_SETPIPE_SZ, 1 << 20)


def take(file: BinaryIO, count: int) -> memoryview:
    """Wait for `count` bytes, and return fewer only if the stream ends."""
    if count > MOST_BYTES:
        raise ValueError(f"a block of {count:,} bytes is over a stream's limit of {MOST_BYTES:,}")
    data, filled = np.empty(count, np.uint8).data, 0  # NumPy asks for large pages, which spares page faults.
    while filled < count:
        if isinstance(file, io.BufferedIOBase):
            more = file.readinto(data[filled:])
        else:  # Any object with a read method is a stream.
            more = len(piece := file.read(count - filled))
            data[filled : filled + more] = piece
        if not more:
            break
        filled += more
    return data[:filled]


def exactly(file: BinaryIO, count: int) -> memoryview:
    """Wait for `count` bytes, and raise ValueError if the stream ends first."""
    if len(data := take(file, count)) < count:
        raise ValueError("it is cut off")
    return data


class Kept(io.BytesIO):
    """The start of a pipe, which is kept as it is read, so that a parser can seek in it as in a file."""

    def __init__(self, start: bytes, pipe: BinaryIO) -> None:
        super().__init__(start)
        self._pipe = pipe

    def read(self, size: int | None = 0, /) -> bytes:
        """Return `size` bytes from here, and wait for any that have yet to come."""
        here = self.tell()
        self.write(take(self._pipe, max(here + (size or 0) - self.seek(0, io.SEEK_END), 0)))
        self.seek(here)
        return super().read(size)
