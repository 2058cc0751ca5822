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
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import CompileResultCacheImpl

from senseline import cache
from senseline.simd.target import CPU_NAME, FEATURE_LIST


class KernelCache:
    """The saved machine code of one function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        source = Path(function.__code__.co_filename)
        versions = f"{numba.__version__} {llvmlite.__version__}"
        self._stamp = cache.source_digest(source, "simd") + versions.encode()
        try:
            self._format = CompileResultCacheImpl(function)
        except RuntimeError:  # no folder is writable
            self.path = None
            return
        processor = hashlib.sha256(f"{CPU_NAME} {FEATURE_LIST}".encode()).hexdigest()[:12]
        name = f"{source.stem}.{function.__name__}.{sys.implementation.cache_tag}.{processor}.kernel"
        self.path = Path(self._format.locator.get_cache_path()) / name

    def load(self, context: Any) -> Any:
        """Numba's compile result, or None where the file is missing, stale or damaged."""
        payload = cache.read(self.path, self._stamp) if self.path else None
        return payload and self._format.rebuild(context, pickle.loads(payload))

    def save(self, result: Any) -> None:
        """Keep `result` for later processes, if the disk lets us."""
        if self.path:
            with suppress(OSError):
                cache.write(self.path, numba.core.serialize.dumps(self._format.reduce(result)), self._stamp)
