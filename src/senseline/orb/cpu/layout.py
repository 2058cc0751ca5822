"""Everything the compiled extractor needs to know about one image size, worked out once."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from senseline.orb import plan
from senseline.orb.cpu import blur, cells, pyramid, quadtree
from senseline.orb.cpu.levels import LevelRecord
from senseline.orb.cpu.orientation import LANES, Keypoints
from senseline.orb.parameters import Parameters
from senseline.orb.tables import DESCRIPTOR_BYTES
from senseline.simd import WIDTH, Bytes, Floats, Int32s, Int64s, addresses
from senseline.simd.scratch import ALIGNMENT


class Tables(NamedTuple):
    """Each stage's tables for one level."""

    taps: pyramid.Taps
    columns: cells.Columns
    bins: quadtree.Bins


class Output(NamedTuple):
    """The six arrays of `Features`, flat."""

    xy: Floats
    angle: Floats
    response: Floats
    size: Floats
    octave: Int32s
    descriptors: Bytes


class Work(NamedTuple):
    """The scratch memory of a whole extraction."""

    canvas: Bytes
    other_canvas: Bytes
    candidates: Int64s
    marks: Bytes
    cells: cells.CellWork
    tree: quadtree.TreeWork
    keypoints: Keypoints
    out: Output


class Layout(NamedTuple):
    """The levels, their tables, and the scratch sizes that fit them all."""

    levels: np.ndarray
    tables: list[Tables]
    table_addresses: np.ndarray  # This has a row of addresses for each level.
    sizes: Work


def _stride(level: plan.Level) -> int:
    """Return a level's row stride: an odd number of cache lines, so a column spreads over all cache sets."""
    return (-(-(level.width + WIDTH + pyramid.MIRRORED) // ALIGNMENT) | 1) * ALIGNMENT


def _largest(sizes: list[Any]) -> Any:
    return type(sizes[0])(*map(max, zip(*sizes, strict=True)))


def _work_sizes(levels: list[plan.Level]) -> Work:
    first = levels[0]
    # Two spare rows cover the offset of the first pixel, and the rows that descriptors load but do not use.
    canvas = _stride(first) * (first.height + 2 * pyramid.MIRRORED + 2)
    tree = _largest(list(map(quadtree.work_sizes, levels)))
    most = sum(level.most_nodes for level in levels) + LANES
    return Work(
        canvas=canvas,
        other_canvas=canvas,
        candidates=tree.points,
        marks=blur.mark_count(first.width, first.height),
        cells=_largest(list(map(cells.work_sizes, levels))),
        tree=tree,
        keypoints=Keypoints(2 * most, most, most, most, most),
        out=Output(2 * most, most, most, most, most, DESCRIPTOR_BYTES * most),
    )


@lru_cache(maxsize=32)
def layout(parameters: Parameters, shape: tuple[int, ...]) -> Layout | None:
    """Return the layout for images of `shape`, or None if they are too small to have features."""
    levels = plan.levels(parameters, shape)
    if not levels:
        return None
    # One map of strengths serves both thresholds. A score of 0 is never above a neighbour's.
    lowest = max(1, min(parameters.threshold, parameters.min_threshold))
    # This is the greatest strength that falls short of `threshold`.
    weak = max(parameters.threshold - lowest, 0)
    records, tables = [], []
    for above, level in zip([levels[0], *levels], levels, strict=False):
        depth = quadtree.bin_depth(level)
        geometry = level.width, level.height, _stride(level), level.quota, *level.cell
        records.append((*geometry, weak, level.root_count, depth, level.scale, level.keypoint_size))
        tables.append(
            Tables(
                pyramid.taps(above, level), cells.columns(level, lowest), quadtree.bin_tables(level, depth)
            )
        )
    return Layout(
        np.array(records, LevelRecord.dtype),
        tables,
        np.stack(list(map(addresses, tables))),
        _work_sizes(levels),
    )
