"""The compiled side of `parallel.share`."""

from senseline.simd.jit import inline
from senseline.simd.memory import fetch_add
from senseline.simd.types import Pointer


@inline
def claim(counters: Pointer, pieces: int) -> int:
    """Take the next `pieces`, and return the index of the first."""
    return fetch_add(counters, pieces)


@inline
def finish(counters: Pointer, pieces: int) -> None:
    """Count `pieces` as done."""
    fetch_add(counters + 1, pieces)


@inline
def wait_for(counters: Pointer, total: int) -> None:
    """Spin until `total` pieces are done."""
    while fetch_add(counters + 1, 0) < total:
        pass
