"""Letting the onsets of speech vote. A vector runs along the frames, and then along the directions."""

from typing import NamedTuple

import numpy as np

from senseline.doa.common.onsets import (
    DELAY,
    EXPLAINED,
    LEAST_COHERENCE,
    LEAST_FIT,
    NEAR,
    ONE,
    RISE,
    SPREAD,
    WORD,
    Ballot,
)
from senseline.doa.cpu.lanes import (
    LANES,
    conjugate,
    get_complex,
    power,
    product,
    put,
    put_complex,
    scaled,
)
from senseline.simd import (
    F32,
    I8,
    I32,
    SPILL,
    Addresses,
    Array1,
    Array2,
    Array3,
    Array4,
    Floats,
    Int32s,
    Int64s,
    Pointer,
    Table,
    UInt32s,
    Vector,
    add_pairs,
    append_lanes,
    bits,
    dot_quads,
    fma,
    inline,
    kernel,
    load,
    load_first,
    maximum,
    pointer,
    recast,
    round_to_int,
    routine,
    scratch,
    smallest,
    splat,
    sqrt,
    stack,
    store,
    unpack,
    view,
)

_BINS = 2 * SPREAD + 1
_EVEN = Table(np.tile(np.array([1, 0], np.float32), LANES))


class _Work(NamedTuple):
    """A *sheet* holds one bin: for each vector of frames, every pair's product and then the energy."""

    sheets: Floats  # The last five bins, in a ring.
    quads: Int32s  # Their average, as the bytes of two pairs in each word.
    energy: Floats
    units: Floats
    onsets: UInt32s
    fits: Int32s
    votes: Int64s


@routine
def _compare(
    row: Pointer, sensors: int, frames: int, pairs: Pointer, count: int, units: Pointer, sheet: Pointer
) -> None:
    """Fill a sheet from one bin's (sensors, frames) complex values."""
    even, odd = load(_EVEN), load(_EVEN + 1)
    for first in range(0, frames, LANES):
        energy, left = splat(F32, 0), 2 * (frames - first)
        for sensor in range(sensors):
            values = row + 2 * (sensor * frames + first)
            low, high = load_first(values, left), load_first(values + LANES, left - LANES)
            value = add_pairs(low * even, high * even), add_pairs(low * odd, high * odd)
            energy += power(value)
            put_complex(units, sensor, scaled(value, splat(F32, 1) / sqrt(power(value) + 1e-37)))
        for pair in range(count):
            a, b = get_complex(units, pairs[2 * pair]), get_complex(units, pairs[2 * pair + 1])
            put_complex(sheet, pair, product(a, conjugate(b)))
        put(sheet, 2 * count, energy)
        sheet += (2 * count + 1) * LANES


@inline
def _average(values: Pointer, size: int) -> Vector:
    total = load(values)
    for sheet in range(1, _BINS):
        total += load(values + sheet * size)
    return total * (1 / _BINS)


@routine
def _find_onsets(work: _Work, size: int, frames: int, parts: int) -> int:
    """Average the sheets, list the frames that are onsets and coherent enough to vote, and count them."""
    found = 0
    for first in range(0, frames, LANES):
        start, coherence, quad = first * (parts + 1), splat(F32, 0), splat(I32, 0)
        for part in range(parts):
            mean = _average(work.sheets + start + part * LANES, size)
            coherence, byte = fma(mean, mean, coherence), round_to_int(mean * ONE) & 255
            quad = quad | byte << 8 * (part % 4) if part % 4 else byte
            store(work.quads + start + part // 4 * LANES, quad)
        energy = _average(work.sheets + start + parts * LANES, size)
        store(work.energy + DELAY + first, energy)
        rises = energy > load(work.energy + first) * RISE
        coherent = coherence > LEAST_COHERENCE * parts / 2
        found += append_lanes(work.onsets + found, bits(rises & coherent), first)
    return found


@inline
def _fit(point: Pointer, quads: int, table: Pointer, directions: int, fits: Pointer) -> int:
    """Write a point's fit to every direction, and return the best. All are raised by its `_bias`."""
    best, sums = splat(I32, -(2**30)), stack(I32, 4)
    for first in range(0, directions, 4 * LANES):
        for vector in range(4):
            sums[vector] = splat(I32, 0)
        for quad in range(quads):
            phasors, row = view(splat(I32, point[quad * LANES]), I8), table + 4 * (quad * directions + first)
            for vector in range(4):
                sums[vector] = dot_quads(sums[vector], load(row + 4 * LANES * vector), phasors)
        for vector in range(4):
            store(fits + first + vector * LANES, sums[vector])
            best = maximum(best, sums[vector])
    return -smallest(splat(I32, 0) - best)


@inline
def _bias(point: Pointer, quads: int) -> int:
    """Return what the 128 in each byte of the table adds to a fit."""
    total = 0
    for index in range(4 * quads):
        total += recast(point + index // 4 * LANES, np.int8)[index % 4]
    return 128 * total


@inline
def _mark(fits: Pointer, words: int, near: int, explaining: int, out: Pointer) -> None:
    """Write the masks of the directions whose fits exceed each of the two levels."""
    for word in range(words):
        chosen = others = 0
        for first in range(0, WORD, LANES):
            values = load(fits + word * WORD + first)
            chosen |= bits(values > near) << first
            others |= bits(values > explaining) << first
        out[word], out[words + word] = chosen, others


@kernel("the vote of onsets")
def _vote(
    bins: Array3[np.complex64], pairs: Array2[np.int32], table: Array4[np.uint8], memory: Addresses
) -> int:
    work, (_, sensors, frames), (_, quads, directions, _) = unpack(_Work, memory), bins.shape, table.shape
    parts, whole = 2 * len(pairs), ONE * ONE * len(pairs)
    least, near, explained = int(LEAST_FIT * whole), int(NEAR * whole) + 1, int(EXPLAINED * whole) + 1
    size, words, voters = (frames + -frames % LANES) * (parts + 1), directions // WORD, 0
    for frame in range(DELAY):  # The first frames have none before them to rise from.
        work.energy[frame] = np.inf
    for index in range(len(bins)):
        row, sheet = recast(pointer(bins[index]), np.float32), work.sheets + index % _BINS * size
        _compare(row, sensors, frames, pointer(pairs), parts // 2, work.units, sheet)
        for onset in range(_find_onsets(work, size, frames, parts) if index >= _BINS - 1 else 0):
            lane = work.onsets[onset] % LANES
            point = work.quads + (work.onsets[onset] - lane) * (parts + 1) + lane
            best = _fit(point, quads, pointer(table[index - (_BINS - 1)]), directions, work.fits)
            if best - _bias(point, quads) > least:
                _mark(work.fits, words, best - near, best - explained, work.votes + 2 * voters * words)
                voters += 1
    return voters


def vote(ballot: Ballot, bins: np.ndarray) -> np.ndarray:
    """Return the two masks of directions of each onset that votes."""
    (count, sensors, frames), parts, directions = bins.shape, ballot.pairs.size, ballot.table.shape[2]
    padded, words = frames + LANES, directions // WORD
    sheet = padded * (parts + 1)
    sizes = _Work(
        _BINS * sheet,
        sheet,
        padded + DELAY,
        2 * sensors * LANES,
        padded + SPILL,
        directions,
        2 * words * count * frames,
    )
    work, memory = scratch.take(sizes)
    voters = _vote(bins, ballot.pairs, ballot.table, memory)
    return work.votes[: 2 * words * voters].view(np.uint64).reshape(voters, 2, words).copy()


@kernel("the count of votes")
def _count(
    votes: Array3[np.int64], removed: Array1[np.int64], chosen: Array1[np.uint32], totals: Array1[np.float64]
) -> None:
    words = votes.shape[2]
    for voter in range(len(votes)):
        masks, common, count = pointer(votes) + 2 * voter * words, 0, 0
        for word in range(words):
            common |= masks[words + word] & removed[word]
        for word in range(0 if common else words):
            if masks[word]:
                count += append_lanes(pointer(chosen) + count, masks[word], word * WORD)
        share = 1 / max(count, 1)
        for index in range(count):
            pointer(totals)[pointer(chosen)[index]] += share


def count_votes(votes: np.ndarray, removed: np.ndarray) -> np.ndarray:
    """Return each direction's votes, from the onsets that none of the `removed` directions explains."""
    totals = np.zeros(WORD * len(removed))
    _count(votes.view(np.int64), removed.view(np.int64), np.empty(len(totals) + SPILL, np.uint32), totals)
    return totals
