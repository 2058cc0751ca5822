"""FAST corners of a whole image, read in place."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from senseline import parallel
from senseline.orb import tables
from senseline.orb.cpu.score import (
    Band,
    blank_map,
    erase,
    map_pitch,
    map_size,
    peaks,
    position,
    score_any,
    score_nine,
    screen,
)
from senseline.orb.interface import CornerArrays
from senseline.simd import (
    SPILL,
    U8,
    WIDTH,
    Bytes,
    Int32s,
    Pointer,
    UInt32s,
    append_lanes,
    bits,
    kernel,
    load,
    pointer,
    routine,
    scratch,
    splat,
    unpack,
)

_BAND_ROWS = 32
_STRIPE_PIXELS = 1 << 22  # Limiting the pixels of one call bounds the memory kept for its corners.
_PIXELS_PER_THREAD = 750_000


class _Work(NamedTuple):
    strength: Bytes
    listed: UInt32s
    found: UInt32s
    tail: Bytes
    xy: Int32s
    score: Int32s


@routine
def _list_corners(band: Band, count: int, first: int, last: int, nms: bool, found: Pointer) -> int:
    """Write the places of the corners in a band's rows `first` to `last`, and return their number."""
    total = 0
    for index in range(count):
        place = band.listed[index]
        x, y = position(place)
        address = band.strength + y * band.pitch + x
        corners = peaks(address, band.pitch, splat(U8, 255), splat(U8, 255)) if nms else load(address) > 0
        total += append_lanes(found + total, bits(corners) if first <= y < last else 0, place)
    return total


@kernel("FAST")
def _stripe(
    image: np.ndarray,
    first: int,
    last: int,
    ring: np.ndarray,
    arc: int,
    nms: bool,
    thresholds: np.ndarray,
    memory: np.ndarray,
) -> int:
    """Find the corners in rows `first` to `last`, exclusive, and return their number."""
    work = unpack(_Work, memory)
    height, width = image.shape
    radius, pitch = -pointer(ring)[0] // width, len(thresholds)
    strength = blank_map(work.strength, _BAND_ROWS + 2, pitch)
    total = 0
    for start in range(first, last, _BAND_ROWS):
        stop = min(start + _BAND_ROWS, last)
        # Suppression needs the scores of one more row on each side.
        top, bottom = max(start - nms, radius), min(stop + nms, height - radius)
        source = pointer(image) + (top - radius) * width
        if (height - bottom - radius) * width < WIDTH:
            # A row's last vector runs on into the next row, and here there is none: work on a copy.
            for index in range((bottom - top + 2 * radius) * width):
                work.tail[index] = source[index]
            source = work.tail
        source += radius * width + radius
        band = Band(source, width, strength, pitch, pointer(thresholds), work.listed)

        if len(ring) == 16 and arc == 9:
            count = score_nine(band, screen(band, bottom - top, 3))
        else:
            count = score_any(band, screen(band, bottom - top, radius), pointer(ring), len(ring), arc)
        for index in range(_list_corners(band, count, start - top, stop - top, nms, work.found)):
            x, y = position(work.found[index])
            work.xy[2 * total], work.xy[2 * total + 1] = radius + x, top + y
            work.score[total] = band.strength[y * pitch + x] + band.thresholds[0] - 1
            total += 1
        erase(band, count)
    return total


@lru_cache(maxsize=32)
def _prepare(rows: int, width: int, window: int, threshold: int) -> tuple[np.ndarray, np.ndarray, _Work]:
    """Return the ring's offsets, the columns' thresholds, and the scratch sizes for a stripe of rows."""
    columns = width - window + 1
    thresholds = scratch.aligned_copy(
        np.where(np.arange(map_pitch(columns)) < columns, threshold, 255), np.uint8
    )
    sizes = _Work(
        strength=map_size(_BAND_ROWS + 2, columns),
        listed=(_BAND_ROWS + 2) * len(thresholds) // WIDTH,
        found=_BAND_ROWS * width + SPILL,
        tail=(_BAND_ROWS + 1 + window) * width + WIDTH,
        xy=2 * rows * width,
        score=rows * width,
    )
    return np.array([y * width + x for x, y in tables.ring(window)], np.int64), thresholds, sizes


def _corners(
    image: np.ndarray, threshold: int, arc: int, window: int, nms: bool, rows: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners in a stripe. `rows` counts from the first row that has room for the ring."""
    first, last = rows
    # A score of 0 is never above a neighbour's, so suppression leaves nothing below 1.
    ring, thresholds, sizes = _prepare(last - first, image.shape[1], window, threshold or nms)
    work, memory = scratch.take(sizes)
    count = _stripe(image, window // 2 + first, window // 2 + last, ring, arc, nms, thresholds, memory)
    return work.xy[: 2 * count].reshape(count, 2).copy(), work.score[:count].copy()


def fast(image: np.ndarray, threshold: int, arc: int, window: int, nms: bool, threads: int) -> CornerArrays:
    """Return the positions and scores of the corners, in raster order."""
    rows = len(image) - window + 1
    if image.size < 2 * _PIXELS_PER_THREAD:
        return CornerArrays(*_corners(image, threshold, arc, window, nms, (0, rows)))
    stripes = max(image.size // _STRIPE_PIXELS + 1, min(threads, image.size // _PIXELS_PER_THREAD))
    find = partial(_corners, image, threshold, arc, window, nms)
    xy, score = zip(*parallel.apply(find, parallel.spans(rows, stripes), threads), strict=True)
    return CornerArrays(np.concatenate(xy), np.concatenate(score))
