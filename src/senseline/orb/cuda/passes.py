"""One pass of the quadtree, by a whole block.

Points never move. In each pass every point counts itself into a quarter of its node, and keeps that *slot*.
Prefix sums then give the order and the cut-off that splitting one node at a time would, and each slot
learns its *successor*: the node that its points now belong to. Nodes are kept oldest first.
"""

import numpy as np

from senseline import gpu
from senseline.gpu import block_prefix, cuda, device, i32, i64, u64
from senseline.orb.common import introsort
from senseline.orb.common.introsort import DEEPEST, SHORT
from senseline.orb.cuda.cells import position

THREADS = gpu.block_size(256)

# The columns of the table of nodes. Their number is odd, which spreads each column over the banks
# of shared memory.
LEFT, TOP, RIGHT, BOTTOM = range(4)
_NEXT_BOX, _QUARTERS, _SUCCESSORS = 4, 8, 12  # Each of these starts four columns.
_FIRST_CHILD = 16  # This counts among the pass's new nodes, and is -1 if the node is not split.
_CROWDED, _QUEUE = 17, 18  # These list the crowded nodes, oldest first and in the order of splitting.
COLUMNS = 19

_arrange = introsort.compiled(device)


@device
def _cuts(node: np.ndarray) -> tuple[int, int]:
    return (node[LEFT] + node[RIGHT] + 1) >> 1, (node[TOP] + node[BOTTOM] + 1) >> 1


@device
def _population(node: np.ndarray) -> int:
    return i32(node[_QUARTERS] + node[_QUARTERS + 1] + node[_QUARTERS + 2] + node[_QUARTERS + 3])


@device
def _successor(nodes: np.ndarray, slot: int) -> int:
    return nodes[u64(slot >> 2), u64(_SUCCESSORS + (slot & 3))]


@device
def count_quarters(
    points: np.ndarray, slots: np.ndarray, nodes: np.ndarray, held: int, owners: np.ndarray, first: bool
) -> None:
    for index in range(cuda.threadIdx.x, 4 * held, THREADS):
        nodes[u64(index >> 2), u64(_QUARTERS + (index & 3))] = 0
    cuda.syncthreads()
    for index in range(cuda.threadIdx.x, len(points), THREADS):
        x, y = position(points[u64(index)])
        node = owners[x] if first else _successor(nodes, slots[u64(index)])
        x_cut, y_cut = _cuts(nodes[u64(node)])
        quarter = i32(x >= x_cut) + 2 * i32(y >= y_cut)
        cuda.atomic.add(nodes, (u64(node), u64(_QUARTERS + quarter)), 1)
        slots[u64(index)] = 4 * node + quarter
    cuda.syncthreads()


@device
def list_crowded(nodes: np.ndarray, keys: np.ndarray, held: int) -> tuple[int, int]:
    """List the *crowded* nodes, which hold several points, with their sort keys.

    Return their number, and the number of nodes that hold any point.
    """
    crowded = alive = 0
    for first in range(0, held, THREADS):
        index = first + cuda.threadIdx.x
        population = _population(nodes[u64(index)]) if index < held else 0
        before, total = block_prefix(population > 1, THREADS)
        if index < held:
            nodes[u64(index), _FIRST_CHILD] = -1
        if population > 1:
            nodes[u64(crowded + before), _CROWDED] = index
            keys[u64(crowded + before)] = i64(population) << 16 | i64(nodes[u64(index), LEFT])
        crowded, alive = crowded + total, alive + cuda.syncthreads_count(i32(population > 0))
    return crowded, alive


@device
def queue(nodes: np.ndarray, keys: np.ndarray, crowded: int, fine: bool) -> None:
    """Queue the crowded nodes: newest first, or in a `fine` pass from the far end of a sort by their keys."""
    stacks = cuda.shared.array((2, DEEPEST), np.int32)
    if fine and cuda.threadIdx.x == 0:
        _arrange(keys, nodes[:, _CROWDED], crowded, stacks[0], stacks[1])
    cuda.syncthreads()
    for index in range(cuda.threadIdx.x, crowded, THREADS):
        rank, key = index, keys[u64(index)]
        if fine:  # The sort's last, stable pass, done for all keys at once.
            for other in range(max(index - SHORT, 0), index):
                rank -= i32(keys[u64(other)] > key)
            for other in range(index + 1, min(index + SHORT, crowded)):
                rank += i32(keys[u64(other)] < key)
        nodes[u64(crowded - 1 - rank), _QUEUE] = nodes[u64(index), _CROWDED]
    cuda.syncthreads()


@device
def choose_splits(nodes: np.ndarray, crowded: int, room: int) -> tuple[int, int]:
    """Mark queued nodes to split until `room` nodes are gained. Return the counts of splits and children."""
    splits = born = 0
    for first in range(0, crowded, THREADS):
        turn, node, children = first + cuda.threadIdx.x, i32(0), 0
        if turn < crowded:
            node = nodes[u64(turn), _QUEUE]
            for quarter in range(4):
                children += i32(nodes[u64(node), _QUARTERS + quarter] > 0)
        before = born + block_prefix(children, THREADS)[0]
        splitting = turn < crowded and before - turn < room
        if splitting:
            nodes[u64(node), _FIRST_CHILD] = before
        born += block_prefix(children if splitting else 0, THREADS)[1]
        splits += cuda.syncthreads_count(i32(splitting))
        if splits < first + THREADS:
            break
    return splits, born


@device
def _set_next_box(node: np.ndarray, left: int, top: int, right: int, bottom: int) -> None:
    node[_NEXT_BOX + LEFT], node[_NEXT_BOX + TOP] = left, top
    node[_NEXT_BOX + RIGHT], node[_NEXT_BOX + BOTTOM] = right, bottom


@device
def split(nodes: np.ndarray, held: int, whole: int, born: int) -> None:
    """Compact the `whole` nodes that are not split, append the children, and give each slot its successor."""
    kept = 0
    for first in range(0, held, THREADS):
        index = first + cuda.threadIdx.x
        node = nodes[u64(min(index, held - 1))]
        stays = index < held and node[_FIRST_CHILD] < 0 and _population(node) > 0
        before, total = block_prefix(stays, THREADS)
        left, top, right, bottom = node[LEFT], node[TOP], node[RIGHT], node[BOTTOM]
        if stays:
            _set_next_box(nodes[u64(kept + before)], left, top, right, bottom)
            for quarter in range(4):
                node[_SUCCESSORS + quarter] = kept + before
        elif index < held:
            (x_cut, y_cut), child = _cuts(node), whole + node[_FIRST_CHILD]
            for quarter in range(4):
                if node[_QUARTERS + quarter]:
                    west, east = (x_cut, i64(right)) if quarter & 1 else (i64(left), x_cut)
                    north, south = (y_cut, i64(bottom)) if quarter & 2 else (i64(top), y_cut)
                    _set_next_box(nodes[u64(child)], west, north, east, south)
                    node[_SUCCESSORS + quarter] = child
                    child += 1
        kept += total
    cuda.syncthreads()
    for index in range(cuda.threadIdx.x, 4 * (whole + born), THREADS):
        nodes[u64(index >> 2), u64(index & 3)] = nodes[u64(index >> 2), u64(_NEXT_BOX + (index & 3))]


@device
def keep_best(
    points: np.ndarray, slots: np.ndarray, nodes: np.ndarray, keys: np.ndarray, alive: int, chosen: np.ndarray
) -> None:
    for index in range(cuda.threadIdx.x, alive, THREADS):
        keys[u64(index)] = 2**62
    cuda.syncthreads()
    for index in range(cuda.threadIdx.x, len(points), THREADS):
        cuda.atomic.min(keys, u64(_successor(nodes, slots[u64(index)])), points[u64(index)])
    cuda.syncthreads()
    for index in range(cuda.threadIdx.x, alive, THREADS):
        chosen[u64(alive - 1 - index)] = keys[u64(index)]
