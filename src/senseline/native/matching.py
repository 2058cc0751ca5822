"""The compiled entries behind ``senseline_match``. The C side checks arguments and owns memory."""

from typing import NamedTuple

import numpy as np

from senseline.orb.cpu.match_keys import split_key
from senseline.orb.cpu.matching import SearchWork, search, search_sizes
from senseline.simd import Bytes, Int32s, Int64s, Table, UInt32s, inline, raise_to, routine, stack, unpack
from senseline.simd.arenas import place
from senseline.simd.bundles import item_sizes, write_addresses
from senseline.simd.types import Pointer


class _Arena(NamedTuple):
    work: SearchWork
    least: UInt32s
    second: Int32s
    pairs: Int32s
    distance: Int32s


_ITEMS, _ARRAYS = Table(np.array(item_sizes(_Arena))), len(item_sizes(_Arena))


@inline
def _lay_out(addresses: Pointer, rows_a: int, rows_b: int, start: int) -> int:
    for index in range(_ARRAYS):
        addresses[index] = 0
    raise_to(addresses, _Arena(search_sizes(rows_b), rows_a, rows_a, 2 * rows_a, rows_a))
    return place(addresses, _ITEMS + 0, _ARRAYS, start)


@routine
def match_bytes(rows_a: int, rows_b: int) -> int:
    """Return the size of the arena for two sets of that many rows."""
    return _lay_out(stack(np.int64, _ARRAYS), rows_a, rows_b, 0)


@routine
def match(
    a: Bytes,
    rows_a: int,
    b: Bytes,
    rows_b: int,
    ratio: float,
    cross_check: int,
    max_distance: int,
    start: int,
    out: Int64s,
) -> int:
    """Count the matches, as `orb.match` keeps them. `out` gets the addresses of their pairs and distances."""
    addresses, count = stack(np.int64, _ARRAYS), 0
    _lay_out(addresses, rows_a, rows_b, start)
    work, least, second, pairs, distances = unpack(_Arena, addresses)
    write_addresses(out, (pairs, distances))
    if not rows_b:
        return 0
    search(a, 0, rows_a, b, rows_b, least, second, work)
    for row in range(rows_a):
        nearest, distance = split_key(least[row])
        clear = not ratio or rows_b == 1 or distance < ratio * second[row]
        mutual = not cross_check or split_key(work.back[nearest])[0] == row
        pairs[2 * count], pairs[2 * count + 1], distances[count] = row, nearest, distance
        count += clear and mutual and distance <= max_distance
    return count


ENTRIES = (match_bytes, match)
