"""Files of compiled code. Each ends with a hash, its *seal*, so a stale or truncated one is never loaded."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from senseline._base.files import atomic_write

_PACKAGE = Path(__file__).parents[1]
_SEAL_BYTES = 32
#: The folders that a subject's kernels draw on, besides their own.
_UNDER_BACK_ENDS = {
    "conv": ["network"],
    "doa": ["common", "estimation"],
    "orb": ["common"],
}


def folder() -> Path:
    """Return the folder in which GPU kernels and hardware simulators are cached."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("SENSELINE_CACHE_DIR") or user_cache_path("senseline")).absolute()


def sources_of(source: Path, layer: str) -> list[Path]:
    """Return the files that a kernel in the file `source` can use, with the package `layer` under it."""
    files, folders = [_PACKAGE / "targets.py"], [_PACKAGE / layer, source.parent]
    if subject := next((parent for parent in source.parents if parent.parent == _PACKAGE), None):
        files += subject.glob("*.py")
        folders += [subject / name for name in _UNDER_BACK_ENDS.get(subject.name, ())]
    return sorted(
        {*files, *(path for each in folders for kind in ("*.py", "*.txt") for path in each.rglob(kind))}
    )


@cache
def source_digest(source: Path, layer: str) -> bytes:
    """Return a digest of `sources_of`, so that editing one of them recompiles the kernel."""
    digest = hashlib.sha256()
    for path in sources_of(source, layer):
        digest.update(path.read_bytes())
    return digest.digest()


def read(path: Path, stamp: bytes = b"") -> bytes | None:
    """Return the code that `write` stored at `path` with the same `stamp`, or None if it is not intact."""
    with suppress(OSError):
        data = path.read_bytes()
        if hashlib.sha256(stamp + data[:-_SEAL_BYTES]).digest() == data[-_SEAL_BYTES:]:
            return data[:-_SEAL_BYTES]
    return None


def write(path: Path, code: bytes, stamp: bytes = b"") -> None:
    """Store `code` at `path` atomically, sealed together with `stamp`."""
    with atomic_write(path) as file:
        file.write(code + hashlib.sha256(stamp + code).digest())
