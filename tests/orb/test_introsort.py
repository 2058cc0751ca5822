"""Both sorts against the order that GCC's ``std::sort`` gave, ties included.

Each line of the data holds keys, then the indices that g++ 12 sorted by them. The last keys come
from McIlroy's adversary for quicksort, which forces the heapsort fallback.
"""

import json
from pathlib import Path

import numba
import numpy as np
import pytest

from senseline.orb.cpu.introsort import sort
from senseline.orb.reference.introsort import argsort
from senseline.simd import pointer

CASES = (Path(__file__).with_name("data") / "std-sort.jsonl").read_text().splitlines()


@numba.njit
def cpu_sort(keys, items):
    sort(pointer(keys), pointer(items), len(keys))


@pytest.mark.parametrize(("keys", "order"), [*map(json.loads, CASES)], ids=range(len(CASES)))
def test_equals_std_sort(keys, order):
    assert argsort(keys) == order
    items = np.arange(len(keys), dtype=np.int32)
    cpu_sort(np.array(keys, np.int64), items)
    assert items.tolist() == order
