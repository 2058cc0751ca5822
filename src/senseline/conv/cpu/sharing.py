"""Calling a kernel on one thread at the least cost, or on several.

Its arguments are the ``id`` of the batch, its length and its stride; the ``id`` of the result; the addresses
of its tables, and of its scratch memory; and then the counters and flag that `parallel.share` describes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from senseline import parallel
from senseline.simd import Pointer, addresses, bytes_of, inline, recast, scratch

_PRODUCTS_PER_THREAD = 50_000_000  # This is about 0.1 ms of work, which is what waking a thread can cost.


@inline
def counters_of(identity: int, own: Pointer) -> Pointer:
    """Return the counters that have this ``id``, or for 0 the three at `own`, cleared."""
    own[0] = own[1] = own[2] = 0
    return recast(bytes_of(identity), np.int64) if identity else own


def launcher(
    kernel: Callable[..., int], tables: Any, sizes: Any, products: int, alive: Any = None
) -> Callable[[np.ndarray, np.ndarray, int | None], int]:
    """Return a function from a batch, its result and the threads to the outcome. An image has `products`.

    The function keeps `tables` alive, and so does a helper that comes late. So too for `alive`.
    """
    places, fewest_shared = addresses(tables), 2 * _PRODUCTS_PER_THREAD // max(products, 1)

    def launch(x: np.ndarray, out: np.ndarray, threads: int | None) -> int:
        if len(x) <= fewest_shared:
            return kernel(id(x), len(x), x.strides[0], id(out), places, scratch.take(sizes)[1], 0, True)

        def job(counters: np.ndarray, waits: bool, held: Any = (tables, alive)) -> int:
            memory = scratch.take(sizes)[1]
            return kernel(id(x), len(x), x.strides[0], id(out), places, memory, id(counters), waits)

        return parallel.share(
            job, min(parallel.thread_count(threads), len(x) * products // _PRODUCTS_PER_THREAD)
        )

    return launch
