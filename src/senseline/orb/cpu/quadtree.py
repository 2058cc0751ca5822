"""Thinning the candidates to the level's quota, evenly over the image.

Where a node is cut does not depend on its points. So one counting sort groups the candidates by
the node, a few splits down, that they will fall in (their *bin*), and until that depth a split
only looks up offsets. Deeper nodes, which are few and small, are partitioned in place.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from senseline.orb.common.constants import MARGIN
from senseline.orb.cpu.introsort import sort
from senseline.orb.cpu.levels import LevelRecord, most_candidates
from senseline.orb.cpu.score import position
from senseline.simd import Int32s, Int64s, Pointer, inline, routine, stack

_BATCH = 8
_NODE = np.dtype(
    [(name, np.int32) for name in ("left", "top", "right", "bottom", "start", "stop", "bin", "pad")]
)


class TreeWork(NamedTuple):
    """Scratch memory for one level's tree."""

    points: Int64s  # The candidates, grouped by bin.
    ranks: Int64s
    offsets: Int32s  # These say where each bin starts in `points`.
    nodes: Annotated[Any, _NODE]  # The oldest is first, and a node owns points[start:stop].
    crowded: Int32s  # The nodes to split in this pass.
    keys: Int64s


class Bins(NamedTuple):
    """Where the tree will cut a level."""

    columns: Int32s  # A point's bin is columns[x] + rows[y].
    rows: Int32s
    edges: Int32s  # The x at which the roots meet.


@inline
def work_sizes(level: LevelRecord) -> TreeWork:
    """Return the sizes of the scratch memory that `level` needs."""
    alive, offsets = level.most_nodes, (level.roots << 2 * level.bin_depth) + 2
    points = most_candidates(level, level.height) + _BATCH
    return TreeWork(points, points, offsets, 2 * alive + 4, alive + 1, alive + 1)


@inline
def table_sizes(level: LevelRecord) -> Bins:
    """Return the sizes of a level's tables of bins."""
    return Bins(level.width, level.height, level.roots + 1)


@inline
def _path(position: int, low: int, high: int, depth: int) -> int:
    """Return the halves that hold a `position` in `depth` splits, each as a digit in base 4."""
    path = 0
    for _ in range(depth):
        cut = (low + high + 1) >> 1
        path, low, high = (4 * path + 1, cut, high) if position >= cut else (4 * path, low, cut)
    return path


@routine
def fill_tables(level: LevelRecord, table: Bins) -> None:
    """Write a level's tables of bins. The margins, where no candidate lies, are left as they are."""
    step, depth = np.float32(level.width - 2 * MARGIN) / np.float32(level.roots), level.bin_depth
    for root in range(level.roots + 1):
        table.edges[root] = MARGIN + int(step * np.float32(root))
    for x in range(MARGIN, level.width - MARGIN):
        root = int(np.float32(x - MARGIN) / step)
        table.columns[x] = (root << 2 * depth) + _path(x, table.edges[root], table.edges[root + 1], depth)
    for y in range(MARGIN, level.height - MARGIN):
        table.rows[y] = 2 * _path(y, MARGIN, level.height - MARGIN, depth)


@routine
def _sort_into_bins(found: Pointer, count: int, table: Bins, bins: int, work: TreeWork) -> None:
    """Group the candidates by bin, a batch at a time, so that few loads wait for the address of a store."""
    offsets, ranks, points = work.offsets, work.ranks, work.points
    batch, held = stack(np.int64, _BATCH), stack(np.int64, _BATCH)
    for index in range(bins + 1):
        offsets[index] = 0
    for index in range(count):
        x, y = position(found[index])
        ranks[index] = table.columns[x] + table.rows[y]
    for index in range(count, count + _BATCH):  # The last batch is padded with a bin of its own.
        ranks[index] = bins
    for first in range(0, count, _BATCH):  # Each candidate's rank within its bin joins the bin's number.
        for index in range(_BATCH):
            batch[index] = ranks[first + index]
        for index in range(_BATCH):
            rank = offsets[batch[index]]
            offsets[batch[index]], ranks[first + index] = rank + 1, rank << 32 | batch[index]
    running = 0
    for index in range(bins + 1):
        offsets[index], running = running, running + offsets[index]
    for first in range(0, count, _BATCH):
        for index in range(_BATCH):
            rank = ranks[first + index]
            batch[index], held[index] = offsets[rank & 0xFFFFFFFF] + (rank >> 32), found[first + index]
        for index in range(_BATCH):
            points[batch[index]] = held[index]


@inline
def _partition(points: Pointer, start: int, stop: int, shift: int, cut: int) -> int:
    """Move to the front the points whose coordinate, `shift` bits up, is below `cut`."""
    for index in range(start, stop):
        point = points[index]
        points[index], points[start] = points[start], point
        start += (point >> shift & 0xFFFF) < cut
    return start


@inline
def _add(
    node: Any, left: int, top: int, right: int, bottom: int, start: int, stop: int, first_bin: int
) -> int:
    """Fill in `node`, and return whether it holds any points."""
    node.left, node.top, node.right, node.bottom = left, top, right, bottom
    node.start, node.stop, node.bin = start, stop, first_bin
    return stop > start


@routine
def _split(node: Any, bins: int, offsets: Pointer, points: Pointer, out: Pointer) -> int:
    """Split `node` into children in `out`, and return their number.

    Each child covers `bins` bins. That is 0 below the depth of the bins, where the points are partitioned.
    """
    left, top, right, bottom = node.left, node.top, node.right, node.bottom
    start, stop = node.start, node.stop
    x_cut, y_cut = (left + right + 1) >> 1, (top + bottom + 1) >> 1
    second, third, fourth = node.bin + bins, node.bin + 2 * bins, node.bin + 3 * bins
    if bins:
        north_east, south, south_east = offsets[second], offsets[third], offsets[fourth]
    else:
        south = _partition(points, start, stop, 16, y_cut)
        north_east = _partition(points, start, south, 0, x_cut)
        south_east = _partition(points, south, stop, 0, x_cut)
    count = 0 + _add(out[0], left, top, x_cut, y_cut, start, north_east, node.bin)
    count += _add(out[count], x_cut, top, right, y_cut, north_east, south, second)
    count += _add(out[count], left, y_cut, x_cut, bottom, south, south_east, third)
    count += _add(out[count], x_cut, y_cut, right, bottom, south_east, stop, fourth)
    node.stop = start
    return count


@routine
def distribute(
    found: Pointer, count: int, masked: bool, level: LevelRecord, table: Bins, work: TreeWork
) -> int:
    """Replace the candidates in `found` by each node's best, newest node first, and return their number."""
    points, _, offsets, nodes, crowded, keys = work
    bins, edges = 1 << 2 * level.bin_depth, table.edges
    _sort_into_bins(found, count, table, level.roots * bins, work)

    alive = 0
    for root in range(level.roots - 1, -1, -1):
        start, stop = offsets[root * bins], offsets[(root + 1) * bins]
        left, right, bottom = edges[root], edges[root + 1], level.height - MARGIN
        alive += _add(nodes[alive], left, MARGIN, right, bottom, start, stop, root * bins)

    before, fine = -1, False
    # A masked level goes on until every candidate has a node; the reference says why.
    while before < 0 or (alive < level.quota and (alive < count if masked else before < alive)):
        waiting = 0
        for index in range(alive):
            population = nodes[index].stop - nodes[index].start
            crowded[waiting], keys[waiting] = index, population << 16 | nodes[index].left
            waiting += population > 1
        fine = fine or (before >= 0 and alive + 3 * waiting > level.quota)
        if fine:
            sort(keys, crowded, waiting)

        before = written = alive
        bins >>= 2
        while waiting and not (fine and alive >= level.quota):
            waiting -= 1
            children = _split(nodes[crowded[waiting]], bins, offsets, points, nodes + written)
            written, alive = written + children, alive + children - 1

        kept = 0
        for index in range(written):
            nodes[kept] = nodes[index]
            kept += nodes[index].stop > nodes[index].start

    for index in range(alive):
        node = nodes[alive - 1 - index]
        best = points[node.start]
        for place in range(node.start + 1, node.stop):
            best = min(best, points[place])
        found[index] = best
    return alive
