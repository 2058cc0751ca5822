"""DBoW2's text files, and two binary layouts from forks of ORB-SLAM."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from senseline._base import parallel
from senseline._base.files import PathLike, atomic_write
from senseline.orb.common import dbow2
from senseline.orb.common.dbow2 import Header
from senseline.orb.interface import Nodes, Words

_PIECE_BYTES, _LONGEST_LINE, _LINES_AT_A_TIME = 1 << 20, 1 << 16, 10_000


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


def _read_text(file: BinaryIO, start: int, kernels: Words, threads: int) -> Nodes:
    parts = [kernels.parse_nodes(b"")]  # The kernel compiles on this thread, where Ctrl-C can stop it.
    for part in parallel.stream(kernels.parse_nodes, _pieces(file), threads):
        if part is None:
            line = _first_bad_line(file, start, kernels)
            raise ValueError(f"line {line:,} is not a node: a parent, a flag, 32 bytes and a weight")
        parts.append(part)
    return Nodes._make(map(np.concatenate, zip(*filter(None, parts), strict=True)))


def read(path: PathLike, kernels: Words, threads: int) -> tuple[Header, Nodes]:
    """Return the contents of a file of any kind, whatever its name."""
    with Path(path).open("rb") as file:
        head, fields = file.read(dbow2.HEAD_BYTES), [0] * dbow2.HEAD_FIELDS
        if (layout := dbow2.read_head(head, len(head), fields)) == dbow2.UNKNOWN:
            raise ValueError(
                "it does not begin as a DBoW2 vocabulary does, with its branches, levels, scoring and "
                "weighting; if it is an archive, unpack it"
            )
        header, start, stated = Header(*fields[: dbow2.START]), fields[dbow2.START], fields[dbow2.STATED]
        file.seek(start)
        if layout == dbow2.TEXT:
            return header, _read_text(file, start, kernels, threads)
        data, record = file.read(), dbow2.RECORDS[layout]
    if len(data) % record.itemsize:
        raise ValueError("it is cut off within a node")
    records = np.frombuffer(data, record)
    if 0 <= stated != len(records):
        raise ValueError(f"it is cut off or damaged: it counts {stated:,} nodes, and has {len(records):,}")
    weights = records["weight"].astype(float, copy=False)
    return header, Nodes(records["parent"], records["is_word"] > 0, records["descriptor"], weights)


def write(path: PathLike, header: Header, nodes: Nodes) -> None:
    """Write to exactly `path`, atomically: in binary if it ends in ``.bin``, and otherwise as text."""
    with atomic_write(path) as file:
        if Path(path).suffix.lower() == ".bin":
            file.write(struct.pack("<4i", *header))
            file.write(np.rec.fromarrays(list(nodes), dtype=dbow2.RECORDS[dbow2.RARE]).tobytes())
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
