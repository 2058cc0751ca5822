"""The disk cache of compiled kernels.

Numba's own watches only a function's file, and keeps an index that concurrent processes can
leave pointing at other code. Here a kernel has one file per processor, replaced atomically and
stamped with a digest of all the source that can go into it.
"""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba

from senseline._base import cache
from senseline.simd import numba_internals
from senseline.simd.current import TARGET
from senseline.simd.host import CPU_NAME, FEATURE_LIST

#: The kernels whose code this process could not keep.
UNSAVED: list[str] = []


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]


def _folders(source: Path) -> Iterator[Path]:
    """Yield the places for code in Numba's order: NUMBA_CACHE_DIR, beside the source, the user's cache."""
    own = f"{source.parent.name}_{_digest(str(source.parent))}"
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, own)
    yield source.parent / "__pycache__"
    yield numba_internals.user_cache() / own


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            return True
    return False


class KernelCache:
    """The saved machine code of one function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._source = Path(function.__code__.co_filename).absolute()
        versions = f"{numba.__version__} {llvmlite.__version__}"
        self._stamp = cache.source_digest(self._source, "simd") + versions.encode()
        start = f"{self._source.stem}.{function.__name__}.{sys.implementation.cache_tag}"
        # Code for this very processor is best, and that for the least one with its target will do.
        processors = (CPU_NAME, FEATURE_LIST), TARGET.least_processor()
        self._names = [
            f"{start}.{_digest(f'{name} {features} {TARGET}')}.kernel" for name, features in processors
        ]
        #: The first writable folder, if `load` has found one and no code.
        self.folder: Path | None = None

    def load(self, dispatcher: Any) -> bool:
        """Give the Numba function its saved code, and return False if that is missing, stale or damaged.

        Folders are read even if they cannot be written, as in a container that another user has built.
        """
        for folder in _folders(self._source):
            for name in self._names:
                if code := cache.read(folder / name, self._stamp):
                    numba_internals.restore(dispatcher, code)
                    return True
            if _is_writable(folder):
                self.folder = folder
                break
        return False

    def save(self, dispatcher: Any) -> None:
        """Keep the Numba function's code for later processes, if the disk lets us."""
        if self.folder:
            with suppress(OSError):
                return cache.write(
                    self.folder / self._names[0], numba_internals.dump(dispatcher), self._stamp
                )
        UNSAVED.append(self._names[0])
