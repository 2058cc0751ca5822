"""Nearest neighbours by Hamming distance.

The second set is transposed, so that a vector holds the same four bytes of several descriptors.
Where counting bits is slow, large sets go to `nibble_search` instead.
"""

from typing import NamedTuple

import numpy as np

from senseline._base import parallel
from senseline.orb.common.constants import DESCRIPTOR_BYTES
from senseline.orb.cpu.match_keys import INDEX_BITS, NOTHING, Found, split_key
from senseline.orb.cpu.nibble_search import NibbleWork, nibble_sizes, search_by_nibbles
from senseline.orb.interface import Neighbours
from senseline.simd import (
    FORMS,
    I8,
    I16,
    U8,
    U32,
    Addresses,
    Array1,
    Array2,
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
_BY_NIBBLES = FORMS.counts_by_lookup
_LEAST_FOR_NIBBLES = 160  # Smaller sets do not repay making the planes.
_PAIRS_PER_THREAD = 1_000_000


class SearchWork(NamedTuple):
    """The scratch memory of a search."""

    blocks: UInt32s
    back: UInt32s  # For each row of the second set, this is its nearest so far.
    nibbles: NibbleWork


@anywhere
def search_sizes(rows: int) -> SearchWork:
    """Return the sizes of the scratch memory for a second set of that many `rows`."""
    return SearchWork((rows + _LANES) * (_WORDS + 1), rows + _LANES, nibble_sizes(rows * _BY_NIBBLES))


@routine
def _search_by_words(
    a: Pointer, first: int, last: int, b: Pointer, length: int, found: Found, blocks: Pointer
) -> None:
    least, second, back = found
    # Each block is eight vectors of words, then one of indices. Padding gets an index that loses to all.
    padded = (length + _LANES - 1) // _LANES * _LANES
    for row in range(padded):
        lane = blocks + (row - row % _LANES) * (_WORDS + 1) + row % _LANES
        words = recast(b, np.uint32) + min(row, length - 1) * _WORDS
        for word in range(_WORDS):
            lane[word * _LANES] = words[word]
        lane[_WORDS * _LANES] = row if row < length else NOTHING
        back[row] = NOTHING

    query = stack(U32, _WORDS)
    for row in range(first, last):
        for word in range(_WORDS):
            query[word] = splat(U32, recast(a, np.uint32)[row * _WORDS + word])
        best = runner_up = splat(U32, NOTHING)
        for start in range(0, padded, _LANES):
            block = blocks + start * (_WORDS + 1)
            differing = splat(U8, 0)
            for word in range(_WORDS):
                differing += popcount(view(load(block + word * _LANES) ^ query[word], U8))
            distance = view(dot_pairs(dot_pairs(differing, splat(I8, 1)), splat(I16, 1)), U32) << INDEX_BITS
            key = distance | load(block + _WORDS * _LANES)
            best, runner_up = minimum(best, key), minimum(runner_up, maximum(best, key))
            store(back + start, minimum(load(back + start), distance | row))
        least[row] = winner = smallest(best)
        second[row] = smallest(select(equal(best, winner), runner_up, best)) >> INDEX_BITS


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
    found, is_done = Found(least, second, work.back), False
    if _BY_NIBBLES and min(last - first, length) >= _LEAST_FOR_NIBBLES:
        is_done = search_by_nibbles(a, first, last, b, length, found, work.nibbles)
    if not is_done:
        _search_by_words(a, first, last, b, length, found, work.blocks)


@kernel("descriptor matching")
def _search(
    a: Array2[np.uint8],
    first: int,
    last: int,
    b: Array2[np.uint8],
    least: Array1[np.uint32],
    second: Array1[np.int32],
    memory: Addresses,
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
