"""An in-place sort that orders equal keys as GCC's ``std::sort`` does. The reference explains the steps."""

import numpy as np

from senseline.simd import Pointer, inline, routine, stack

_SHORT = 16
_DEEPEST = 64


@inline
def _swap(keys: Pointer, items: Pointer, a: int, b: int) -> None:
    keys[a], keys[b], items[a], items[b] = keys[b], keys[a], items[b], items[a]


@routine
def _heapsort(keys: Pointer, items: Pointer, count: int) -> None:
    top, end = count // 2, count
    while end > 1:
        if top:  # still building the heap
            top -= 1
        else:
            end -= 1
            _swap(keys, items, 0, end)
        place = top
        while 2 * place + 1 < end:
            child = 2 * place + 1
            if child + 1 < end and keys[child + 1] >= keys[child]:
                child += 1
            _swap(keys, items, place, child)
            place = child
        while place > top and keys[(place - 1) >> 1] < keys[place]:
            _swap(keys, items, place, (place - 1) >> 1)
            place = (place - 1) >> 1


@inline
def _partition(keys: Pointer, items: Pointer, start: int, stop: int) -> int:
    left, middle, right = start + 1, (start + stop) >> 1, stop - 1
    a, b, c = keys[left], keys[middle], keys[right]
    if a < b:
        median = middle if b < c else right if a < c else left
    else:
        median = left if a < c else right if b < c else middle
    _swap(keys, items, start, median)
    pivot = keys[start]
    while True:
        while keys[left] < pivot:
            left += 1
        while pivot < keys[right]:
            right -= 1
        if left >= right:
            return left
        _swap(keys, items, left, right)
        left, right = left + 1, right - 1


@routine
def sort(keys: Pointer, items: Pointer, count: int) -> None:
    """Sort `count` keys ascending, and move `items` with them."""
    stops, depths = stack(np.int64, _DEEPEST), stack(np.int64, _DEEPEST)  # of the ranges still to do
    stops[0], depths[0] = count, 0
    while count >> (depths[0] // 2 + 1):
        depths[0] += 2
    start, top = 0, 0
    while top >= 0:
        if stops[top] - start > _SHORT and depths[top]:
            depths[top] -= 1
            stops[top + 1], depths[top + 1] = _partition(keys, items, start, stops[top]), depths[top]
            top += 1
            continue
        if stops[top] - start > _SHORT:
            _heapsort(keys + start, items + start, stops[top] - start)
        start, top = stops[top], top - 1

    for index in range(1, count):  # insertion is stable, and nothing has far to go
        key, item, place = keys[index], items[index], index
        while place and key < keys[place - 1]:
            keys[place], items[place] = keys[place - 1], items[place - 1]
            place -= 1
        keys[place], items[place] = key, item
