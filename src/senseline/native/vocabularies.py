"""The compiled entries behind ``senseline_vocabulary``. The C side reads the file, and owns the memory.

A vocabulary's `head` has the fields of `dbow2.read_head`, and then its layout and the most nodes that it has.
It is loaded in one arena, which is then freed, and its tree lies in another.
"""

from typing import Any, NamedTuple

import numpy as np

from senseline.orb.common import dbow2
from senseline.orb.common.constants import DESCRIPTOR_BYTES
from senseline.orb.cpu.bags import KEYS_PER_ROW, Words, fill_bag, l1_score
from senseline.orb.cpu.linking import TreeArrays, link_nodes
from senseline.orb.cpu.nodes import NodeArrays, most_lines, parse_lines
from senseline.orb.cpu.words import SPARE_ROWS, transpose
from senseline.simd import (
    Bytes,
    Doubles,
    Int32s,
    Int64s,
    Pointer,
    Table,
    inline,
    load_short,
    raise_to,
    recast,
    routine,
    stack,
    store,
    unpack,
)
from senseline.simd.arenas import place
from senseline.simd.bundles import item_sizes, write_addresses

_LAYOUT, _MOST = dbow2.HEAD_FIELDS, dbow2.HEAD_FIELDS + 1
#: For each binary layout, the size of a record, and where its fields lie in the order of `NodeArrays`.
_FIELDS = "parent", "is_word", "descriptor", "weight"
_RECORDS = Table(
    np.array(
        [
            [each.itemsize, *(dict(each.fields or {})[name][1] for name in _FIELDS)]
            for each in dbow2.RECORDS.values()
        ]
    )
)
_read_head = inline(dbow2.read_head)


class _Loading(NamedTuple):
    nodes: NodeArrays
    spans: Int32s
    centres: Bytes  # The tree's descriptors, before they are arranged.


_LOADING_ITEMS, _LOADING_ARRAYS = Table(np.array(item_sizes(_Loading))), len(item_sizes(_Loading))
_TREE_ITEMS, _TREE_ARRAYS = Table(np.array(item_sizes(TreeArrays))), len(item_sizes(TreeArrays))


@inline
def _lay_out_loading(addresses: Pointer, most: int, start: int) -> int:
    for index in range(_LOADING_ARRAYS):
        addresses[index] = 0
    centres = (most + 1) * DESCRIPTOR_BYTES
    raise_to(addresses, _Loading(NodeArrays(most, most, centres, most), 2 * most + 2, centres))
    return place(addresses, _LOADING_ITEMS + 0, _LOADING_ARRAYS, start)


@inline
def _loading(head: Pointer, start: int) -> _Loading:
    addresses = stack(np.int64, _LOADING_ARRAYS)
    _lay_out_loading(addresses, head[_MOST], start)
    return unpack(_Loading, addresses)


@inline
def _record_of(head: Pointer) -> Pointer:
    return _RECORDS + (head[_LAYOUT] - dbow2.RARE) * 5


@routine
def plan_vocabulary(head: Int64s, data: Bytes, length: int, size: int) -> int:
    """Read the head from the first `length` bytes of a file. Return the loading arena's size, or else -1."""
    head[_LAYOUT] = _read_head(data, length, head)
    if head[_LAYOUT] == dbow2.UNKNOWN or size < head[dbow2.START]:
        return -1
    rest = size - head[dbow2.START]
    if head[_LAYOUT] == dbow2.TEXT:
        head[_MOST] = most_lines(rest)
    else:
        head[_MOST] = rest // _record_of(head)[0]
        if rest % _record_of(head)[0] or 0 <= head[dbow2.STATED] != head[_MOST]:
            return -1
    return _lay_out_loading(stack(np.int64, _LOADING_ARRAYS), head[_MOST], 0)


@inline
def _number_at(address: Pointer, dtype: type, size: int) -> Any:
    """Return a number that need not be aligned."""
    aligned = stack(np.uint8, 8)
    for index in range(size):
        aligned[index] = address[index]
    return recast(aligned, dtype)[0]


@routine
def read_nodes(head: Int64s, data: Bytes, size: int, start: int, out: Int64s) -> int:
    """Count the nodes of a whole file, which eight newlines follow, or return -1.

    `out` gets the addresses of the weights, of their spans and of the text that those count in, or 0 if there
    is none. A weight that is NaN has yet to be read from its span.
    """
    (nodes, spans, _), first = _loading(head, start), data + head[dbow2.START]
    write_addresses(out, (nodes.weights, spans, first))
    if head[_LAYOUT] == dbow2.TEXT:
        return parse_lines(first, size - head[dbow2.START], nodes, spans)
    out[2], fields = 0, _record_of(head)
    for row in range(head[_MOST]):
        record = first + row * fields[0]
        nodes.parents[row], nodes.is_word[row] = (
            _number_at(record + fields[1], np.int32, 4),
            record[fields[2]],
        )
        store(nodes.descriptors + row * DESCRIPTOR_BYTES, load_short(record + fields[3], DESCRIPTOR_BYTES))
        if head[_LAYOUT] == dbow2.COMMON:
            nodes.weights[row] = _number_at(record + fields[4], np.float32, 4)
        else:
            nodes.weights[row] = _number_at(record + fields[4], np.float64, 8)
    return head[_MOST]


@routine
def lay_out_tree(tree: Int64s, count: int, start: int) -> int:
    """Place the tree of `count` nodes from the address `start`, write its addresses, and return its end."""
    for index in range(_TREE_ARRAYS):
        tree[index] = 0
    slots = count + 1
    raise_to(tree, TreeArrays((slots + SPARE_ROWS) * DESCRIPTOR_BYTES, 2 * slots, slots, slots))
    return place(tree, _TREE_ITEMS + 0, _TREE_ARRAYS, start)


@routine
def link_tree(head: Int64s, start: int, count: int, tree: Int64s) -> int:
    """Make the tree of the nodes in the loading arena at `start`. Count its words, or return under 0."""
    (nodes, spans, centres), kept = _loading(head, start), unpack(TreeArrays, tree)
    words = link_nodes(nodes, count, spans, TreeArrays(centres, kept.children, kept.numbers, kept.leaves))
    if words > 0:
        transpose(centres, kept.children, count + 1, kept.centres)
    return words


@routine
def bag_bytes(rows: int) -> int:
    """Return the scratch memory that a bag of so many descriptors needs."""
    return 8 * KEYS_PER_ROW * rows


@routine
def make_bag(
    head: Int64s,
    tree: Int64s,
    descriptors: Bytes,
    rows: int,
    levels_up: int,
    keys: Int64s,
    words: Int32s,
    weights: Doubles,
    groups: Int32s,
) -> int:
    """Write the bag of some descriptors, and count its words."""
    header = dbow2.Header(
        head[dbow2.BRANCHES], head[dbow2.LEVELS], head[dbow2.SCORING], head[dbow2.WEIGHTING]
    )
    arrays = unpack(TreeArrays, tree)
    return fill_bag(arrays, header, descriptors, rows, levels_up, keys, Words(words, weights), groups)


@routine
def score_bags(
    head: Int64s,
    words: Int32s,
    weights: Doubles,
    count: int,
    others: Int32s,
    other_weights: Doubles,
    other_count: int,
    out: Doubles,
) -> int:
    """Write the L1 score of two bags and return 0, or return -1 if the vocabulary is for another score."""
    if head[dbow2.SCORING] != dbow2.L1:
        return -1
    out[0] = l1_score(Words(words, weights), count, Words(others, other_weights), other_count)
    return 0


ENTRIES = (plan_vocabulary, read_nodes, lay_out_tree, link_tree, bag_bytes, make_bag, score_bags)
