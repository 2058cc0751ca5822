"""Calling a kernel on one thread at the least cost, or on several.

Its arguments are the ``id`` of the batch, its length and its stride; the ``id`` of the result; the addresses
of its tables, and of its scratch memory; the counters and flag that `parallel.share` describes; and last the
number of threads.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from senseline._base import parallel
from senseline.conv.interface import Runner
from senseline.conv.network.ops import Tensor
from senseline.simd import FORMS, WIDTH, Pointer, addresses, bytes_of, inline, recast, scratch, unchecked

# This is about 0.1 ms of work, which is what waking a thread can cost.
_PRODUCTS_PER_THREAD = int(400_000 * WIDTH / FORMS.quad_clocks)


def threads_for(products: int, threads: int | None) -> int:
    """Return how many of the `threads` that much work is worth."""
    worth = products // _PRODUCTS_PER_THREAD
    return min(parallel.thread_count(threads), worth) if worth > 1 else 1


@inline
def counters_of(identity: int, own: Pointer) -> Pointer:
    """Return the counters that have this ``id``, or for 0 the three at `own`, cleared."""
    own[0] = own[1] = own[2] = 0
    return recast(bytes_of(identity), np.int64) if identity else own


def runner(
    kernel: Callable[..., int],
    tables: Any,
    sizes: Any,
    result: Tensor,
    products: int,
    held: Any = None,
    refuse: Callable[[int], None] | None = None,
    in_teams: Callable[[np.ndarray, np.ndarray, int], int] | None = None,
) -> Runner:
    """Return a function that runs `kernel` on a batch. An image takes `products`, and gives a `result`.

    `tables` and `held` are kept alive, even for a helper that comes late. `refuse` gets any outcome but 0.
    `in_teams` is given a batch that has fewer images than threads, with its result and their number.
    """
    places, shape, dtype = addresses(tables), result.shape, result.dtype
    # A single image with little work takes a short way, on which even looking up a name shows.
    is_small, single, empty, take = products < 2 * _PRODUCTS_PER_THREAD, (1, *shape), np.empty, scratch.take
    kernel(id(places), 0, 0, id(places), places, take(sizes)[1], 0, True, 1)
    call = unchecked(kernel)

    def share(x: np.ndarray, out: np.ndarray, threads: int | None) -> int:
        count = threads_for(len(x) * products, threads)
        if in_teams and count > len(x) and (team := threads_for(products, threads)) > len(x):
            return in_teams(x, out, team)

        def job(counters: np.ndarray, waits: bool, alive: Any = (tables, held)) -> int:
            return call(
                id(x), len(x), x.strides[0], id(out), places, take(sizes)[1], id(counters), waits, count
            )

        return parallel.share(job, count)

    def run(x: np.ndarray, threads: int | None) -> np.ndarray:
        if is_small and len(x) == 1:
            out = empty(single, dtype)
            outcome = call(id(x), 1, 0, id(out), places, take(sizes)[1], 0, True, 1)
        else:
            outcome = share(x, out := empty((len(x), *shape), dtype), threads)
        if outcome and refuse:
            refuse(outcome)
        return out

    return run
