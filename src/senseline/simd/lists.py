"""Listing the set bits of masks that have many."""

import numpy as np

from senseline.simd import FORMS, WIDTH, Pointer, Table, append_lanes, inline, load_short, store

_STEP = 8
_PART = 2**_STEP - 1
_IS_SET = np.arange(2**_STEP)[:, None] >> np.arange(_STEP) & 1
_SET_BITS = Table(np.argsort(-_IS_SET, axis=1, kind="stable").astype(np.uint32))
_COUNTS = Table(_IS_SET.sum(axis=1).astype(np.uint8))


@inline
def _append_by_table(out: Pointer, mask: int, base: int) -> int:
    count = 0
    for first in range(0, WIDTH, _STEP):
        part = mask >> first & _PART
        store(out + count, load_short(_SET_BITS + part * _STEP, _STEP) + (base + first))
        count += _COUNTS[part]
    return count


#: Do what `append_lanes` does for a mask of `WIDTH` bits, of which many are set.
append_dense = append_lanes if FORMS.has_compress else _append_by_table
