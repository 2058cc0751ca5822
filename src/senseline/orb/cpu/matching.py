"""Nearest neighbours by Hamming distance.

The second set is transposed, so that a vector holds the same four bytes of several descriptors.
A distance and an index share a lane, ``distance << 23 | index``, so one minimum finds the
nearest and breaks ties.
"""

from typing import NamedTuple

import numpy as np

from senseline import parallel
from senseline.orb.interface import Neighbours
from senseline.orb.tables import DESCRIPTOR_BYTES
from senseline.simd import (
    I8,
    I16,
    U8,
    U32,
    UInt32s,
    dot_pairs,
    equal,
    kernel,
    load,
    maximum,
    minimum,
    pointer,
    popcount,
    recast,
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


class _Work(NamedTuple):
    blocks: UInt32s
    back: UInt32s  # For each row of the second set, this is its nearest so far.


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
    """Compare rows `first` to `last` of `a` with all of `b`."""
    blocks, back = unpack(_Work, memory)
    # Each block is eight vectors of words, then one of indices. Padding gets an index that loses to all.
    padded = (len(b) + _LANES - 1) // _LANES * _LANES
    for row in range(padded):
        lane = blocks + (row - row % _LANES) * (_WORDS + 1) + row % _LANES
        words = recast(pointer(b), np.uint32) + min(row, len(b) - 1) * _WORDS
        for word in range(_WORDS):
            lane[word * _LANES] = words[word]
        lane[_WORDS * _LANES] = row if row < len(b) else _NOTHING
        back[row] = _NOTHING

    query = stack(U32, _WORDS)
    for row in range(first, last):
        for word in range(_WORDS):
            query[word] = splat(U32, recast(pointer(a), np.uint32)[row * _WORDS + word])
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
        winner = smallest(best)
        pointer(least)[row] = winner
        pointer(second)[row] = smallest(select(equal(best, winner), runner_up, best)) >> _INDEX_BITS


def nearest(a: np.ndarray, b: np.ndarray, threads: int) -> Neighbours:
    """Return each row's nearest in the other set, and for the rows of `a` the two least distances."""
    least, second = np.empty(len(a), np.uint32), np.empty(len(a), np.int32)

    def search(rows: tuple[int, int]) -> np.ndarray:
        work, memory = scratch.take(_Work((len(b) + _LANES) * (_WORDS + 1), len(b) + _LANES))
        _search(a, *rows, b, least, second, memory)
        return np.array(work.back[: len(b)])

    parts = parallel.spans(len(a), min(threads, len(a) * len(b) // _PAIRS_PER_THREAD))
    back = np.minimum.reduce(parallel.apply(search, parts, threads))
    return Neighbours(
        (least & _INDEX).view(np.int32), (least >> _INDEX_BITS).view(np.int32), second, back & _INDEX
    )
