"""Everything the compiled extractor needs to know about one image size, worked out once."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from senseline.orb import plan
from senseline.orb.cpu import blur, cells, pyramid, quadtree
from senseline.orb.parameters import Parameters
from senseline.orb.tables import BORDER
from senseline.simd import WIDTH, scratch

_LINE = scratch.ALIGNMENT
_GEOMETRY = "width height stride origin quota cell_width cell_height weak roots bin_depth"
_TABLES = "row_taps column_taps window_starts window_taps cell_table bin_table"  # offsets in `tables`, or -1
_LEVEL = np.dtype(
    [(name, np.int64) for name in f"{_GEOMETRY} {_TABLES}".split()]
    + [("scale", np.float32), ("size", np.float32)]
)

Sizes = list[tuple[int, Any]]


class Layout(NamedTuple):
    """The levels and their tables, and the size and type of the scratch arrays that fit them all."""

    levels: np.ndarray
    tables: np.ndarray
    canvas_bytes: int
    most_candidates: int
    most_keypoints: int
    mark_count: int
    cell_work: Sizes
    tree_work: Sizes


def _largest(sizes: list[Sizes]) -> Sizes:
    return [max(options, key=lambda option: option[0]) for options in zip(*sizes, strict=True)]


@lru_cache(maxsize=32)
def layout(parameters: Parameters, shape: tuple[int, ...]) -> Layout | None:
    """The layout for images of `shape`, or None if they are too small to have features."""
    levels = plan.levels(parameters, shape)
    if not levels:
        return None
    blob = bytearray()

    def add(table: np.ndarray) -> int:
        blob.extend(bytes(-len(blob) % _LINE) + table.tobytes())
        return len(blob) - table.nbytes

    # One map serves both thresholds. A score of 0 is never above a neighbour's, so none is below 1.
    lowest = max(1, min(parameters.threshold, parameters.min_threshold))
    records = np.full(len(levels), -1, _LEVEL)
    for octave, (record, level) in enumerate(zip(records, levels, strict=True)):
        record["width"], record["height"], record["scale"], record["quota"] = level
        record["size"] = level.keypoint_size
        # An odd number of cache lines spreads a column over all the cache's sets.
        record["stride"] = stride = (-(-(level.width + WIDTH + pyramid.MIRRORED) // _LINE) | 1) * _LINE
        record["origin"] = pyramid.MIRRORED * stride + _LINE - BORDER  # the first column scored starts a line
        record["cell_width"], record["cell_height"] = level.cell
        record["weak"] = max(parameters.threshold - lowest, 0)
        record["cell_table"] = add(cells.column_table(level, lowest))
        record["roots"] = roots = len(level.roots()[0]) - 1
        record["bin_depth"] = depth = quadtree.bin_depth(level, roots)
        record["bin_table"] = add(quadtree.bin_table(level, depth))
        if octave:
            above = levels[octave - 1]
            record["row_taps"] = add(pyramid.tap_table(above.height, level.height))
            if windows := pyramid.column_tables(above.width, level.width):
                record["window_starts"], record["window_taps"] = map(add, windows)
            else:
                record["column_taps"] = add(pyramid.tap_table(above.width, level.width))

    trees = list(zip(levels, records["roots"].tolist(), strict=True))
    first = levels[0]
    return Layout(
        levels=records,
        tables=scratch.aligned_copy(np.frombuffer(blob, np.uint8)),
        canvas_bytes=int(records["stride"][0]) * (first.height + 2 * pyramid.MIRRORED + 1) + _LINE,
        most_candidates=max(cells.most_candidates(level, level.height) for level in levels),
        most_keypoints=sum(quadtree.most_nodes(*tree) for tree in trees),
        mark_count=blur.mark_count(first.width, first.height),
        cell_work=_largest([cells.work_sizes(level) for level in levels]),
        tree_work=_largest([quadtree.work_sizes(*tree) for tree in trees]),
    )
