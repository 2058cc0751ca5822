"""Matching a rectified pair along its rows, on the pyramids that extraction leaves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from senseline._base import parallel
from senseline.orb.common.arrays import FeatureArrays, join, lapping_last
from senseline.orb.common.constants import (
    BLOCK_RADIUS,
    COST_OVER_MEDIAN,
    DESCRIPTOR_BYTES,
    LEAST_DISPARITY,
    STEREO_DISTANCE,
)
from senseline.orb.common.parameters import Parameters
from senseline.orb.cpu.layout import Layout, layout
from senseline.orb.cpu.levels import LevelRecord, Levels
from senseline.orb.cpu.pipeline import run, useful_threads
from senseline.orb.cpu.pyramid import kept_canvas
from senseline.orb.cpu.rows import LANES, Rows, first_lanes, row_of, row_sizes, sort_by_row
from senseline.orb.interface import Depths
from senseline.simd import (
    I16,
    I32,
    U8,
    WIDTH,
    Addresses,
    Array1,
    Array2,
    Bytes,
    Int32s,
    Pointer,
    Table,
    anywhere,
    append_lanes,
    bits,
    dot_pairs,
    hamming,
    inline,
    kernel,
    load,
    load_pieces,
    pointer,
    prefetch,
    routine,
    saturating_sub,
    scratch,
    select,
    splat,
    stack,
    store,
    total,
    unpack,
)

_SIDE, _PIECE = 2 * BLOCK_RADIUS + 1, 16
_ROWS_AT_ONCE = WIDTH // _PIECE
_VECTORS = -(-_SIDE // _ROWS_AT_ONCE)
_ROWS = _VECTORS * _ROWS_AT_ONCE
_IN_BLOCK = Table(np.pad(np.ones((_SIDE, _SIDE), np.int8), ((0, _ROWS - _SIDE), (0, _PIECE - _SIDE))))
_INDEX_BITS, _AHEAD = 32, 4


class Side(NamedTuple):
    """One image's features, and its kept pyramid."""

    length: int
    xy: Pointer
    octave: Pointer
    descriptors: Pointer
    pyramid: Pointer


_SideArrays = tuple[Array2[np.float32], Array1[np.int32], Array2[np.uint8], Array1[np.uint8]]


class StereoWork(NamedTuple):
    """The scratch memory for matching a pair."""

    rows: Rows
    top: Int32s  # A right feature can match the left ones from this row to the next array's.
    bottom: Int32s
    matched: (
        Int32s  # Each match has its left feature, and then the centres of its blocks: x, y and the right x.
    )
    costs: Int32s


class _Pyramids(NamedTuple):
    left: Bytes
    right: Bytes


@anywhere
def stereo_sizes(left: int, right: int, height: int) -> StereoWork:
    """Return the sizes of the scratch memory for those numbers of features."""
    return StereoWork(row_sizes(right, height), right + LANES, right + LANES, 4 * left + 4, left + LANES)


@inline
def _on_level(coordinate: np.float32, level: LevelRecord) -> int:
    """Return a coordinate, which is not negative, in a level's pixels. Halves go up."""
    return int(np.float64(coordinate * (np.float32(1) / level.scale)) + 0.5)


@routine
def _pair_up(
    left: Side, right: Side, levels: Pointer, count: int, limit: np.float32, work: StereoWork
) -> int:
    """List the left features whose nearest candidate is near enough, and return their number."""
    rows, height, matched = work.rows, levels[0].height, 0
    sort_by_row(right.xy, right.octave, right.length, height, rows)
    for place in range(right.length):
        reach = np.float32(2) * levels[rows.octave[place]].scale
        work.top[place] = math.floor(rows.y[place] - reach)
        work.bottom[place] = math.ceil(rows.y[place] + reach)
    for index in range(left.length):
        x, y, octave, found = left.xy[2 * index], left.xy[2 * index + 1], left.octave[index], 0
        reach, row = np.float32(2) * levels[min(octave + 1, count - 1)].scale + np.float32(3), int(y)
        stop = rows.starts[row_of(y + reach, height) + 1]
        for first in range(rows.starts[row_of(y - reach, height)], stop, LANES):
            xs, octaves = load(rows.x + first), load(rows.octave + first)
            in_band = (load(work.top + first) <= row) & (load(work.bottom + first) > row - 1)
            in_reach = (xs <= x) & (-xs <= limit - x) & (octaves <= octave + 1) & (octaves > octave - 2)
            found += append_lanes(
                rows.near + found, first_lanes(bits(in_band & in_reach), stop - first), first
            )
        best, own = STEREO_DISTANCE << _INDEX_BITS, left.descriptors + index * DESCRIPTOR_BYTES
        for candidate in range(found):
            other = rows.origin[rows.near[candidate]]
            best = min(
                best, hamming(own, right.descriptors + other * DESCRIPTOR_BYTES) << _INDEX_BITS | other
            )
        if best < STEREO_DISTANCE << _INDEX_BITS:
            level, match = levels[octave], work.matched + 4 * matched
            match[0], match[1], match[2] = index, _on_level(x, level), _on_level(y, level)
            match[3] = _on_level(right.xy[2 * (best & 0xFFFFFFFF)], level)
            matched += 2 * BLOCK_RADIUS <= match[3] < level.width - _SIDE
    return matched


@inline
def _blocks(left: Side, right: Side, levels: Pointer, match: Pointer) -> tuple[Pointer, Pointer, int]:
    """Return the corners of a match's left block and of its leftmost right one, and their stride."""
    level = levels[left.octave[match[0]]]
    top = (match[2] - BLOCK_RADIUS) * level.stride - BLOCK_RADIUS
    ours, theirs = kept_canvas(left.pyramid, level), kept_canvas(right.pyramid, level)
    return ours.pixels + top + match[1], theirs.pixels + top + match[3] - BLOCK_RADIUS, level.stride


@inline
def _compare_blocks(ours: Pointer, theirs: Pointer, stride: int, costs: Pointer) -> int:
    """Write the sum of absolute differences at each shift, and return the first of the least."""
    starts, block, least = stack(np.int64, _ROWS), stack(U8, _VECTORS), 2**62
    for row in range(_ROWS):
        starts[row] = row * stride
    for vector in range(_VECTORS):
        block[vector] = load_pieces(ours, starts + vector * _ROWS_AT_ONCE, _PIECE)
    for shift in range(_SIDE):
        sums = splat(I16, 0)
        for vector in range(_VECTORS):
            other = load_pieces(theirs + shift, starts + vector * _ROWS_AT_ONCE, _PIECE)
            difference = saturating_sub(block[vector], other) | saturating_sub(other, block[vector])
            sums += dot_pairs(difference, load(_IN_BLOCK + vector * WIDTH))
        costs[shift] = total(sums)
        least = min(least, costs[shift] << 4 | shift)
    return least & 15


@routine
def _median(costs: Pointer, count: int) -> int:
    """Return the cost at place ``count // 2`` in ascending order, a bit at a time from the top."""
    median = 0
    for bit in range(14, -1, -1):
        trial, below = median | 1 << bit, 0
        for first in range(0, count, LANES):
            below += total(select(load(costs + first) < trial, splat(I32, 1), 0))
        median = trial if below <= count // 2 else median
    return median


@routine
def match_stereo(
    left: Side,
    right: Side,
    levels: Pointer,
    count: int,
    bf: np.float32,
    limit: np.float32,
    work: StereoWork,
    out: Pointer,
) -> int:
    """Write every left feature's `u_right` to `out`, and then every depth. Return the number of matches."""
    u_right, depth, costs = out, out + left.length, stack(np.int64, _SIDE)
    for index in range(2 * left.length):
        out[index] = -1
    paired, passed = _pair_up(left, right, levels, count, limit, work), 0
    for pair in range(paired):
        # The pyramids have left the cache since extraction, so the blocks are asked for early.
        ours, theirs, stride = _blocks(left, right, levels, work.matched + 4 * min(pair + _AHEAD, paired - 1))
        for row in range(_SIDE):
            prefetch(ours + row * stride + BLOCK_RADIUS)
            prefetch(theirs + row * stride + 2 * BLOCK_RADIUS)
        match = work.matched + 4 * pair
        ours, theirs, stride = _blocks(left, right, levels, match)
        index, best = match[0], _compare_blocks(ours, theirs, stride, costs)
        if not 0 < best < _SIDE - 1:
            continue
        before, after, x = costs[best - 1], costs[best + 1], left.xy[2 * index]
        vertex = np.float32(before - after) / np.float32(2 * (before + after - 2 * costs[best]))
        u = levels[left.octave[index]].scale * (np.float32(match[3] + best - BLOCK_RADIUS) + vertex)
        disparity = x - u
        if 0 <= disparity < limit:
            if disparity == 0:
                disparity, u = np.float32(LEAST_DISPARITY), np.float32(np.float64(x) - LEAST_DISPARITY)
            u_right[index], depth[index] = u, bf / disparity
            work.matched[4 * passed], work.costs[passed], passed = index, costs[best], passed + 1
    store(work.costs + passed, splat(I32, 2**15))
    too_costly, matches = COST_OVER_MEDIAN * np.float32(_median(work.costs, passed)), passed
    for pair in range(passed):
        if np.float32(work.costs[pair]) >= too_costly:
            u_right[work.matched[4 * pair]] = depth[work.matched[4 * pair]] = -1
            matches -= 1
    return matches


@inline
def _side(arrays: _SideArrays) -> Side:
    xy, octave, descriptors, pyramid = arrays
    return Side(len(octave), pointer(xy), pointer(octave), pointer(descriptors), pointer(pyramid))


@kernel("stereo matching")
def _match(
    left: _SideArrays,
    right: _SideArrays,
    levels: Levels,
    bf: np.float32,
    limit: np.float32,
    memory: Addresses,
    out: Array2[np.float32],
) -> None:
    work = unpack(StereoWork, memory)
    match_stereo(_side(left), _side(right), pointer(levels), len(levels), bf, limit, work, pointer(out))


def depths(
    plan: Layout,
    sides: Sequence[FeatureArrays],
    pyramids: Sequence[np.ndarray],
    bf: np.float32,
    limit: np.float32,
) -> Depths:
    """Match the features of two images, given their kept pyramids."""
    left, right = (
        (side.xy, side.octave, side.descriptors, kept) for side, kept in zip(sides, pyramids, strict=True)
    )
    most, out = plan.room, np.empty((2, len(sides[0].xy)), np.float32)
    memory = scratch.take(stereo_sizes(most, most, int(plan.levels["height"][0])))[1]
    _match(left, right, plan.levels, bf, limit, memory, out)
    return Depths(*out)


def extract_stereo(
    images: Sequence[np.ndarray],
    masks: Sequence[np.ndarray | None],
    parameters: Parameters,
    bf: np.float32,
    most_disparity: np.float32,
    threads: int,
) -> tuple[FeatureArrays, FeatureArrays, Depths]:
    """Return the features of both images, which take half of the threads each, and the left ones' depths."""
    if (plan := layout(parameters, images[0].shape)) is None:
        return join([]), join([]), Depths(*np.empty((2, 0), np.float32))
    pyramids = scratch.take(_Pyramids(plan.pyramid_bytes, plan.pyramid_bytes))[0]

    def extract(side: int) -> FeatureArrays:
        found = run(plan, images[side], masks[side], (threads + 1 - side) // 2, pyramids[side])
        return lapping_last(found, *parameters.lapping_area)

    parallel.reserve(min(threads, 2 * useful_threads(images[0])))
    with scratch.lent():
        left, right = parallel.apply(extract, (0, 1), threads)
    return left, right, depths(plan, (left, right), pyramids, bf, most_disparity)
