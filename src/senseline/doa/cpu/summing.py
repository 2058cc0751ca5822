"""The records of snapshots of any length, merged in float64 from those of their runs.

Threads share a long snapshot in *blocks* of runs. The blocks depend only on its length and are merged in
order, so the result does not depend on the threads.
"""

from typing import NamedTuple

import numpy as np

from senseline._base import parallel
from senseline.doa.cpu.lanes import LANES
from senseline.doa.cpu.products import (
    MEANS,
    ROWS_PER_STEP,
    RUN,
    Run,
    matrix_start,
    record_size,
    row_pitch,
    sum_run,
)
from senseline.doa.interface import Moments
from senseline.simd import (
    Addresses,
    Array1,
    Array2,
    Array3,
    Doubles,
    Floats,
    Pointer,
    inline,
    kernel,
    pointer,
    recast,
    routine,
    scratch,
    unpack,
)
from senseline.simd.counters import claim, finish, wait_for

#: A block has about this many samples in each channel.
BLOCK = 16 * RUN
#: This is about 0.1 ms of work, which is what waking a thread can cost.
SAMPLES_PER_THREAD = 128 * 1024
#: This stands for the records of snapshots that are still to be summed.
NO_RECORDS = np.empty((0, 0))


class Source(NamedTuple):
    """A batch in memory: its first float, the floats between snapshots and between channels, and its size."""

    start: Pointer
    spacing: int
    stride: int
    sensors: int
    length: int


class Summing(NamedTuple):
    """A thread's scratch memory."""

    rows: Floats
    record: Floats
    total: Doubles
    steps: Doubles  # How far the means move, and the same turned by a right angle.


class _Blocks(NamedTuple):
    records: Doubles


def sizes(sensors: int) -> Summing:
    size = record_size(sensors)
    return Summing((sensors + 1) // 2 * RUN // LANES * ROWS_PER_STEP, size + LANES, size, 4 * sensors)


@inline
def source_of(values: np.ndarray) -> Source:
    start = recast(pointer(values), np.float32)
    return Source(start, values.strides[0] // 4, values.strides[1] // 4, values.shape[1], values.shape[2])


@routine
def _merge(total: Pointer, part: Pointer, sensors: int, steps: Pointer) -> None:
    """Add a record to a `total` that has other means, by the rule of Chan, Golub and LeVeque (1979)."""
    share, turned = part[0] / (total[0] + part[0]), steps + 2 * sensors
    weight = total[0] * share
    total[0] += part[0]
    for index in range(2 * sensors):
        steps[index] = part[MEANS + index] - total[MEANS + index]
        total[MEANS + index] += share * steps[index]
    for index in range(0, 2 * sensors, 2):
        turned[index], turned[index + 1] = steps[index + 1], steps[index]
        steps[index + 1] = -steps[index + 1]
    for row in range(sensors):
        real, imaginary = weight * turned[2 * row + 1], weight * turned[2 * row]
        first = matrix_start(sensors) + row * row_pitch(sensors)
        sums, added = total + first, part + first
        for index in range(2 * row + 2):
            sums[index] += added[index] + (real * steps[index] + imaginary * turned[index])


@inline
def _clear(total: Pointer, sensors: int) -> None:
    for index in range(record_size(sensors)):
        total[index] = 0


@inline
def _runs_in(length: int) -> int:
    return (length + RUN - 1) // RUN


@routine
def _sum_runs(source: Source, first: int, count: int, centres: bool, work: Summing, total: Pointer) -> None:
    """Write the record of `count` runs, which are numbered through the whole batch."""
    _clear(total, source.sensors)
    snapshot, sample = first // _runs_in(source.length), first % _runs_in(source.length) * RUN
    for _ in range(count):
        start = source.start + snapshot * source.spacing + 2 * sample
        run = Run(start, source.stride, min(RUN, source.length - sample))
        snapshot, sample = (snapshot, sample + RUN) if sample + RUN < source.length else (snapshot + 1, 0)
        ahead = source.start + snapshot * source.spacing + 2 * sample
        sum_run(run, source.sensors, centres, ahead, work.rows, work.record)
        _merge(total, work.record, source.sensors, work.steps)


@routine
def find_record(
    source: Source, records: np.ndarray, index: int, ahead: int, centres: bool, work: Summing
) -> None:
    """Put a snapshot's record in `work.record`, and start fetching the snapshot `ahead`.

    It is taken from the `records` if there are any. Otherwise the snapshot is at most a block long.
    """
    if not records.size and source.length <= RUN:
        run = Run(source.start + index * source.spacing, source.stride, source.length)
        sum_run(run, source.sensors, centres, source.start + ahead * source.spacing, work.rows, work.record)
        return
    total = pointer(records) + index * records.shape[1]
    if not records.size:
        total, runs = work.total, _runs_in(source.length)
        _sum_runs(source, index * runs, runs, centres, work, total)
    for place in range(record_size(source.sensors)):
        work.record[place] = total[place]


@kernel("covariances of long snapshots", strided=True)
def _sum_blocks(
    snapshots: Array3[np.complex64],
    runs: int,
    centres: bool,
    memory: Addresses,
    blocks: Array3[np.float64],
    records: Array2[np.float64],
    counters: Array1[np.int64],
    waits: bool,
) -> None:
    """Write the `records` of equal groups of snapshots, through those of their `blocks` of so many `runs`."""
    source, work, shared = source_of(snapshots), unpack(Summing, memory), pointer(counters)
    groups, each, size = blocks.shape
    in_group = len(snapshots) // groups * _runs_in(source.length)
    task = claim(shared, 1)
    while task < groups * each:
        first = task % each * runs
        count, out = min(runs, in_group - first), pointer(blocks) + task * size
        _sum_runs(source, task // each * in_group + first, count, centres, work, out)
        finish(shared, 1)
        task = claim(shared, 1)
    if waits:
        wait_for(shared, groups * each)
        for group in range(groups):
            _clear(pointer(records[group]), source.sensors)
            for block in range(each):
                _merge(pointer(records[group]), pointer(blocks[group, block]), source.sensors, work.steps)


def threads_for(values: np.ndarray, threads: int) -> int:
    """Return how many of the `threads` have enough to do in a batch of snapshots, or of covariances."""
    batch, sensors, length = values.shape
    return min(threads, batch * sensors * max(length, 64) * (1 + sensors // 16) // SAMPLES_PER_THREAD)


def records_of(snapshots: np.ndarray, groups: int, centres: bool, threads: int) -> np.ndarray:
    """Return a record for each of so many equal `groups` of snapshots."""
    batch, sensors, length = snapshots.shape
    runs, size = BLOCK // min(length, RUN), record_size(sensors)
    each = -(batch // groups * -(-length // RUN) // -runs)
    blocks = scratch.take(_Blocks(groups * each * size))[0].records[: groups * each * size]
    blocks, records = blocks.reshape(groups, each, size), np.empty((groups, size))

    def job(counters: np.ndarray, waits: bool) -> None:
        memory = scratch.take(sizes(sensors))[1]
        _sum_blocks(snapshots, runs, centres, memory, blocks, records, counters, waits)

    with scratch.lent():
        parallel.share(job, min(threads_for(snapshots, threads), groups * each))
    return records


def moments(snapshots: np.ndarray, threads: int) -> Moments:
    """Return the moments of all the snapshots' samples together."""
    [record], sensors = records_of(snapshots, 1, True, threads), snapshots.shape[1]
    rows = record[MEANS:].view(complex).reshape(-1, row_pitch(sensors) // 2)[: sensors + 1, :sensors]
    with np.errstate(invalid="ignore"):
        sums = rows[1:] + rows[1:].conj().T  # The upper triangle is zeros.
    np.fill_diagonal(sums, rows[1:].diagonal().real)
    return Moments(int(record[0]), rows[0], sums)


@kernel("covariances", strided=True)
def _correlate(
    snapshots: Array3[np.complex64], records: Array2[np.float64], memory: Addresses, out: Array3[np.complex64]
) -> None:
    source, work = source_of(snapshots), unpack(Summing, memory)
    n, sums = source.sensors, work.record + matrix_start(source.sensors)
    for index in range(len(out)):
        find_record(source, records, index, index + 2, False, work)
        matrix = recast(pointer(out[index]), np.float32)
        for row in range(n):
            for column in range(row + 1):
                entry = sums + row * row_pitch(n) + 2 * column
                below, above = matrix + 2 * (row * n + column), matrix + 2 * (column * n + row)
                above[0], above[1], below[0], below[1] = entry[0], -entry[1], entry[0], entry[1]


def correlate(snapshots: np.ndarray, threads: int) -> np.ndarray:
    """Return the sum over each snapshot's samples of x times x conjugated."""
    batch, sensors, length = snapshots.shape
    out = np.empty((batch, sensors, sensors), np.complex64)
    records = records_of(snapshots, batch, False, threads) if batch and length > BLOCK else NO_RECORDS

    def run(span: tuple[int, int]) -> None:
        part = slice(*span)
        _correlate(snapshots[part], records[part], scratch.take(sizes(sensors))[1], out[part])

    parallel.apply(
        run, parallel.spans(batch, 1 if records.size else threads_for(snapshots, threads)), threads
    )
    return out
