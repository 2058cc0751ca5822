"""One frame on several threads, which keep one pyramid and claim its *bands*: runs of rows of cells.

Bands are claimed in order, level by level. A thread builds its band's pixels and finds their candidates,
which may come in any order. Whoever completes a level goes on to choose and describe its features.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from senseline._base import parallel
from senseline.orb.common.parameters import MAX_LEVELS
from senseline.orb.cpu.cells import begin_level, candidates
from senseline.orb.cpu.layout import Layout, Work
from senseline.orb.cpu.levels import most_candidates
from senseline.orb.cpu.orientation import LANES
from senseline.orb.cpu.output import FEATURE_BYTES, move, output_at
from senseline.orb.cpu.pyramid import kept_canvas
from senseline.orb.cpu.stages import Frame, build_kept, finish_level, tables_of
from senseline.simd import Bytes, Int64s, Pointer, Record, anywhere, fetch_add, inline, routine
from senseline.simd.counters import claim, finish, own_counters, wait_until

#: One counter has the bands whose pixels can be read, and each level has one for its searched bands.
OWN_COUNTERS = 1 + MAX_LEVELS
_BANDS_PER_THREAD = 6  # With fewer, some threads would idle at the end of a frame.
_LEAST_BAND_PIXELS = 250_000  # A smaller level is quicker on one core, whose cache then holds all of it.


class Share(Record):
    """One band of one level."""

    octave: int
    first_row: int  # This counts rows of cells.
    rows: int
    first_band: int  # The level's first band, and the one after its last.
    end_band: int
    candidates_at: int


class Shared(NamedTuple):
    """The caller's scratch memory that all threads of a frame use."""

    candidates: Int64s
    found: Int64s  # The number of each band's candidates.
    slots: Bytes  # Each level writes its features here, from its `first_slot`.
    counts: Int64s  # The number of each level's features.


@lru_cache(maxsize=32)
def divide(plan: Layout, threads: int) -> tuple[np.ndarray, Shared]:
    """Return the bands that suit that many threads, and the sizes of the scratch memory that they share."""
    levels, bands, room = plan.levels.view(np.recarray), list[tuple[int, ...]](), 0
    pixels = levels.width * levels.height
    wanted = np.rint(pixels / max(pixels.sum() / (_BANDS_PER_THREAD * threads), _LEAST_BAND_PIXELS))
    for octave, level in enumerate(levels):
        spans, first = parallel.spans(level.cell_rows, int(wanted[octave])), len(bands)
        for top, bottom in spans:
            bands.append((octave, top, bottom - top, first, first + len(spans), room))
            room += most_candidates(level, (bottom - top) * level.cell_height)
    sizes = Shared(int(room), len(bands), _slots(levels, len(levels)) * FEATURE_BYTES, len(levels))
    return np.array(bands, Share.dtype), sizes


@anywhere
def _slots(levels: Pointer, depth: int) -> int:
    return levels[depth - 1].first_slot + levels[depth - 1].most_nodes + LANES


@inline
def _gather_candidates(bands: Pointer, last: Share, shared: Shared, out: Pointer) -> int:
    """Copy the candidates of all the bands of one level to `out`, and count them."""
    total = 0
    for index in range(last.first_band, last.end_band):
        source, found = shared.candidates + bands[index].candidates_at, shared.found[index]
        for place in range(found):
            out[total + place] = source[place]
        total += found
    return total


@routine
def work_on_bands(
    frame: Frame, pyramid: Pointer, bands: Pointer, count: int, work: Work, shared: Shared, counters: Pointer
) -> None:
    """Claim bands until none is left, and count each level that is complete as finished."""
    built, searched = own_counters(counters), own_counters(counters) + 1
    slots = output_at(shared.slots, _slots(frame.levels, frame.depth))
    index = claim(counters, 1)
    while index < count:
        band = bands[index]
        octave, level, found = band.octave, frame.levels[band.octave], 0
        canvas = kept_canvas(pyramid, level)
        wait_until(built, band.first_band)
        for row in range(band.first_row, band.first_row + band.rows):
            build_kept(frame, pyramid, octave, row)
        wait_until(built, index)  # The search reads a few rows of the band before.
        fetch_add(built, 1)

        begin_level(level, work.cells)
        columns, out = tables_of(frame, octave).columns, shared.candidates + band.candidates_at
        for row in range(band.first_row, band.first_row + band.rows):
            found += candidates(canvas, level, row, columns, work.cells, out + found)
        shared.found[index] = found

        if fetch_add(searched + octave, 1) + 1 == band.end_band - band.first_band:
            found = _gather_candidates(bands, band, shared, work.candidates)
            row = level.first_slot
            shared.counts[octave] = finish_level(frame, octave, canvas, work.canvas, found, work, slots, row)
            finish(counters, 1)
        index = claim(counters, 1)


@inline
def gather_features(frame: Frame, shared: Shared, block: Pointer, room: int) -> int:
    """Move the features of all levels together into `block`, and count them."""
    total, slots = 0, _slots(frame.levels, frame.depth)
    for octave in range(frame.depth):
        move(shared.slots, slots, frame.levels[octave].first_slot, block, room, total, shared.counts[octave])
        total += shared.counts[octave]
    return total
