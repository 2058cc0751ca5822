"""Thinning the candidates to the level's quota, with a block of threads for each level."""

from functools import cache
from typing import NamedTuple

import numpy as np

from senseline import gpu
from senseline.gpu import Kernel, cuda, device, i64, u64
from senseline.orb.common import levels as plan
from senseline.orb.common.constants import MARGIN
from senseline.orb.cuda.cells import CHOSEN, FOUND, MASKED
from senseline.orb.cuda.levels import Place, place_of
from senseline.orb.cuda.passes import (
    BOTTOM,
    COLUMNS,
    LEFT,
    RIGHT,
    THREADS,
    TOP,
    choose_splits,
    count_quarters,
    keep_best,
    list_crowded,
    queue,
    split,
)

#: Trees of up to this many nodes live in shared memory.
SHARED_NODES = 512


class Roots(NamedTuple):
    """The quadtree's roots, with a row for each level.

    The first is the rightmost, which counts as the oldest.
    """

    counts: np.ndarray
    edges: np.ndarray  # These are listed from the right.
    owners: np.ndarray  # This gives the root that each x belongs to.


class TreeWork(NamedTuple):
    """Scratch memory, with a row for each frame."""

    slots: np.ndarray
    nodes: np.ndarray  # Trees in shared memory use neither this nor `keys`.
    keys: np.ndarray


def roots(levels: list[plan.Level]) -> Roots:
    """Return the tables of each level's roots."""
    counts = np.array([level.root_count for level in levels], np.int32)
    edges = np.zeros((len(levels), counts.max() + 1), np.int32)
    owners = np.zeros((len(levels), levels[0].width), np.int32)
    for octave, (level, count) in enumerate(zip(levels, counts, strict=True)):
        cuts, owner = level.roots()
        edges[octave, : count + 1] = cuts[::-1] + MARGIN
        owners[octave, MARGIN : level.width - MARGIN] = count - 1 - owner
    return Roots(*map(gpu.upload, (counts, edges, owners)))


@device
def _grow(
    points: np.ndarray,
    slots: np.ndarray,
    nodes: np.ndarray,
    keys: np.ndarray,
    level: Place,
    table: Roots,
    masked: bool,
) -> int:
    """Split nodes by the reference's rules, and return how many there are in the end."""
    octave = u64(cuda.blockIdx.y)
    # Only roots can be held while they are empty.
    held, edges = i64(table.counts[octave]), table.edges[octave]
    for root in range(cuda.threadIdx.x, held, THREADS):
        node = nodes[u64(root)]
        node[LEFT], node[RIGHT] = edges[u64(root + 1)], edges[u64(root)]
        node[TOP], node[BOTTOM] = MARGIN, level.height - MARGIN

    first, fine = True, False
    while True:
        count_quarters(points, slots, nodes, held, table.owners[octave], first)
        crowded, alive = list_crowded(nodes, keys, held)
        fine = fine or (not first and alive + 3 * crowded > level.quota)
        queue(nodes, keys, crowded, fine)
        splits, born = choose_splits(nodes, crowded, level.quota - alive if fine else 2**31)
        split(nodes, held, alive - splits, born)
        first, held = False, alive - splits + born
        if held >= level.quota or held == (len(points) if masked else alive):
            return held


@cache
def _kernel(in_shared: bool) -> Kernel[np.ndarray, np.ndarray, Roots, np.ndarray, TreeWork, np.ndarray]:
    @gpu.kernel("ORB's quadtree", THREADS, constants=(in_shared,))
    def quadtree(
        found: np.ndarray,
        places: np.ndarray,
        table: Roots,
        tallies: np.ndarray,
        work: TreeWork,
        out: np.ndarray,
    ) -> None:
        # With levels along y, the largest start first.
        frame, octave = u64(cuda.blockIdx.x), u64(cuda.blockIdx.y)
        level, tally = place_of(places, octave), tallies[frame, octave]
        first, stop = level.first_point, level.first_point + tally[FOUND]
        points, slots = found[frame][first:stop], work.slots[frame][first:stop]
        if in_shared:
            nodes = cuda.shared.array((SHARED_NODES, COLUMNS), np.int32)
            keys = cuda.shared.array(SHARED_NODES, np.int64)
        else:
            nodes, keys = work.nodes[frame][level.first_node :], work.keys[frame][level.first_node :]
        alive = _grow(points, slots, nodes, keys, level, table, tally[MASKED] != 0)
        keep_best(points, slots, nodes, keys, alive, out[frame][level.first_node :])
        if cuda.threadIdx.x == 0:
            tally[CHOSEN] = alive

    return quadtree


def distribute(
    points: np.ndarray, places: np.ndarray, table: Roots, tallies: np.ndarray, work: TreeWork, out: np.ndarray
) -> None:
    """Write each node's best point, newest node first, to its level's part of `out`."""
    _kernel(not work.nodes.size)[len(points), len(places)](points, places, table, tallies, work, out)
