"""Nearest neighbours by Hamming distance, for processors that count a vector's bits by looking them up.

The second set is split into 64 *planes*, each with one nibble of every descriptor. One lookup then gives a
nibble's distance from a vector of descriptors to two queries, one in each half of a byte. Distances are
summed in bytes, so 255 and 256 cannot be told apart, and a search in which that matters is given up.
"""

from typing import NamedTuple

import numpy as np

from senseline.orb.common.constants import DESCRIPTOR_BYTES
from senseline.orb.cpu.match_keys import INDEX_BITS, NOTHING, Found
from senseline.simd import (
    U8,
    U16,
    WIDTH,
    Bytes,
    Pointer,
    Table,
    UInt16s,
    Vector,
    anywhere,
    equal,
    inline,
    load,
    lookup_in_blocks,
    maximum,
    minimum,
    pinned,
    recast,
    routine,
    select,
    smallest,
    splat,
    stack,
    store,
    view,
)

_PLANES = 2 * DESCRIPTOR_BYTES
_TOGETHER = 4  # This many vectors of a plane share each table that is loaded.
_GROUP = _TOGETHER * WIDTH
#: Bytes number the rows of a *chunk* of the second set, and of a run of queries. A chunk stays in cache.
_CHUNK = 256
_VECTORS, _TWICE_VECTORS = _CHUNK // WIDTH, 2 * _CHUNK // WIDTH
_FAR = 255


def _distance_tables() -> np.ndarray:
    """Return a vector for each two nibbles of two queries, with their distances from all 16 nibbles."""
    both, nibble = np.arange(256, dtype=np.uint8)[:, None], np.arange(WIDTH, dtype=np.uint8) & 15
    return np.bitwise_count(both & 15 ^ nibble) | np.bitwise_count(both >> 4 ^ nibble) << 4


_DISTANCES, _ROW_NUMBERS = Table(_distance_tables()), Table(np.arange(_CHUNK, dtype=np.uint8))


class NibbleWork(NamedTuple):
    """The scratch memory of a search by nibbles."""

    planes: Bytes  # For each group of rows, its part of every plane.
    tables: UInt16s  # For each two queries of a run, where each plane's table lies in `_DISTANCES`.


@anywhere
def nibble_sizes(rows: int) -> NibbleWork:
    """Return the sizes of the scratch memory for a second set of that many `rows`."""
    return NibbleWork((rows + _GROUP) * _PLANES, _CHUNK // 2 * _PLANES)


@inline
def _split_into_planes(b: Pointer, length: int, planes: Pointer) -> None:
    for first in range(0, length, _GROUP):
        group = planes + first * _PLANES
        for row in range(_GROUP):
            source = b + min(first + row, length - 1) * DESCRIPTOR_BYTES
            for byte in range(DESCRIPTOR_BYTES):
                group[byte * _GROUP + row] = source[byte]
        for at in range(0, DESCRIPTOR_BYTES * _GROUP, WIDTH):
            both = load(group + at)
            store(group + at, both & 15)
            store(group + DESCRIPTOR_BYTES * _GROUP + at, view(view(both, U16) >> 4, U8) & 15)


@inline
def _choose_tables(queries: Pointer, count: int, tables: Pointer) -> None:
    for query in range(0, count, 2):
        x, y = queries + query * DESCRIPTOR_BYTES, queries + min(query + 1, count - 1) * DESCRIPTOR_BYTES
        row = tables + query // 2 * _PLANES
        for byte in range(DESCRIPTOR_BYTES):
            row[byte] = (x[byte] & 15 | (y[byte] & 15) << 4) * WIDTH
            row[DESCRIPTOR_BYTES + byte] = (x[byte] >> 4 | y[byte] & 240) * WIDTH


@inline
def _times_16(bytes_: Vector) -> Vector:
    return view(view(bytes_, U16) << 4, U8) & 240


@inline
def _measure_group(group: Pointer, tables: Pointer, to_first: Pointer, to_second: Pointer) -> None:
    """Write the distances from a group of rows to two queries, or 255 if they are more."""
    # Each byte holds both queries' sums, which overflow into each other. A second sum, of the same bytes
    # shifted by a nibble, lets them be told apart at the end.
    whole, shifted = stack(U8, _TOGETHER), stack(U8, _TOGETHER)
    for k in range(_TOGETHER):
        whole[k] = shifted[k] = splat(U8, 0)
    for plane in range(0, _PLANES - 1, 3):  # Three nibbles' distances add without a carry.
        t0, t1 = load(_DISTANCES + tables[plane]), load(_DISTANCES + tables[plane + 1])
        t2, at = load(_DISTANCES + tables[plane + 2]), group + plane * _GROUP
        for k in range(_TOGETHER):
            three = lookup_in_blocks(t0, load(at + k * WIDTH))
            three += lookup_in_blocks(t1, load(at + _GROUP + k * WIDTH))
            three += lookup_in_blocks(t2, load(at + 2 * _GROUP + k * WIDTH))
            whole[k] = pinned(whole[k] + three)
            shifted[k] = pinned(shifted[k] + view(view(three, U16) >> 4, U8))
    table = load(_DISTANCES + tables[_PLANES - 1])
    for k in range(_TOGETHER):
        # The shift was of 16 bits, so each even byte also took in 16 times its neighbour's low sum.
        odd_low = whole[k] - _times_16(shifted[k])
        second = shifted[k] - _times_16(view(view(odd_low, U16) >> 8, U8))
        first = whole[k] - _times_16(second)
        # The last nibble could make 256, so it is added with saturation.
        last = lookup_in_blocks(table, load(group + (_PLANES - 1) * _GROUP + k * WIDTH))
        to_first[k] = first + minimum(last & 15, first ^ 255)
        to_second[k] = second + minimum(view(view(last, U16) >> 4, U8) & 15, second ^ 255)


@inline
def _take_in(key: int, runner_up: int, row: int, found: Found) -> None:
    """Merge a chunk's nearest `key` and its next distance into a query's two nearest."""
    least, second, _ = found
    second[row] = min(second[row], runner_up, max(key, least[row]) >> INDEX_BITS)
    least[row] = min(key, least[row])


@inline
def _two_nearest(distances: Pointer) -> tuple[int, int, int]:
    """Return the least distance in a chunk, its row there, and the next distance."""
    best, next_best, where = distances[0], splat(U8, _FAR), load(_ROW_NUMBERS + 0)
    for k in range(1, _VECTORS):
        nearer = minimum(best, distances[k])
        where = select(equal(nearer, best), where, load(_ROW_NUMBERS + k * WIDTH))
        next_best, best = minimum(next_best, maximum(best, distances[k])), nearer
    distance = smallest(best)
    row = smallest(select(equal(best, distance), where, _FAR))
    return distance, row, smallest(select(equal(where, row), next_best, best))


@routine
def _search_chunk(top: int, queries: int, start: int, rows: int, found: Found, work: NibbleWork) -> None:
    """Compare the run of `queries` from `top` with the chunk of `rows` from `start`."""
    distances, padding = stack(U8, _TWICE_VECTORS), stack(U8, _VECTORS)
    nearest, whose = stack(U8, _VECTORS), stack(U8, _VECTORS)
    for k in range(_VECTORS):
        padding[k] = select(load(_ROW_NUMBERS + k * WIDTH) > rows - 1, splat(U8, _FAR), 0)
        nearest[k], whose[k] = splat(U8, _FAR), splat(U8, 0)
    for query in range(0, queries, 2):
        tables = work.tables + query // 2 * _PLANES
        for first in range(0, rows, _GROUP):
            to_first = distances + first // WIDTH
            _measure_group(work.planes + (start + first) * _PLANES, tables, to_first, to_first + _VECTORS)
        for k in range(_VECTORS):
            x, y = maximum(distances[k], padding[k]), maximum(distances[_VECTORS + k], padding[k])
            distances[k], distances[_VECTORS + k], both = x, y, minimum(x, y)
            nearer, winner = minimum(both, nearest[k]), select(equal(both, x), splat(U8, query), query + 1)
            whose[k], nearest[k] = select(equal(nearer, nearest[k]), whose[k], winner), nearer
        for side in range(min(queries - query, 2)):
            distance, row, runner_up = _two_nearest(distances + side * _VECTORS)
            _take_in(distance << INDEX_BITS | start + row, runner_up, top + query + side, found)
    back, distance_of, query_of = found.back + start, recast(nearest, np.uint8), recast(whose, np.uint8)
    for row in range(rows):
        back[row] = min(back[row], np.uint32(distance_of[row] << INDEX_BITS | top + query_of[row]))


@routine
def search_by_nibbles(
    a: Pointer, first: int, last: int, b: Pointer, length: int, found: Found, work: NibbleWork
) -> bool:
    """Compare rows `first` to `last` of `a` with the `length` rows of `b`. Return whether that is exact."""
    for other in range(length):
        found.back[other] = NOTHING
    for row in range(first, last):
        found.least[row], found.second[row] = NOTHING, _FAR
    _split_into_planes(b, length, work.planes)
    for top in range(first, last, _CHUNK):
        queries = min(last - top, _CHUNK)
        _choose_tables(a + top * DESCRIPTOR_BYTES, queries, work.tables)
        for start in range(0, length, _CHUNK):
            _search_chunk(top, queries, start, min(length - start, _CHUNK), found, work)

    farthest = 0
    for other in range(length):
        farthest = max(farthest, found.back[other] >> INDEX_BITS)
    for row in range(first, last):
        farthest = max(farthest, found.second[row])
    return farthest < _FAR
