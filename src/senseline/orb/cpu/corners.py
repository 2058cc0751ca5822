"""FAST corners of a whole image, read in place."""

from functools import lru_cache

import numpy as np

from senseline import parallel
from senseline.orb import tables
from senseline.orb.cpu.score import Band, column_thresholds, map_pitch, peaks, score_any, score_nine, screen
from senseline.simd import (
    U8,
    WIDTH,
    append_lanes,
    bits,
    kernel,
    load,
    pointer,
    routine,
    scratch,
    splat,
    store,
)

_BAND_ROWS = 32
_STRIPE_PIXELS = 1 << 20  # one call's share: worth a thread, and its worst case of corners is small


@routine
def _list_corners(band: Band, count: int, rows: int, nms: bool, top: int, found: np.ndarray) -> int:
    """Append the places of the corners in a band's first `rows` rows to `found`."""
    total = 0
    for index in range(count):
        place = band.listed[index]
        y = place >> 16
        at = band.strength + y * band.pitch + (place & 0xFFFF)
        corners = bits(peaks(at, band.pitch, splat(U8, 255), splat(U8, 255))) if nms else bits(load(at) > 0)
        total += append_lanes(pointer(found) + total, corners if top <= y < top + rows else 0, place)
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
    work: tuple[np.ndarray, ...],
) -> int:
    """Find the corners in rows `first` to `last`, exclusive, and return their number."""
    strength, listed, found, tail, xy_out, score_out = work
    xy, score = pointer(xy_out), pointer(score_out)
    height, width = image.shape
    radius = -pointer(ring)[0] // width
    pitch = len(thresholds) + WIDTH
    total = 0
    for start in range(first, last, _BAND_ROWS):
        stop = min(start + _BAND_ROWS, last)
        # Suppression needs the scores of one more row on each side.
        top, bottom = max(start - nms, radius), min(stop + nms, height - radius)
        source = pointer(image) + (top - radius) * width
        if (height - bottom - radius) * width < WIDTH:
            # A row's last vector runs on into the next row, and here there is none: work on a copy.
            for index in range((bottom - top + 2 * radius) * width):
                pointer(tail)[index] = source[index]
            source = pointer(tail)
        band = Band(
            source + radius * width + radius,
            width,
            pointer(strength) + pitch + WIDTH,
            pitch,
            pointer(thresholds),
            pointer(listed),
        )
        count = screen(band, bottom - top, radius)
        if len(ring) == 16 and arc == 9:
            count = score_nine(band, count)
        else:
            count = score_any(band, count, pointer(ring), len(ring), arc)
        for index in range(_list_corners(band, count, stop - start, nms, start - top, found)):
            y, x = pointer(found)[index] >> 16, pointer(found)[index] & 0xFFFF
            xy[2 * total], xy[2 * total + 1] = radius + x, top + y
            score[total] = band.strength[y * pitch + x] + band.thresholds[0] - 1
            total += 1
    return total


@lru_cache(maxsize=32)
def _tables(width: int, window: int, threshold: int) -> tuple[np.ndarray, np.ndarray]:
    ring = np.array([y * width + x for x, y in tables.ring(window)], np.int64)
    return ring, scratch.aligned_copy(column_thresholds(width - window + 1, threshold))


def fast(
    image: np.ndarray, threshold: int, arc: int, window: int, nms: bool, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The positions and scores of the corners, in raster order."""
    height, width = image.shape
    radius = window // 2
    # A score of 0 is never above a neighbour's, so suppression leaves nothing below 1.
    ring, thresholds = _tables(width, window, max(threshold, nms))
    pitch = map_pitch(width - 2 * radius)

    def stripe(rows: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        first, last = rows
        xy = scratch.take("fast.xy", 2 * (last - first) * width, np.int32)
        score = scratch.take("fast.score", (last - first) * width, np.int32)
        work = (
            scratch.take("fast.strength", (_BAND_ROWS + 4) * pitch + WIDTH, np.uint8),
            scratch.take("fast.listed", (_BAND_ROWS + 2) * pitch // WIDTH, np.uint32),
            scratch.take("fast.found", _BAND_ROWS * width + 16, np.uint32),
            scratch.take("fast.tail", (_BAND_ROWS + 1 + window) * width + WIDTH, np.uint8),
            xy,
            score,
        )
        count = _stripe(image, radius + first, radius + last, ring, arc, nms, thresholds, work)
        return xy[: 2 * count].reshape(count, 2).copy(), score[:count].copy()

    if image.size <= _STRIPE_PIXELS:
        return stripe((0, height - 2 * radius))
    stripes = parallel.spans(height - 2 * radius, image.size // _STRIPE_PIXELS + 1)
    xy, score = zip(*parallel.apply(stripe, stripes, threads), strict=True)
    return np.concatenate(xy), np.concatenate(score)
