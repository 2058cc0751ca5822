"""Whether an audio file holds as many samples as its header says.

libsndfile makes do with a file that is cut off, and believes a header that says too little, as one does if
the recorder died or the length passed 32 bits. So the lengths are read here, from each container's header.
"""

import re
import struct
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO, NamedTuple

from senseline.io.signals import pipes

_MOST_LEFT_OVER = 4096  # A file may end with this many bytes of padding after its last chunk.
_MOST_METADATA = 1 << 24  # A pipe may have this many bytes of it after its samples.
_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX")
_LONGEST_OGG_PAGE = 65_307
JOINED = "it is several recordings joined end to end; join their samples instead"


class _Chunks(NamedTuple):
    """A container that is a series of chunks, each with a name and a size ahead of it."""

    first: int  # Where the first chunk lies.
    head: struct.Struct
    alignment: int
    samples: bytes  # The name of the chunk of samples.
    lead: int = 0  # This many bytes of that chunk come before the samples.
    counts_head: bool = False


_WAV = _Chunks(12, struct.Struct("<4sI"), 2, b"data")
_CONTAINERS = {
    **dict.fromkeys([b"RIFF", b"RF64", b"BW64"], _WAV),
    b"RIFX": _Chunks(12, struct.Struct(">4sI"), 2, b"data"),
    b"riff": _Chunks(40, struct.Struct("<4s12xQ"), 8, b"data", counts_head=True),
    b"FORM": _Chunks(12, struct.Struct(">4sI"), 2, b"SSND", 8),
    b"caff": _Chunks(8, struct.Struct(">4sQ"), 1, b"data", 4),
}


class Extent(NamedTuple):
    """Where the samples begin, how many bytes of them there are, and whether the header says so."""

    start: int
    size: int
    as_stated: bool


def _read(file: BinaryIO, at: int, count: int) -> bytes:
    file.seek(at)
    return file.read(count)


def is_unknown(size: int) -> bool:
    """Return whether `size` is one that programs write to a pipe, where they cannot go back to correct it."""
    return 0x7EFF0000 <= size <= 0x80000008 or 0xFFFF0000 <= size <= 0xFFFFFFFF or size >= 2**63 - 2**16


def cut_off(found: int, stated: int) -> ValueError:
    """Return the error for samples that end before their header says."""
    return ValueError(f"it is cut off, with {found:,} of {stated:,} bytes of samples")


def _chunks(file: BinaryIO, kind: _Chunks, at: int) -> Iterator[tuple[bytes, int, int]]:
    """Yield the name, start and size of each chunk from `at`, for as long as they look like chunks."""
    while len(head := _read(file, at, kind.head.size)) == kind.head.size and re.match(rb"[ -~]{4}", head):
        name, size = kind.head.unpack(head)
        size = max(size - kind.head.size * kind.counts_head, 0)
        yield name, at + kind.head.size, size
        at += kind.head.size + size + -size % kind.alignment


def _is_trailer(file: BinaryIO, start: int, end: int, most_zeros: int = _MOST_LEFT_OVER) -> bool:
    """Return whether the bytes from `start` are tags that a music player has added, or a little padding."""
    head = _read(file, start, min(end - start, most_zeros) + 8)
    is_tag = _TAG.match(head) or (end - start, head[:3]) == (128, b"TAG")
    return bool(is_tag) or (end - start <= most_zeros and not head.strip(b"\0"))


def _only_metadata_from(file: BinaryIO, kind: _Chunks, at: int, end: int) -> bool:
    """Return whether the bytes from `at` are chunks or tags, as opposed to more samples."""
    reached = at
    for name, start, size in _chunks(file, kind, at):
        if name in {kind.samples, *_CONTAINERS}:
            raise ValueError(JOINED)
        if start + size > end:
            break
        reached = start + size + -size % kind.alignment
    if _is_trailer(file, min(reached, end), end, 1 << 20 if reached > at else _MOST_LEFT_OVER):
        return True
    if reached > at and end - reached > _MOST_LEFT_OVER:
        raise ValueError(f"it has {end - reached:,} bytes after its last chunk, which may be more samples")
    return reached > at or end - at < 2


def _settled(file: BinaryIO, start: int, stated: int, end: int) -> Extent:
    """Return the extent of samples that run to the end of the file, with no chunk after them."""
    if start + stated < end and _read(file, start + stated, 4) == _read(file, 0, 4):
        raise ValueError(JOINED)
    if stated > end - start and not is_unknown(stated):
        raise cut_off(max(end - start, 0), stated)
    return Extent(start, end - start, is_unknown(stated) or stated == end - start)


class Stated(NamedTuple):
    """What a header says of the chunk of samples: where it starts, its size, and the bytes ahead of them."""

    kind: _Chunks
    start: int
    size: int
    lead: int


def stated_in(file: BinaryIO) -> Stated:
    """Walk a container's chunks as far as its samples, and read no further."""
    kind, long_size = _CONTAINERS[_read(file, 0, 4)], None
    for name, start, size in _chunks(file, kind, kind.first):
        if name == b"ds64":  # RF64 keeps the true size here.
            [long_size] = struct.unpack("<Q", _read(file, start + 8, 8))
        if name == kind.samples:
            lead = kind.lead + (int.from_bytes(_read(file, start, 4)) if name == b"SSND" else 0)
            return Stated(kind, start, size if long_size is None else long_size, lead)
    raise ValueError("it is cut off or damaged before its samples")


def _ends_at(file: BinaryIO, kind: _Chunks, start: int, size: int, end: int) -> bool:
    """Return whether only metadata follows the `size` bytes from `start`, with or without their padding."""
    paddings = {-size % kind.alignment, 0}
    return any(_only_metadata_from(file, kind, min(start + size + each, end), end) for each in paddings)


def _chunked(file: BinaryIO, end: int) -> Extent:
    kind, start, stated, lead = stated_in(file)
    # A size of 32 bits may have wrapped around any number of times.
    whole = stated + (max(end - start - stated, 0) >> 32 << 32)
    if start + whole <= end and _ends_at(file, kind, start, whole, end):
        return Extent(start + lead, whole - lead, whole == stated)
    return _settled(file, start + lead, stated - lead, end)


def surplus(stated: Stated, pipe: BinaryIO) -> bytes:
    """Read on in a pipe from the stated end, and return those bytes if they are more samples.

    It waits for more than a few only if they begin as metadata does.
    """
    tail = bytes(pipes.take(pipe, _MOST_LEFT_OVER + 16))
    for rest in (tail, tail[-stated.size % stated.kind.alignment :]):
        first = next(_chunks(BytesIO(rest), stated.kind, 0), None)
        if _TAG.match(rest) or (first and first[2] < _MOST_METADATA):
            tail += pipes.take(pipe, _MOST_METADATA)
            break
    return b"" if _ends_at(BytesIO(tail), stated.kind, -stated.size, stated.size, len(tail)) else tail


def _nist(file: BinaryIO, end: int) -> Extent:
    head, stated = _read(file, 0, 1024), 1
    for field in (b"sample_count", b"channel_count", b"sample_n_bytes"):
        stated *= int(found[1]) if (found := re.search(field + rb" -\w+ (\d+)", head)) else 1
    return _settled(file, int(head[8:15]), stated, end)


def _check_ogg(file: BinaryIO, end: int) -> None:
    """Raise unless the last page is whole, is marked as the last, and belongs to the file's first stream."""
    tail = _read(file, max(end - _LONGEST_OGG_PAGE, 0), _LONGEST_OGG_PAGE)
    for page in (tail[found.start() :] for found in re.finditer(rb"OggS\0[\4-\7].{21}", tail, re.DOTALL)):
        length = 27 + page[26] + sum(page[27 : 27 + page[26]])
        if length <= len(page) and _is_trailer(file, end - len(page) + length, end):
            if page[14:18] != _read(file, 14, 4):
                raise ValueError(JOINED)
            return
    raise ValueError("it is cut off before the end of its stream")


def measure(file: BinaryIO) -> Extent | None:
    """Return the true extent of a file's samples, or None for Ogg, which has them in pages.

    Raises
    ------
    ValueError
        If the file is cut off, or if its container has no length that can be checked.
    """
    end, magic = file.seek(0, 2), _read(file, 0, 4)
    if magic in _CONTAINERS:
        return _chunked(file, end)
    if magic in {b".snd", b"dns."}:
        start, stated = struct.unpack(">II" if magic == b".snd" else "<II", _read(file, 4, 8))
        return _settled(file, start, stated, end)
    if magic == b"NIST":
        return _nist(file, end)
    if magic == b"OggS":
        _check_ogg(file, end)
        return None
    raise ValueError("its format does not show whether it is whole; convert it to WAV or FLAC")
