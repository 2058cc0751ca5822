"""All that the vector layer takes from Numba beyond its documented interface for extensions.

``tests/test_internals.py`` tries each of these, so that an upgrade of Numba which breaks one says so.
"""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core import serialize
from numba.core.caching import CompileResultCacheImpl
from numba.core.codegen import get_host_cpu_features as host_features
from numba.core.compiler_lock import global_compiler_lock as compiler_lock
from numba.core.types import Function
from numba.core.typing.templates import AbstractTemplate, infer_global, signature

__all__ = ["BARE", "SavedCode", "compiler_lock", "declare", "host_features"]

#: A function with these options uses no runtime, so it can neither allocate nor count references.
BARE = {"_nrt": False, "no_cfunc_wrapper": True}


def declare(function: Any, rule: Callable[..., Any]) -> None:
    """Give `function` the result type that `rule` gives its argument types, with constants as literals."""

    class Template(AbstractTemplate):
        key = function
        prefer_literal = True

        def generic(self, args: tuple[Any, ...], keywords: Any) -> Any:
            result = None if keywords else rule(*args)
            return None if result is None else signature(result, *args)

    infer_global(function, Function(Template))


class SavedCode:
    """Turns one function's machine code into bytes and back. No writable folder is a RuntimeError."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._format = CompileResultCacheImpl(function)
        self.folder = Path(self._format.locator.get_cache_path())

    def dump(self, dispatcher: Any) -> bytes:
        """Return the code of a Numba function that has been compiled for one signature."""
        [result] = dispatcher.overloads.values()
        return serialize.dumps(self._format.reduce(result))

    def restore(self, dispatcher: Any, code: bytes) -> None:
        """Give a Numba function the code that `dump` returned."""
        dispatcher.add_overload(self._format.rebuild(dispatcher.targetctx, pickle.loads(code)))
