"""The disk cache of compiled kernels.

Numba's own watches only a function's file, and keeps an index that concurrent processes can
leave pointing at other code. Here a kernel has one file per processor, replaced atomically and
stamped with a digest of all the source that can go into it. Numba still chooses the folder:
NUMBA_CACHE_DIR, else beside the source, else the user's cache folder.
"""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba

from senseline._base import cache
from senseline.simd.current import TARGET
from senseline.simd.host import CPU_NAME, FEATURE_LIST
from senseline.simd.numba_internals import SavedCode


class KernelCache:
    """The saved machine code of one function. `path` is None if no folder is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        source = Path(function.__code__.co_filename)
        versions = f"{numba.__version__} {llvmlite.__version__}"
        self._stamp = cache.source_digest(source, "simd") + versions.encode()
        try:
            self._code = SavedCode(function)
        except RuntimeError:
            self.path = None
            return
        processor = hashlib.sha256(f"{CPU_NAME} {FEATURE_LIST} {TARGET}".encode()).hexdigest()[:12]
        name = f"{source.stem}.{function.__name__}.{sys.implementation.cache_tag}.{processor}.kernel"
        self.path = self._code.folder / name

    def load(self, dispatcher: Any) -> bool:
        """Give the Numba function its saved code, and return False if that is missing, stale or damaged."""
        if code := cache.read(self.path, self._stamp) if self.path else None:
            self._code.restore(dispatcher, code)
        return bool(code)

    def save(self, dispatcher: Any) -> None:
        """Keep the Numba function's code for later processes, if the disk lets us."""
        if self.path:
            with suppress(OSError):
                cache.write(self.path, self._code.dump(dispatcher), self._stamp)
