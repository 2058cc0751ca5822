"""An in-place sort that orders equal keys as GCC's ``std::sort`` does."""

import numpy as np

from senseline.orb.common.introsort import DEEPEST, compiled
from senseline.simd import Pointer, inline, routine, stack

_arrange = compiled(inline)


@routine
def sort(keys: Pointer, items: Pointer, count: int) -> None:
    """Sort `count` keys ascending, and move `items` with them."""
    _arrange(keys, items, count, stack(np.int64, DEEPEST), stack(np.int64, DEEPEST))
    for index in range(1, count):  # Insertion sort is stable, and no key has far to go.
        key, item, place = keys[index], items[index], index
        while place and key < keys[place - 1]:
            keys[place], items[place] = keys[place - 1], items[place - 1]
            place -= 1
        keys[place], items[place] = key, item
