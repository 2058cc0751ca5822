"""Decorators that compile functions: `kernel` for what Python calls, `inline` and `routine` for the rest.

Compiled code allocates nothing and raises nothing. It never uses fast-math, so its results are the
same on every processor unless it calls `fma`.
"""

import logging
import os
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.extending import register_jitable

from senseline.backends import Unavailable
from senseline.simd import host
from senseline.simd.cache import KernelCache
from senseline.simd.current import TARGET
from senseline.simd.numba_internals import BARE, StageCompiler, compiler_lock, entry_point
from senseline.simd.signatures import argument_types

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_OPTIONS = {"error_model": "numpy", "boundscheck": False, **BARE}
_STAGE = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": StageCompiler}
_log = logging.getLogger("senseline")

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit a lock that nobody releases.
    os.register_at_fork(
        before=compiler_lock.acquire,
        after_in_parent=compiler_lock.release,
        after_in_child=compiler_lock.release,
    )


def inline(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a small function into each of its callers."""
    return cast(Callable[Arguments, Result], numba.njit(function, forceinline=True, **_STAGE))


def routine(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a stage that only compiled code calls."""
    return cast(Callable[Arguments, Result], numba.njit(function, **_STAGE))


def anywhere(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let compiled code call a small function, which stays plain Python for other callers."""
    return cast(Callable[Arguments, Result], register_jitable(forceinline=True, **_STAGE)(function))


#: Each kernel's module, with the function that loads or compiles it.
_KERNELS: list[tuple[str, Callable[[], None]]] = []


def kernel(
    title: str, strided: bool = False
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Compile a function that Python calls, for the types of its annotations. It runs without the GIL.

    The first call loads the machine code from the cache, or announces `title` and compiles it.
    Arrays are contiguous, except that with `strided` the first may have any layout.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
        ready = False

        def load() -> None:
            if not TARGET.runs_on(host.best_target()):
                raise Unavailable(f"the target is {TARGET}, and this processor has only {host.best_target()}")
            with compiler_lock:
                if dispatcher.overloads:
                    return
                cache = KernelCache(function)
                if not cache.load(dispatcher):
                    note = (
                        "first use only"
                        if cache.folder
                        else "set NUMBA_CACHE_DIR to a writable folder to keep it"
                    )
                    _log.warning("senseline: compiling %s for this processor (%s)", title, note)
                    first, *others = argument_types(function)
                    dispatcher.compile((first.copy(layout="A") if strided else first, *others))
                    cache.save(dispatcher)
                dispatcher.disable_compile()

        @wraps(function)
        def call(*arguments: object) -> Any:
            nonlocal ready
            if not ready:
                load()
                ready = True
            return dispatcher(*arguments)

        vars(call)["dispatcher"] = dispatcher
        _KERNELS.append((function.__module__, load))
        return cast(Callable[Arguments, Result], call)

    return decorate


def prepare(packages: tuple[str, ...]) -> None:
    """Load or compile the kernels that have been imported from these packages, and run none."""
    for module, load in _KERNELS:
        if module.startswith(packages):
            load()


def unchecked(called: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Return a `kernel` that has been called once in a form that checks no types, and so costs less."""
    return entry_point(vars(called)["dispatcher"])
