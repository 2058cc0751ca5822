"""Whether a video's container is whole, by the sizes that its own elements state.

FFmpeg plays what it can: it stops quietly at a cut, and skips over damage to the next frame that it finds.
"""

from collections.abc import Callable, Iterator
from typing import BinaryIO

_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
_TRANSPORT_PACKET_SIZES = (188, 192, 204)


class Broken(Exception):
    """An element reaches past the end of the file, or is not an element at all."""


def _read(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)


def _matroska(file: BinaryIO, size: int) -> Iterator[int]:
    """Yield the offset of each Matroska element, and raise `Broken` at one that is damaged.

    An element has an ID and a size. The zeros before the first set bit of each give its length.
    """
    offset, stop = 0, size
    while offset < stop:
        yield offset
        head = _read(file, offset, 13).ljust(13, b"\0")
        id_bytes = 9 - head[0].bit_length()
        size_bytes = 9 - head[id_bytes].bit_length()
        if id_bytes > 4 or size_bytes > 8:
            raise Broken
        name, unknown = int.from_bytes(head[:id_bytes]), (1 << 7 * size_bytes) - 1
        length = int.from_bytes(head[id_bytes : id_bytes + size_bytes]) & unknown
        offset += id_bytes + size_bytes
        if name == _SEGMENT and length not in {0, unknown}:
            stop = offset + length
        if name not in {_SEGMENT, _CLUSTER}:  # Those two are entered, since the frames are inside.
            offset += length
        if offset > size:
            raise Broken


def _top_level(length_of: Callable[[bytes], int]) -> Callable[[BinaryIO, int], Iterator[int]]:
    """Return the check of a container whose elements give their whole length in their first 24 bytes."""

    def walk(file: BinaryIO, size: int) -> Iterator[int]:
        offset = 0
        while length := length_of(_read(file, offset, 24)):
            offset += length
            yield min(offset, size)
            if offset > size:
                raise Broken

    return walk


def _riff_length(head: bytes) -> int:
    length = int.from_bytes(head[4:8], "little")
    return 8 + length if head[:4] == b"RIFF" and 0 < length < 0xFFFFFFFF else 0


def _box_length(head: bytes) -> int:
    length = int.from_bytes(head[:4]) if head[4:8].isalpha() and head[4:8].islower() else 0
    return int.from_bytes(head[8:16]) if length == 1 else length


def _asf_length(head: bytes) -> int:
    # These bytes begin the IDs of the header and of the data.
    return int.from_bytes(head[16:], "little") if head[1:4] == b"\x26\xb2\x75" else 0


def _transport_stream(file: BinaryIO, size: int) -> Iterator[int]:
    """Raise `Broken` unless an MPEG transport stream ends with whole packets.

    Each packet has the sync byte 0x47 at its start, or after a time stamp.
    """
    yield size
    tail = _read(file, max(size - 408, 0), 408).rjust(408, b"\0")
    if not any(tail[408 - 2 * each + 4 * (each == 192) :: each] == b"GG" for each in _TRANSPORT_PACKET_SIZES):
        raise Broken


_WALKS = {
    "matroska": _matroska,
    "avi": _top_level(_riff_length),
    "mov": _top_level(_box_length),
    "asf": _top_level(_asf_length),
    "mpegts": _transport_stream,
}


class Structure:
    """Follows a container's elements in step with its packets. `name` is FFmpeg's for the format."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._size, self._reached, walk = file.seek(0, 2), 0, _WALKS.get(name.partition(",")[0])
        self._offsets = walk(file, self._size) if walk else iter(())

    def is_whole_before(self, offset: int | None = None) -> bool:
        """Return whether all is well before `offset`, or by default in the whole file."""
        try:
            while self._reached < (self._size + 1 if offset is None else offset):
                self._reached = next(self._offsets, self._size + 1)
        except Broken:
            return False
        return True
