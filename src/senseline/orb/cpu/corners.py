"""FAST corners of a whole image, read in place."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from senseline._base import parallel
from senseline.orb.common import constants
from senseline.orb.cpu.score import (
    Band,
    BandWork,
    band_sizes,
    blank_map,
    erase,
    first_strength,
    list_pixels,
    map_pitch,
    neighbours,
    position,
    score_any,
    score_nine,
    screen,
    sift,
)
from senseline.orb.interface import CornerArrays
from senseline.simd import (
    SPILL,
    U8,
    WIDTH,
    Addresses,
    Array1,
    Array2,
    Bytes,
    Int32s,
    Pointer,
    UInt32s,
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
    band: BandWork
    found: UInt32s
    tail: Bytes
    xy: Int32s
    score: Int32s


@routine
def _list_corners(band: Band, first: int, last: int, nms: bool, found: Pointer) -> int:
    """Write the places of the corners in a band's rows `first` to `last`, and return their number."""
    count, everywhere = sift(band, band.work.grades, 0), splat(U8, 255)
    for index in range(count):
        vector = band.work.listed[index]
        address, y = band.strength + vector * WIDTH, position(band.work.places[vector])[1]
        floor = neighbours(address, band.pitch, everywhere, everywhere) if nms else splat(U8, 0)
        band.work.masks[index] = bits(load(address) > floor) if first <= y < last else 0
    return list_pixels(band, count, found)


@kernel("FAST")
def _stripe(
    image: Array2[np.uint8],
    first: int,
    last: int,
    ring: Array1[np.int64],
    arc: int,
    nms: bool,
    thresholds: Array1[np.uint8],
    memory: Addresses,
) -> int:
    """Find the corners in rows `first` to `last`, exclusive, and return their number."""
    work = unpack(_Work, memory)
    height, width = image.shape
    radius, pitch = -pointer(ring)[0] // width, len(thresholds)
    blank_map(work.band, _BAND_ROWS + 2, pitch, width)
    strength, total = first_strength(work.band, pitch), 0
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
        band = Band(source, width, strength, pitch, bottom - top, pointer(thresholds), work.band)

        screen(band, radius, 0)
        count = sift(band, work.band.bounds, 0)
        if len(ring) == 16 and arc == 9:
            score_nine(band, count, 0)
        else:
            score_any(band, count, pointer(ring), len(ring), arc)
        for index in range(_list_corners(band, start - top, stop - top, nms, work.found)):
            x, y = position(work.found[index])
            work.xy[2 * total], work.xy[2 * total + 1] = radius + x, top + y
            work.score[total] = band.strength[y * pitch + x] + band.thresholds[0] - 1
            total += 1
        erase(band)
    return total


@lru_cache(maxsize=32)
def _prepare(rows: int, width: int, window: int, threshold: int) -> tuple[np.ndarray, np.ndarray, _Work]:
    """Return the ring's offsets, the columns' thresholds, and the scratch sizes for a stripe of rows."""
    columns = width - window + 1
    thresholds = scratch.aligned_copy(
        np.where(np.arange(map_pitch(columns)) < columns, threshold, 255), np.uint8
    )
    sizes = _Work(
        band=band_sizes(_BAND_ROWS + 2, columns),
        found=_BAND_ROWS * width + SPILL,
        tail=(_BAND_ROWS + 1 + window) * width + WIDTH,
        xy=2 * rows * width,
        score=rows * width,
    )
    return np.array([y * width + x for x, y in constants.ring(window)], np.int64), thresholds, sizes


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
