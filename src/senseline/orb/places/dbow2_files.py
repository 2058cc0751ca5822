"""DBoW2's text files, and two binary layouts from forks of ORB-SLAM."""

import codecs
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from senseline._base import parallel
from senseline._base.files import PathLike, atomic_write
from senseline.orb.common.constants import DESCRIPTOR_BYTES
from senseline.orb.interface import Nodes, Words

_RECORD = np.dtype(
    [("parent", "<i4"), ("is_word", "u1"), ("descriptor", "u1", DESCRIPTOR_BYTES), ("weight", "<f8")]
)
_HEADER = struct.Struct("<4i")
#: The common ORBvoc.bin has the number of nodes and the size of one ahead of that header, and these nodes.
_COUNTS = struct.Struct("<2I")
_COMMON_RECORD = np.dtype(
    [("parent", "<i4"), ("descriptor", "u1", DESCRIPTOR_BYTES), ("weight", "<f4"), ("is_word", "u1")]
)
_PIECE_BYTES, _LONGEST_LINE, _LINES_AT_A_TIME = 1 << 20, 1 << 16, 10_000


class Header(NamedTuple):
    """The four integers that begin a file. `scoring` and `weighting` are DBoW2's numbers."""

    branches: int
    levels: int
    scoring: int = 0
    weighting: int = 0


def _checked(numbers: list[int]) -> Header:
    limits = (0, 20), (1, 10), (0, 5), (0, 3)
    if len(numbers) != 4 or not all(
        low <= each <= high for each, (low, high) in zip(numbers, limits, strict=True)
    ):
        raise ValueError(
            "it does not begin as a DBoW2 vocabulary does, with its branches, levels, scoring and weighting; "
            "if it is an archive, unpack it"
        )
    return Header(*numbers)


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    while piece := file.read(_PIECE_BYTES):
        yield piece + file.readline(_LONGEST_LINE)


def _first_bad_line(file: BinaryIO, start: int, kernels: Words) -> int:
    file.seek(0)
    number = file.read(start).count(b"\n")
    for piece in _pieces(file):
        if kernels.parse_nodes(piece) is None:
            return number + next(
                n for n, line in enumerate(piece.splitlines(), 1) if not kernels.parse_nodes(line)
            )
        number += piece.count(b"\n")
    return number


def _read_text(file: BinaryIO, kernels: Words, threads: int) -> tuple[Header, Nodes]:
    lines = iter(lambda: file.readline(_LONGEST_LINE), b"")
    fields = next(filter(None, (line.removeprefix(codecs.BOM_UTF8).split() for line in lines)), [])
    header, start = _checked([int(each) if each.isdigit() else -1 for each in fields]), file.tell()
    parts = [kernels.parse_nodes(b"")]  # The kernel compiles on this thread, where Ctrl-C can stop it.
    for part in parallel.stream(kernels.parse_nodes, _pieces(file), threads):
        if part is None:
            line = _first_bad_line(file, start, kernels)
            raise ValueError(f"line {line:,} is not a node: a parent, a flag, 32 bytes and a weight")
        parts.append(part)
    return header, Nodes._make(map(np.concatenate, zip(*filter(None, parts), strict=True)))


def read(path: PathLike, kernels: Words, threads: int) -> tuple[Header, Nodes]:
    """Return the contents of a file of any kind, whatever its name."""
    with Path(path).open("rb") as file:
        if b"\0" not in (head := file.read(_HEADER.size)):
            file.seek(0)
            return _read_text(file, kernels, threads)
        count, size = _COUNTS.unpack_from(head.ljust(_COUNTS.size, b"\xff"))
        is_common = size == _COMMON_RECORD.itemsize  # In the other layout that is the levels, at most 10.
        file.seek(_COUNTS.size * is_common)
        header = _checked(list(_HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\xff"))))
        data, record = file.read(), _COMMON_RECORD if is_common else _RECORD
    if len(data) % record.itemsize:
        raise ValueError("it is cut off within a node")
    records = np.frombuffer(data, record)
    if is_common and len(records) != count - 1:  # The root is counted, but not stored.
        raise ValueError(f"it is cut off or damaged: it counts {count - 1:,} nodes, and has {len(records):,}")
    weights = records["weight"].astype(float, copy=False)
    return header, Nodes(records["parent"], records["is_word"] > 0, records["descriptor"], weights)


def write(path: PathLike, header: Header, nodes: Nodes) -> None:
    """Write to exactly `path`, atomically: in binary if it ends in ``.bin``, and otherwise as text."""
    with atomic_write(path) as file:
        if Path(path).suffix.lower() == ".bin":
            file.write(_HEADER.pack(*header) + np.rec.fromarrays(list(nodes), dtype=_RECORD).tobytes())
            return
        file.write(" ".join(map(str, header)).encode())
        for start in range(0, len(nodes.parents), _LINES_AT_A_TIME):
            parents, is_word, descriptors, weights = (
                each[start : start + _LINES_AT_A_TIME] for each in nodes
            )
            rows = zip(
                np.column_stack([parents, is_word, descriptors]).tolist(), weights.tolist(), strict=True
            )
            # The last line has no newline, since ORB-SLAM3 would take what follows it for one more node.
            file.write("".join(f"\n{' '.join(map(str, row))} {weight!r}" for row, weight in rows).encode())
