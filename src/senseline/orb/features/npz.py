"""The ``.npz`` files that hold features. Arrays may be added to the format without a new version."""

import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from senseline._base.files import PathLike, atomic_write

FORMAT_VERSION = 1

#: A zip file states the same facts before each member and in its entry of the directory: the version, the
#: date, the CRC, the two sizes and the name's length. All other fields of these records are zero.
_FACTS, _ENTRY, _END = (
    struct.Struct("<H6xHIIIH2x"),
    struct.Struct("<4sH26s10xI"),
    struct.Struct("<4s4xHHII2x"),
)
_ZIP_VERSION, _FIRST_DATE, _MOST_BYTES = 20, 0x21, 3 << 30


@lru_cache(maxsize=1024)
def _header(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    """Return the start of an ``.npy`` file. Making these anew would take most of the time of saving."""
    header = BytesIO()
    fields = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def _zipped(members: dict[bytes, bytes]) -> bytes:
    """Return a zip file of uncompressed members. `zipfile` would take a tenth of a frame's whole time."""
    if sum(map(len, members.values())) > _MOST_BYTES:
        raise ValueError(f"the results are over the limit of {_MOST_BYTES >> 30} GiB for one file")
    parts, directory, offset = [], b"", 0
    for name, data in members.items():
        facts = _FACTS.pack(_ZIP_VERSION, _FIRST_DATE, zlib.crc32(data), len(data), len(data), len(name))
        directory += _ENTRY.pack(b"PK\1\2", _ZIP_VERSION, facts, offset) + name
        parts += [head := b"PK\3\4" + facts + name, data]
        offset += len(head) + len(data)
    end = _END.pack(b"PK\5\6", len(members), len(members), len(directory), offset)
    return b"".join([*parts, directory, end])


def write(path: PathLike, arrays: dict[str, Any]) -> None:
    """Write the named `arrays` and the format's version to exactly `path`, atomically."""
    members = {}
    for name, value in (arrays | {"format_version": FORMAT_VERSION}).items():
        array = np.asarray(value)
        members[f"{name}.npy".encode()] = _header(array.dtype, array.shape) + array.tobytes()
    content = _zipped(members)
    with atomic_write(path) as file:
        file.write(content)


def holds(path: Path, name: str, but: str = "") -> bool:
    """Return whether a file is just as `write` left it, and has the array `name` but not the array `but`.

    NumPy and other programs lay a zip file out otherwise, so that shows whether one has been saved again.
    """
    members = {}
    with path.open("rb") as file:
        while len(head := file.read(4 + _FACTS.size)) == 4 + _FACTS.size and head.startswith(b"PK\3\4"):
            version, _, _, size, _, name_length = _FACTS.unpack(head[4:])
            if version != _ZIP_VERSION or file.tell() + size > _MOST_BYTES:
                return False
            member = file.read(name_length)
            members[member] = file.read(size)
    fits = f"{name}.npy".encode() in members and f"{but}.npy".encode() not in members
    return fits and _zipped(members) == path.read_bytes()


@contextmanager
def opened(path: PathLike, what: str) -> Iterator[Mapping[str, np.ndarray]]:
    """Open a file of `what`. Any fault in its contents, also within the block, becomes a ValueError."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            if (version := int(stored["format_version"])) > FORMAT_VERSION:
                raise ValueError(f"its format, version {version}, needs a newer senseline")
            yield stored
    except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"cannot read {path} as an .npz file of {what}: {error}") from error
