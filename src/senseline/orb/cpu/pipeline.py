"""The extractor's stages, in order, in one call of compiled code."""

from typing import Any, NamedTuple

import numpy as np

from senseline import parallel
from senseline.orb.cpu import cells, quadtree
from senseline.orb.cpu.blur import blur_around
from senseline.orb.cpu.cells import SCORE_SHIFT, candidates, keep_allowed, position
from senseline.orb.cpu.descriptor import describe
from senseline.orb.cpu.layout import Layout, layout
from senseline.orb.cpu.orientation import angles, cos_sin, patch_moments
from senseline.orb.cpu.pyramid import copy_row, mirror, resize, resize_steeply
from senseline.orb.cpu.quadtree import distribute
from senseline.orb.features import join
from senseline.orb.parameters import Parameters
from senseline.orb.tables import DESCRIPTOR_BYTES
from senseline.simd import F32, Pointer, inline, kernel, load, pointer, recast, scratch, store

_LANES = F32.lanes
_NO_MASK = np.empty((0, 0), np.uint8)


@kernel("the ORB extractor")
def _extract(image, mask, levels, tables, first, last, cell_work, tree_work, work, out) -> int:
    canvas, other, points, xy, m10, m01, cosines, sines, marks = work
    out_xy, out_angle, out_response, out_size, out_octave, out_descriptors = out
    current, spare, blob = pointer(canvas), pointer(other), pointer(tables)
    total = 0
    for octave in range(last):
        level = pointer(levels)[octave]
        current, spare = spare, current
        pixels = current + level.origin
        if octave == 0:
            for y in range(level.height):
                copy_row(pointer(image) + y * level.width, pixels + y * level.stride, level.width)
        else:
            above = pointer(levels)[octave - 1]
            source, rows = spare + above.origin, recast(blob + level.row_taps, np.int32)
            if level.window_taps >= 0:
                resize(
                    source,
                    above.stride,
                    pixels,
                    level.stride,
                    level.width,
                    level.height,
                    rows,
                    recast(blob + level.window_starts, np.int32),
                    blob + level.window_taps,
                )
            else:
                resize_steeply(
                    source,
                    above.stride,
                    pixels,
                    level.stride,
                    level.width,
                    level.height,
                    rows,
                    recast(blob + level.column_taps, np.int32),
                )
        if octave < first:
            continue
        mirror(pixels, level.stride, level.width, level.height)
        count = candidates(pixels, level, blob + level.cell_table, cell_work, pointer(points))
        if mask.size:
            count = keep_allowed(pointer(points), count, level.scale, pointer(mask), mask.shape[1])
        count = distribute(pointer(points), count, level, recast(blob + level.bin_table, np.int32), tree_work)
        for index in range(count):
            x, y = position(pointer(points)[index])
            pointer(xy)[2 * index], pointer(xy)[2 * index + 1] = x, y
            row = total + index
            pointer(out_xy)[2 * row], pointer(out_xy)[2 * row + 1] = (
                np.float32(x) * level.scale,
                np.float32(y) * level.scale,
            )
            pointer(out_response)[row] = 255 - (pointer(points)[index] >> SCORE_SHIFT)
            pointer(out_size)[row], pointer(out_octave)[row] = level.size, octave
        patch_moments(pixels, level.stride, pointer(xy), count, pointer(m10), pointer(m01))
        for index in range(0, count, _LANES):
            angle = angles(load(pointer(m10) + index), load(pointer(m01) + index))
            cos, sin = cos_sin(angle)
            store(pointer(out_angle) + total + index, angle)
            store(pointer(cosines) + index, cos)
            store(pointer(sines) + index, sin)
        blurred = spare + level.origin + 18
        blur_around(
            pixels, blurred, level.stride, level.width, level.height, pointer(xy), count, pointer(marks)
        )
        describe(
            blurred,
            level.stride,
            pointer(xy),
            pointer(cosines),
            pointer(sines),
            count,
            pointer(out_descriptors) + total * DESCRIPTOR_BYTES,
        )
        total += count
    return total


def extract(
    image: np.ndarray, mask: np.ndarray | None, parameters: Parameters, threads: int
) -> list[np.ndarray]:
    """The six arrays of `Features`."""
    L = layout(parameters, image.shape)
    if L is None:
        return join([])
    n = L.most_keypoints + _LANES
    t = scratch.take
    cw = cells.Work(*[t(("c", i), *s) for i, s in enumerate(L.cell_work)])
    tw = quadtree.Work(*[t(("t", i), *s) for i, s in enumerate(L.tree_work)])
    work = (
        t("a", L.canvas_bytes, np.uint8),
        t("b", L.canvas_bytes, np.uint8),
        t("p", L.most_candidates, np.int64),
        t("xy", 2 * n, np.int32),
        t("m10", n, np.int32),
        t("m01", n, np.int32),
        t("cos", n, np.float32),
        t("sin", n, np.float32),
        t("marks", L.mark_count, np.uint8),
    )
    out = (
        t("oxy", 2 * n, np.float32),
        t("oa", n, np.float32),
        t("or", n, np.float32),
        t("os", n, np.float32),
        t("oo", n, np.int32),
        t("od", 32 * n, np.uint8),
    )
    c = _extract(
        image, _NO_MASK if mask is None else mask, L.levels, L.tables, 0, len(L.levels), cw, tw, work, out
    )
    return [
        out[0][: 2 * c].reshape(c, 2).copy(),
        *[a[:c].copy() for a in out[1:5]],
        out[5][: 32 * c].reshape(c, 32).copy(),
    ]
