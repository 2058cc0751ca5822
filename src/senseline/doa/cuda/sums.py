"""The first kernel, which reads the samples, and leaves each snapshot's sums of products and its means.

A second pass over the samples would take as long as the first. So a small mean is subtracted from the sums,
and only one that is large enough to cost them precision is subtracted from the samples.
"""

from functools import cache

import numpy as np

from senseline import gpu
from senseline.doa.cuda.layout import team_for
from senseline.doa.cuda.numbers import ZERO, add_inner, power, scaled
from senseline.doa.cuda.pieces import merged, piece_length
from senseline.doa.cuda.products import THREADS, correlator
from senseline.gpu import Kernel, cuda, device, f64, i32, i64, team_sum, team_sync, u32, u64

_REGISTERS = 168  # With fewer, much of the sums for 8 sensors spills to memory.
_LARGE = 0.25  # A mean is large if it has more than this share of its channel's energy.


@device
def _share_means(totals: np.ndarray, length: int, means: np.ndarray, lane: int, team: int) -> None:
    """Write each channel's mean, from its products with the channel of ones."""
    sensors, each = len(means), 1 / length
    for own in range(len(totals)):
        sensor = own * team + lane - sensors * (sensors + 1) // 2
        if 0 <= sensor < sensors:
            means[u64(sensor)] = scaled(totals[own], each).conjugate()
    team_sync(team)


@device
def _any_large(
    pairs: np.ndarray, totals: np.ndarray, length: int, means: np.ndarray, lane: int, team: int
) -> bool:
    large = i32(0)
    for own in range(len(totals)):
        entry = u64(own * team + lane)
        if entry < len(pairs) and pairs[entry, 0] == pairs[entry, 1]:
            large = i32(large + (length * f64(power(means[pairs[entry, 0]])) > _LARGE * totals[own].real))
    return team_sum(large, i32, team) > 0


@device
def add_means(
    pairs: np.ndarray, totals: np.ndarray, times: int, means: np.ndarray, sensors: int, lane: int, team: int
) -> None:
    """Add the products of the `means` to the lane's `totals`, so many `times`."""
    for own in range(len(totals)):
        entry = u64(own * team + lane)
        if entry < sensors * (sensors + 1) // 2:
            totals[own] += scaled(add_inner(ZERO, means[pairs[entry, 1]], means[pairs[entry, 0]]), f64(times))


@cache
def _kernel(sensors: int, in_pieces: bool) -> Kernel[np.ndarray, np.ndarray, int, int, np.ndarray]:
    team, entries = team_for(sensors), sensors * (sensors + 1) // 2
    teams, entries_each = THREADS // team, gpu.blocks_for(entries + sensors, team)
    correlate = correlator(sensors, team, entries_each)

    @gpu.kernel(
        f"the covariance of {sensors} sensors", THREADS, constants=(sensors, in_pieces), registers=_REGISTERS
    )
    def sums(snapshots: np.ndarray, pairs: np.ndarray, piece: int, centres: int, out: np.ndarray) -> None:
        own, lane = u32(cuda.threadIdx.x) // u32(team), cuda.threadIdx.x & team - 1
        index = u64(cuda.blockIdx.x * teams + own)
        if index >= u64(len(out)):
            return
        if in_pieces:
            count = (snapshots.shape[2] + piece - 1) // piece
            start = i64(index) % count * piece
            samples = snapshots[u64(i64(index) // count), :, start : start + piece]
        else:
            samples = snapshots[index]
        length = samples.shape[1]
        offsets = cuda.shared.array((teams, sensors), np.uint64)[own].view(np.complex64)
        means = cuda.shared.array((teams, sensors), np.uint64)[own].view(np.complex64)
        totals, again = cuda.local.array(entries_each, np.complex128), False
        while True:
            for place in range(entries_each):
                totals[place] = 0
            correlate(samples, offsets[: sensors * again], pairs, totals, lane)
            _share_means(totals, length, means, lane, team)
            if again or not (centres and _any_large(pairs, totals, length, means, lane, team)):
                break
            for sensor in range(lane, sensors, team):
                offsets[u64(sensor)] = means[u64(sensor)]
            team_sync(team)
            again = True  # The next means will be what rounding left in these.

        if centres:
            add_means(pairs, totals, -length, means, sensors, lane, team)
        for place in range(entries_each):
            entry = place * team + lane
            if entry < entries:
                out[index, u64(entry)] = totals[place]
            elif entry < entries + sensors:
                sensor = u64(entry - entries)
                out[index, u64(entry)] = means[sensor] + (offsets[sensor] if again else ZERO)

    return sums


def summed(snapshots: np.ndarray, pairs: np.ndarray, centres: bool) -> np.ndarray:
    """Return a row for each snapshot: the lower triangle of its sums, and then each channel's mean.

    If it `centres` them, the sums are of the samples less their means.
    """
    batch, sensors, length = snapshots.shape
    pieces = gpu.blocks_for(length, piece := piece_length(length))
    out = gpu.empty((batch * pieces, len(pairs)), np.complex64)
    launch = _kernel(sensors, pieces > 1)[gpu.blocks_for(len(out) * team_for(sensors), THREADS)]
    launch(gpu.aligned(snapshots, np.uint64), pairs, piece, int(centres), out)
    return merged(out.reshape(batch, pieces, -1), pairs, sensors, length, centres) if pieces > 1 else out
