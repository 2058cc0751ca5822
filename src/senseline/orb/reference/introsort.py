"""An unstable sort that orders equal keys as GCC's ``std::sort`` does: that order reaches the output."""

from collections.abc import Sequence
from typing import Any

_SHORT = 16  # Ranges up to this long are left to the final, stable pass.


def argsort(keys: Sequence[Any]) -> list[int]:
    """Return the indices that put `keys` in ascending order."""
    order = _arrange(list(range(len(keys))), keys, 2 * (len(keys).bit_length() - 1))
    return sorted(order, key=keys.__getitem__)


def _arrange(items: list[int], keys: Sequence[Any], depth: int) -> list[int]:
    """Partition around medians of three until the parts are short, or `depth` runs out."""
    if len(items) <= _SHORT:
        return items
    if depth == 0:
        return _heapsort(items, keys)

    second, middle, last = 1, len(items) // 2, len(items) - 1
    a, b, c = (keys[items[place]] for place in (second, middle, last))
    if a < b:
        median = middle if b < c else last if a < c else second
    else:
        median = second if a < c else last if b < c else middle
    items[0], items[median] = items[median], items[0]

    pivot, left, right = keys[items[0]], second, last
    while True:
        while keys[items[left]] < pivot:
            left += 1
        while pivot < keys[items[right]]:
            right -= 1
        if left >= right:
            return _arrange(items[:left], keys, depth - 1) + _arrange(items[left:], keys, depth - 1)
        items[left], items[right] = items[right], items[left]
        left, right = left + 1, right - 1


def _heapsort(heap: list[int], keys: Sequence[Any]) -> list[int]:
    def settle(top: int, end: int) -> None:
        # The item sinks to a leaf along the larger children (the right of equals), then rises to its place.
        place = top
        while (child := 2 * place + 1) < end:
            if child + 1 < end and keys[heap[child + 1]] >= keys[heap[child]]:
                child += 1
            heap[place], heap[child], place = heap[child], heap[place], child
        while place > top and keys[heap[parent := (place - 1) // 2]] < keys[heap[place]]:
            heap[place], heap[parent], place = heap[parent], heap[place], parent

    for top in reversed(range(len(heap) // 2)):
        settle(top, len(heap))
    for end in reversed(range(1, len(heap))):
        heap[0], heap[end] = heap[end], heap[0]
        settle(0, end)
    return heap
