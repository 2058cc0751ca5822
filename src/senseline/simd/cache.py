"""The disk cache of compiled kernels.

Numba's own watches only a function's file, and keeps an index that concurrent processes can
leave pointing at other code. Here a kernel has one file per processor, replaced atomically and
stamped with a digest of all the source that can go into it. Numba still chooses the folder:
NUMBA_CACHE_DIR, else beside the source, else the user's cache folder.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import CompileResultCacheImpl

from senseline.files import atomic_write
from senseline.simd.target import CPU_NAME, FEATURE_LIST

_PACKAGE = Path(__file__).parent.parent


@cache
def source_digest(*folders: Path) -> bytes:
    """A digest of the code and tables under `folders`, and of the compiler's version."""
    digest = hashlib.sha256(f"{numba.__version__} {llvmlite.__version__}".encode())
    for folder in folders:
        for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.txt")]):
            digest.update(path.read_bytes())
    return digest.digest()


class KernelCache:
    """The saved machine code of one function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        source = Path(function.__code__.co_filename)
        subject = next((folder for folder in source.parents if folder.parent == _PACKAGE), source.parent)
        self._stamp = source_digest(_PACKAGE / "simd", subject)
        try:
            self._format = CompileResultCacheImpl(function)
        except RuntimeError:  # no folder is writable
            self.path = None
            return
        processor = hashlib.sha256(f"{CPU_NAME} {FEATURE_LIST}".encode()).hexdigest()[:12]
        name = f"{source.stem}.{function.__name__}.{sys.implementation.cache_tag}.{processor}.kernel"
        self.path = Path(self._format.locator.get_cache_path()) / name

    def _seal(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._stamp + payload).digest()

    def load(self, context: Any) -> Any:
        """Numba's compile result, or None where the file is missing, stale or damaged."""
        if self.path:
            with suppress(OSError):
                data = self.path.read_bytes()
                if data[:32] == self._seal(data[32:]):
                    return self._format.rebuild(context, pickle.loads(data[32:]))
        return None

    def save(self, result: Any) -> None:
        """Keep `result` for later processes, if the disk lets us."""
        if self.path:
            payload = numba.core.serialize.dumps(self._format.reduce(result))
            with suppress(OSError), atomic_write(self.path) as file:
                file.write(self._seal(payload) + payload)
