"""The tables and the scratch memory that the extractor needs for one size of image, worked out once."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np

from senseline.orb.common.parameters import Parameters
from senseline.orb.cpu import blur, cells, pyramid, quadtree
from senseline.orb.cpu.levels import LevelRecord, Levels, Settings, plan_levels
from senseline.orb.cpu.orientation import LANES, Keypoints
from senseline.simd import (
    Array1,
    Array2,
    Bytes,
    Int64s,
    Pointer,
    Table,
    kernel,
    pointer,
    raise_to,
    routine,
    scratch,
    unpack,
)
from senseline.simd.arenas import place
from senseline.simd.bundles import item_sizes, nested


class Tables(NamedTuple):
    """Each stage's tables for one level."""

    taps: pyramid.Taps
    columns: cells.Columns
    bins: quadtree.Bins


class Work(NamedTuple):
    """The scratch memory of a whole extraction."""

    canvas: Bytes
    other_canvas: Bytes
    candidates: Int64s
    marks: Int64s
    cells: cells.CellWork
    tree: quadtree.TreeWork
    keypoints: Keypoints


@dataclass(frozen=True, eq=False)
class Layout:
    """The levels, their tables, and the scratch sizes that fit them all."""

    levels: np.ndarray
    tables: np.ndarray
    table_addresses: np.ndarray  # This has a row of addresses for each level.
    sizes: Work
    pyramid_bytes: int
    room: int  # The most features, with a vector to spare.


_TABLE_ITEMS = Table(np.array(item_sizes(Tables)))
#: The numbers of arrays in `Tables` and in `Work`.
TABLE_ARRAYS, WORK_ARRAYS = len(item_sizes(Tables)), len(item_sizes(Work))


@routine
def lay_out_tables(levels: Pointer, count: int, addresses: Pointer, start: int) -> int:
    """Place the levels' tables from the address `start`, and return their end. With 0, write no table."""
    end = start
    for octave in range(count):
        level, row = levels[octave], addresses + octave * TABLE_ARRAYS
        for index in range(TABLE_ARRAYS):
            row[index] = 0
        raise_to(
            row, Tables(pyramid.table_sizes(level), cells.table_sizes(level), quadtree.table_sizes(level))
        )
        end = place(row, _TABLE_ITEMS + 0, TABLE_ARRAYS, end)
        if start:
            table = unpack(Tables, row)
            pyramid.fill_tables(levels[max(octave - 1, 0)], level, table.taps)
            cells.fill_tables(level, table.columns)
            quadtree.fill_tables(level, table.bins)
    return end


@routine
def size_work(levels: Pointer, count: int, sizes: Pointer) -> int:
    """Write the sizes of `Work` that fit all the levels, and return the room that it has for features."""
    most = LANES
    for index in range(WORK_ARRAYS):
        sizes[index] = 0
    for octave in range(count):
        level, tree = levels[octave], quadtree.work_sizes(levels[octave])
        most, canvas, found = most + level.most_nodes, level.canvas_bytes, cells.work_sizes(level)
        marks = blur.mark_count(level.width, level.height)
        keypoints = Keypoints(2 * most, most, most, most, most)
        raise_to(sizes, Work(canvas, canvas, tree.points, marks, found, tree, keypoints))
    return most


@kernel("the extractor's plan")
def _plan(
    settings: Annotated[np.ndarray, Settings.dtype],
    width: int,
    height: int,
    levels: Levels,
    addresses: Array2[np.int64],
    start: int,
    sizes: Array1[np.int64],
) -> tuple[int, int, int]:
    count = plan_levels(pointer(settings)[0], width, height, pointer(levels))
    room = size_work(pointer(levels), count, pointer(sizes))
    return count, room, lay_out_tables(pointer(levels), count, pointer(addresses), start)


@lru_cache(maxsize=32)
def layout(parameters: Parameters, shape: tuple[int, int]) -> Layout | None:
    """Return the layout for images of `shape`, or None if they are too small to have features."""
    settings = Settings.array(**{name: getattr(parameters, name) for name in Settings.__annotations__})
    levels, sizes = np.zeros(parameters.n_levels, LevelRecord.dtype), np.empty(WORK_ARRAYS, np.int64)
    addresses = np.empty((len(levels), TABLE_ARRAYS), np.int64)
    count, room, table_bytes = _plan(settings, shape[1], shape[0], levels, addresses, 0, sizes)
    if not count:
        return None
    tables = scratch.aligned(table_bytes, np.uint8)
    _plan(settings, shape[1], shape[0], levels, addresses, tables.ctypes.data, sizes)
    whole = int(levels["canvas_bytes"].sum())
    return Layout(levels[:count], tables, addresses, nested(Work, iter(sizes.tolist())), whole, room)
