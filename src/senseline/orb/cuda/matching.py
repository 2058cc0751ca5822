"""Nearest neighbours by Hamming distance, for any number of pairs of sets in one launch.

A *job* compares a range of rows with a range of others. A *key* is a distance above an index, so the least
key is the nearest, and the first among equals. Jobs offer their keys atomically, so their order cannot show.
"""

from collections.abc import Sequence

import numpy as np

from senseline import gpu
from senseline._base import devices
from senseline.gpu import WARP, count_shared_bits, cuda, device, i32, i64, team_least, team_sum, u32, u64
from senseline.orb.interface import Neighbours

_THREADS = gpu.block_size(128)
_WORDS = 4
# An index has the first number of bits. A job has at most 2 to the second of rows, and of others.
_INDEX_BITS, _JOB_BITS = 23, 13
_FAR, _NO_KEY = 2**30, 2**32 - 1
_ROWS = 4  # Without tensor cores, a warp has this many rows, which share each load of another.
_LANE_ROWS = 8  # With them, a group of four lanes has this many, which are 8 apart.


@device
def _offer(keys: np.ndarray, row: int, least: int, second: int, index: int) -> None:
    """Merge two least distances into a row's keys. `index` goes with the first."""
    if least <= 256:
        key = u32(least << _INDEX_BITS | index)
        beaten = max(u32(cuda.atomic.min(keys, (0, row), key)), key)
        cuda.atomic.min(keys, (1, row), u32(min(beaten, u32(min(second, 511) << _INDEX_BITS))))


@gpu.kernel("matching", _THREADS)
def _by_words(rows: np.ndarray, jobs: np.ndarray, keys: np.ndarray) -> None:
    job, lane = jobs[u64(cuda.blockIdx.y)], cuda.threadIdx.x & WARP - 1
    first, end, others, count = job[0] + cuda.grid(1) // WARP * _ROWS, job[1], job[2], job[3]
    if first >= end:
        return
    own = cuda.local.array((_ROWS, _WORDS), np.uint64)
    found = cuda.local.array((_ROWS, 3), np.int32)
    for row in range(_ROWS):
        for word in range(_WORDS):
            own[row, word] = rows[u64(min(first + row, end - 1)), word]
        found[row, 0] = found[row, 1] = found[row, 2] = _FAR

    for index in range(lane, count, WARP):
        other = rows[u64(others + index)]
        for row in range(_ROWS):
            distance = i32(0)
            for word in range(_WORDS):
                distance = i32(distance + i32(cuda.popc(own[row, word] ^ other[word])))
            found[row, 2] = min(found[row, 2], max(found[row, 1], distance))
            if distance < found[row, 1]:
                found[row, 0], found[row, 1] = index, distance

    for row in range(_ROWS):
        least, nearest = team_least(found[row, 1], found[row, 0], WARP)
        runner_up = found[row, 2] if nearest == found[row, 0] else found[row, 1]
        second = team_least(runner_up, i32(0), WARP)[0]
        if lane == 0 and first + row < end:
            _offer(keys, first + row, i64(least), i64(second), job[4] + nearest)


@device
def _keep(found: np.ndarray, row: int, key: int, shared: int) -> None:
    value = i32(key - (shared << _JOB_BITS + 1))
    found[row, 1] = min(found[row, 1], max(found[row, 0], value))
    found[row, 0] = min(found[row, 0], value)


@gpu.kernel("matching", _THREADS, since=80)
def _by_tensors(rows: np.ndarray, jobs: np.ndarray, keys: np.ndarray) -> None:
    """Take a distance as the bits of both rows, less twice those they share. A row's own are added last."""
    job, group, place = jobs[u64(cuda.blockIdx.y)], cuda.threadIdx.x >> 2 & 7, cuda.threadIdx.x & 3
    first, end, others, count = job[0] + (cuda.grid(1) >> 5) * 8 * _LANE_ROWS, job[1], job[2], job[3]
    if first >= end:
        return
    own, found = cuda.local.array(_LANE_ROWS, np.int64), cuda.local.array((_LANE_ROWS, 2), np.int32)
    for row in range(_LANE_ROWS):
        own[row] = rows[u64(min(first + 8 * row + group, end - 1)), u64(place)]
        found[row, 0] = found[row, 1] = _FAR

    for eight in range(count + 7 >> 3):
        other, index = (
            i64(rows[u64(others + min(8 * eight + group, count - 1)), u64(place)]),
            8 * eight + 2 * place,
        )
        column = other, other >> 32
        bits = count_shared_bits((-1, -1, -1, -1), column)
        left = i32(bits[0] << _JOB_BITS | index if index < count else _FAR)
        right = i32(bits[1] << _JOB_BITS | index + 1 if index + 1 < count else _FAR)
        for row in range(0, _LANE_ROWS, 2):
            shared = count_shared_bits((own[row], own[row + 1], own[row] >> 32, own[row + 1] >> 32), column)
            _keep(found, row, left, shared[0])
            _keep(found, row, right, shared[1])
            _keep(found, row + 1, left, shared[2])
            _keep(found, row + 1, right, shared[3])

    for row in range(_LANE_ROWS):
        own_bits = team_sum(i32(cuda.popc(own[row])), i32, 4)
        least, second = (found[row, 0] >> _JOB_BITS) + own_bits, (found[row, 1] >> _JOB_BITS) + own_bits
        if first + 8 * row + group < end:
            _offer(
                keys, first + 8 * row + group, least, second, job[4] + (found[row, 0] & (1 << _JOB_BITS) - 1)
            )


def _jobs(lengths: np.ndarray) -> np.ndarray:
    """Return the jobs for sets of these `lengths`, of which the second half are the first half's partners.

    Each has its first row and their end, its first other and their count, and that other's index in a half.
    """
    ends, half = lengths.cumsum(), len(lengths) // 2
    starts, pieces = ends - lengths, -(-lengths >> _JOB_BITS)
    across = np.roll(pieces, half)
    own = np.repeat(np.arange(len(lengths)), each := pieces * across)
    down, along = np.divmod(np.arange(len(own)) - (each.cumsum() - each)[own], across[own])
    partner = (own + half) % len(lengths)
    first, others = starts[own] + (down << _JOB_BITS), starts[partner] + (along << _JOB_BITS)
    end, counts = (
        np.minimum(first + (1 << _JOB_BITS), ends[own]),
        np.minimum(ends[partner] - others, 1 << _JOB_BITS),
    )
    return np.column_stack([first, end, others, counts, others - starts[half] * (own < half)])


def nearest_in_pairs(firsts: Sequence[np.ndarray], seconds: Sequence[np.ndarray]) -> Neighbours:
    """Return the neighbours between the rows of `firsts` and of `seconds`, each within its partner set."""
    sets, library = [*firsts, *seconds], gpu.require()
    on_host = all(isinstance(each, np.ndarray) for each in sets)
    rows = gpu.upload(np.concatenate(sets)) if on_host else library.concatenate(list(map(gpu.upload, sets)))
    lengths = np.array(list(map(len, sets)), np.int64)
    jobs, keys = _jobs(lengths), gpu.empty((2, len(rows)), np.uint32)
    keys.fill(_NO_KEY)
    search, each = (_by_tensors, 8 * _LANE_ROWS) if gpu.has_tensor_cores() else (_by_words, _ROWS)
    blocks = gpu.blocks_for(gpu.blocks_for(min(int(lengths.max()), 1 << _JOB_BITS), each) * WARP, _THREADS)
    for start in range(0, len(jobs), gpu.TALLEST_GRID):
        some = gpu.upload(jobs[start : start + gpu.TALLEST_GRID])
        search[blocks, len(some)](rows.view(np.uint64), some, keys)
    keys, split = devices.on_device_of(firsts[0], keys), int(lengths[: len(firsts)].sum())
    indices, distances = (
        (keys[0] & (1 << _INDEX_BITS) - 1).view(np.int32),
        (keys >> _INDEX_BITS).view(np.int32),
    )
    return Neighbours(indices[:split], distances[0, :split], distances[1, :split], indices[split:])


def nearest(a: np.ndarray, b: np.ndarray, threads: int) -> Neighbours:
    """Return each row's nearest in the other set, and for the rows of `a` the two least distances."""
    return nearest_in_pairs([a], [b])
