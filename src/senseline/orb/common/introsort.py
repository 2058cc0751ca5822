"""The unstable phase of GCC's ``std::sort``, in place, for compiled code.

``reference/introsort.py`` explains why the order of equal keys matters.
"""

from collections.abc import Callable
from typing import Any

#: After the unstable phase every key is nearer than this to its place, and a stable sort finishes the job.
SHORT = 16
#: The length of the two stacks that hold the ranges still to be partitioned.
DEEPEST = 64


def compiled(inline: Callable[..., Any]) -> Callable[[Any, Any, int, Any, Any], None]:
    """Return ``arrange(keys, items, count, stack, other_stack)``, compiled by the decorator `inline`."""

    @inline
    def swap(keys: Any, items: Any, a: int, b: int) -> None:
        keys[a], keys[b], items[a], items[b] = keys[b], keys[a], items[b], items[a]

    @inline
    def heapsort(keys: Any, items: Any, start: int, count: int) -> None:
        top, end = count // 2, count
        while end > 1:
            if top:  # The heap is still being built.
                top -= 1
            else:
                end -= 1
                swap(keys, items, start, start + end)
            place = top
            while 2 * place + 1 < end:
                child = 2 * place + 1
                if child + 1 < end and keys[start + child + 1] >= keys[start + child]:
                    child += 1
                swap(keys, items, start + place, start + child)
                place = child
            while place > top and keys[start + ((place - 1) >> 1)] < keys[start + place]:
                swap(keys, items, start + place, start + ((place - 1) >> 1))
                place = (place - 1) >> 1

    @inline
    def partition(keys: Any, items: Any, start: int, stop: int) -> int:
        left, middle, right = start + 1, (start + stop) >> 1, stop - 1
        a, b, c = keys[left], keys[middle], keys[right]
        if a < b:
            median = middle if b < c else right if a < c else left
        else:
            median = left if a < c else right if b < c else middle
        swap(keys, items, start, median)
        pivot = keys[start]
        while True:
            while keys[left] < pivot:
                left += 1
            while pivot < keys[right]:
                right -= 1
            if left >= right:
                return left
            swap(keys, items, left, right)
            left, right = left + 1, right - 1

    @inline
    def arrange(keys: Any, items: Any, count: int, stops: Any, depths: Any) -> None:
        stops[0], depths[0] = count, 0  # These are stacks of the ranges still to do.
        while count >> (depths[0] // 2 + 1):
            depths[0] += 2
        start, top = 0, 0
        while top >= 0:
            if stops[top] - start > SHORT and depths[top]:
                depths[top] -= 1
                stops[top + 1], depths[top + 1] = partition(keys, items, start, stops[top]), depths[top]
                top += 1
                continue
            if stops[top] - start > SHORT:
                heapsort(keys, items, start, stops[top] - start)
            start, top = stops[top], top - 1

    return arrange
