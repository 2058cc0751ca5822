"""The ``.npz`` files that hold features. Arrays may be added to the format without a new version."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from senseline.files import PathLike, atomic_write

FORMAT_VERSION = 1


def write(path: PathLike, arrays: dict[str, Any]) -> None:
    """Write the named `arrays` and the format's version to exactly `path`, atomically."""
    content = BytesIO()  # A zip file that fails on a full disk complains again when it is freed.
    np.savez(content, **arrays, format_version=FORMAT_VERSION)
    with atomic_write(path) as file:
        file.write(content.getbuffer())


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
