"""A distance and an index share a *key*, so that one minimum finds the nearest and breaks ties."""

from typing import Any, NamedTuple

from senseline.simd import Pointer, anywhere

INDEX_BITS = 23
NOTHING = 2**32 - 1
_INDEX = (1 << INDEX_BITS) - 1


class Found(NamedTuple):
    """Where a search writes."""

    least: Pointer  # For each query, the key of its nearest.
    second: Pointer  # For each query, the next distance.
    back: Pointer  # For each row of the second set, the key of its nearest.


@anywhere
def split_key(key: Any) -> tuple[Any, Any]:
    """Return the index and the distance that share `key`."""
    return key & _INDEX, key >> INDEX_BITS
