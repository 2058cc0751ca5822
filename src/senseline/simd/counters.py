"""The compiled side of `parallel.share`."""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function

from senseline.simd.current import FORMS
from senseline.simd.jit import inline
from senseline.simd.memory import fetch_add
from senseline.simd.operations import Emitter, Operand, operation
from senseline.simd.types import Pointer

_SPINS = 200  # After this many looks, which take some microseconds, a waiting thread offers its core.
_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


@operation(lambda address: types.int64, int)
def _read(emit: Emitter, address: Operand) -> Any:
    """Read an int64 that another thread writes. What that wrote before is seen too."""
    return emit.builder.load_atomic(address.value, "acquire", 8)


@operation(lambda: types.none, type(None))
def _pause(emit: Emitter) -> None:
    FORMS.pause(emit)


@operation(lambda: types.int32, int)
def _offer_core(emit: Emitter) -> Any:
    """Let any other thread that is ready run in this one's place."""
    function = get_or_insert_function(emit.builder.module, ir.FunctionType(ir.IntType(32), []), _YIELD)
    return emit.builder.call(function, [])


@inline
def claim(counters: Pointer, pieces: int) -> int:
    """Take the next `pieces`, and return the index of the first."""
    return fetch_add(counters, pieces)


@inline
def finish(counters: Pointer, pieces: int) -> None:
    """Count `pieces` as done."""
    fetch_add(counters + 1, pieces)


@inline
def own_counters(counters: Pointer) -> Pointer:
    """Return the counters that are for the job's own use."""
    return counters + 2


@inline
def is_raised(counter: Pointer) -> bool:
    """Return whether a counter has left zero. Unlike a claim, this leaves it in its writer's cache."""
    return _read(counter) != 0


@inline
def wait_until(counter: Pointer, least: int) -> None:
    """Wait until other threads have raised `counter` to `least`. One of them may need this very core."""
    looks = 0
    while _read(counter) < least:
        _pause()
        looks += 1
        if looks > _SPINS:
            _offer_core()


@inline
def wait_for(counters: Pointer, total: int) -> None:
    """Wait until `total` pieces are done."""
    wait_until(counters + 1, total)
