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
import numpy as np
from numba.extending import register_jitable

from senseline.backends import Unavailable
from senseline.simd import host
from senseline.simd.cache import KernelCache
from senseline.simd.current import TARGET
from senseline.simd.numba_internals import BARE, StageCompiler, compiler_lock, entry_point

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


def _general_type(argument: object, strided: bool) -> Any:
    """Return the type to compile for.

    Arrays count as read-only, which admits writable ones too. Kernels write through pointers.
    """
    kind = numba.typeof(argument)
    if not isinstance(argument, np.ndarray):
        return kind
    return kind.copy(readonly=True, layout="A") if strided else kind.copy(readonly=True)


def kernel(
    title: str, strided: bool = False
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Compile a function that Python calls, always with the same types. It runs without the GIL.

    The first call loads the machine code from the cache, or announces `title` and compiles it.
    Arrays are contiguous, except that with `strided` the first may have any layout.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
        ready = False

        def prepare(arguments: tuple[object, ...]) -> None:
            if not TARGET.runs_on(host.best_target()):
                raise Unavailable(f"the target is {TARGET}, and this processor has only {host.best_target()}")
            cache = KernelCache(function)
            if not cache.load(dispatcher):
                note = (
                    "first use only" if cache.path else "set NUMBA_CACHE_DIR to a writable folder to keep it"
                )
                _log.warning("senseline: compiling %s for this processor (%s)", title, note)
                signature = tuple(
                    _general_type(each, strided and not place) for place, each in enumerate(arguments)
                )
                dispatcher.compile(signature)
                cache.save(dispatcher)
            dispatcher.disable_compile()

        @wraps(function)
        def call(*arguments: object) -> Any:
            nonlocal ready
            if not ready:
                with compiler_lock:
                    if not ready:
                        prepare(arguments)
                        ready = True
            return dispatcher(*arguments)

        vars(call)["dispatcher"] = dispatcher
        return cast(Callable[Arguments, Result], call)

    return decorate


def unchecked(called: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Return a `kernel` that has been called once in a form that checks no types, and so costs less."""
    return entry_point(vars(called)["dispatcher"])
