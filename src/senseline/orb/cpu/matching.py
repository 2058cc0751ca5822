"""Nearest neighbours by Hamming distance.

The second set is transposed, so that a vector holds the same four bytes of several descriptors.
A distance and an index share a lane, ``distance << 23 | index``, so one minimum finds the
nearest and breaks ties.
"""

from typing import Any, NamedTuple

import numpy as np

from senseline._base import parallel
from senseline.orb.common.constants import DESCRIPTOR_BYTES
from senseline.orb.interface import Neighbours
from senseline.simd import (
    I8,
    I16,
    U8,
    U32,
    Pointer,
    UInt32s,
    anywhere,
    dot_pairs,
    equal,
    kernel,
    load,
    maximum,
    minimum,
    pointer,
    popcount,
    recast,
    routine,
    scratch,
    select,
    smallest,
    splat,
    stack,
    store,
    unpack,
    view,
)

_LANES = U32.lanes
_WORDS = DESCRIPTOR_BYTES // 4
_INDEX_BITS = 23
_INDEX = (1 << _INDEX_BITS) - 1
_NOTHING = 2**32 - 1
_PAIRS_PER_THREAD = 1_000_000


class SearchWork(NamedTuple):
    """The scratch memory of a search."""

    blocks: UInt32s
    back: UInt32s  # For each row of the second set, this is its nearest so far.


@anywhere
def search_sizes(rows: int) -> SearchWork:
    """Return the sizes of the scratch memory for a second set of that many `rows`."""
    return SearchWork((rows + _LANES) * (_WORDS + 1), rows + _LANES)


@anywhere
def split_key(key: Any) -> tuple[Any, Any]:
    """Return the index and the distance that share `key`."""
    return key & _INDEX, key >> _INDEX_BITS


@routine
def search(
    a: Pointer,
    first: int,
    last: int,
    b: Pointer,
    length: int,
    least: Pointer,
    second: Pointer,
    work: SearchWork,
) -> None:
    """Compare rows `first` to `last` of `a` with the `length` rows of `b`."""
    blocks, back = work
    # Each block is eight vectors of words, then one of indices. Padding gets an index that loses to all.
    padded = (length + _LANES - 1) // _LANES * _LANES
    for row in range(padded):
        lane = blocks + (row - row % _LANES) * (_WORDS + 1) + row % _LANES
        words = recast(b, np.uint32) + min(row, length - 1) * _WORDS
        for word in range(_WORDS):
            lane[word * _LANES] = words[word]
        lane[_WORDS * _LANES] = row if row < length else _NOTHING
        back[row] = _NOTHING

    query = stack(U32, _WORDS)
    for row in range(first, last):
        for word in range(_WORDS):
            query[word] = splat(U32, recast(a, np.uint32)[row * _WORDS + word])
        best = runner_up = splat(U32, _NOTHING)
        for start in range(0, padded, _LANES):
            block = blocks + start * (_WORDS + 1)
            differing = splat(U8, 0)
            for word in range(_WORDS):
                differing += popcount(view(load(block + word * _LANES) ^ query[word], U8))
            distance = view(dot_pairs(dot_pairs(differing, splat(I8, 1)), splat(I16, 1)), U32) << _INDEX_BITS
            key = distance | load(block + _WORDS * _LANES)
            best, runner_up = minimum(best, key), minimum(runner_up, maximum(best, key))
            store(back + start, minimum(load(back + start), distance | row))
        least[row] = winner = smallest(best)
        second[row] = smallest(select(equal(best, winner), runner_up, best)) >> _INDEX_BITS


@kernel("descriptor matching")
def _search(
    a: np.ndarray,
    first: int,
    last: int,
    b: np.ndarray,
    least: np.ndarray,
    second: np.ndarray,
    memory: np.ndarray,
) -> None:
    work = unpack(SearchWork, memory)
    search(pointer(a), first, last, pointer(b), len(b), pointer(least), pointer(second), work)


def nearest(a: np.ndarray, b: np.ndarray, threads: int) -> Neighbours:
    """Return each row's nearest in the other set, and for the rows of `a` the two least distances."""
    least, second = np.empty(len(a), np.uint32), np.empty(len(a), np.int32)

    def search_part(rows: tuple[int, int]) -> np.ndarray:
        work, memory = scratch.take(search_sizes(len(b)))
        _search(a, *rows, b, least, second, memory)
        return np.array(work.back[: len(b)])

    parts = parallel.spans(len(a), min(threads, len(a) * len(b) // _PAIRS_PER_THREAD))
    back = np.minimum.reduce(parallel.apply(search_part, parts, threads))
    index, distance = split_key(least)
    return Neighbours(index.view(np.int32), distance.view(np.int32), second, split_key(back)[0])
