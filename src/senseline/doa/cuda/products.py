"""Summing the products of each pair of channels: within a run in float32, and over the runs in float64.

A last channel of ones gives the sums of the others. Each lane ends with every `team`-th entry of the
triangle. A snapshot's samples come as 64-bit words.
"""

from collections.abc import Callable

import numpy as np

from senseline.doa.cuda.numbers import ZERO, add_inner, add_power, exchanged, scaled
from senseline.gpu import as_complex, block_size, cuda, device, f32, team_sync, u32, u64

# A lane sums this many samples in float32. Rows of them are one longer, which spreads them over the banks.
_CHUNK = 16
_PITCH = _CHUNK + 1
_MOST_IN_REGISTERS = 8
THREADS = block_size(128)

#: It takes the snapshot, offsets to subtract (or none), the triangle's pairs, the totals and the lane.
Correlator = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int], None]


def _in_registers(sensors: int, team: int, entries_each: int) -> Correlator:
    """Make the form for few sensors. A lane sums the whole triangle for every `team`-th sample."""
    padded, halvings = entries_each * team, team.bit_length() - 1

    @device
    def load(snapshot: np.ndarray, sample: int, values: np.ndarray) -> None:
        for sensor in range(sensors):
            values[sensor] = as_complex(snapshot[sensor, u64(sample)])

    @device
    def add_products(values: np.ndarray, offsets: np.ndarray, sums: np.ndarray) -> None:
        if len(offsets):
            for sensor in range(sensors):
                values[sensor] -= offsets[sensor]
        for row in range(sensors):
            first = row * (row + 1) // 2
            sums[first + row] = add_power(sums[first + row].real, values[row])
            for column in range(sensors):  # Loops of a fixed length are the ones that get unrolled.
                if column < row:
                    sums[first + column] = add_inner(sums[first + column], values[column], values[row])
            sums[sensors * (sensors + 1) // 2 + row] += values[row].conjugate()

    @device
    def hand_over(sums: np.ndarray, step: int, lane: int) -> None:
        """Halve the lane's sums, by giving its neighbour those that the neighbour will end with."""
        for place in range(padded >> step + 1):
            even, odd = sums[2 * place], sums[2 * place + 1]
            kept, given = (odd, even) if lane >> step & 1 else (even, odd)
            sums[place] = kept + exchanged(given, 1 << step, team)

    @device
    def correlate(
        snapshot: np.ndarray, offsets: np.ndarray, pairs: np.ndarray, totals: np.ndarray, lane: int
    ) -> None:
        sums, length = cuda.local.array(padded, np.complex64), snapshot.shape[1]
        first, second = cuda.local.array(sensors, np.complex64), cuda.local.array(sensors, np.complex64)
        for start in range(0, length, _CHUNK * team):
            for entry in range(padded):
                sums[entry] = ZERO
            sample, stop = start + lane, min(start + _CHUNK * team, length)
            while sample + team < stop:  # Two samples at a time keep enough loads waiting to fill the bus.
                load(snapshot, sample, first)
                load(snapshot, sample + team, second)
                add_products(first, offsets, sums)
                add_products(second, offsets, sums)
                sample += 2 * team
            if sample < stop:
                load(snapshot, sample, first)
                add_products(first, offsets, sums)
            if halvings > 0:
                hand_over(sums, 0, lane)
            if halvings > 1:
                hand_over(sums, 1, lane)
            if halvings > 2:
                hand_over(sums, 2, lane)
            for own in range(entries_each):
                totals[own] += sums[own]

    return correlate


def _in_shared_memory(sensors: int, team: int, entries_each: int) -> Correlator:
    """Make the form for many sensors. The team holds a chunk, from which each lane sums its own entries."""
    entries, across = sensors * (sensors + 3) // 2, min(team, _CHUNK)
    down, teams, held = team // across, THREADS // team, (sensors + 1) * _PITCH

    @device
    def fetch(snapshot: np.ndarray, start: int, offsets: np.ndarray, buffer: np.ndarray, lane: int) -> None:
        """Fill the buffer, with zeros past the end. With no branches, many loads can wait at once."""
        last = snapshot.shape[1] - 1
        for first in range(0, _CHUNK, across):
            sample = first + (lane & across - 1)
            place, weight = u64(min(start + sample, last)), f32(start + sample <= last)
            for top in range(0, sensors, down):
                sensor = u64(min(top + u32(lane) // u32(across), sensors - 1))
                value = as_complex(snapshot[sensor, place]) - (offsets[sensor] if len(offsets) else ZERO)
                buffer[u64(sensor * _PITCH + sample)] = scaled(value, weight)
            buffer[u64(sensors * _PITCH + sample)] = weight

    @device
    def correlate(
        snapshot: np.ndarray, offsets: np.ndarray, pairs: np.ndarray, totals: np.ndarray, lane: int
    ) -> None:
        buffers = cuda.shared.array((teams, held), np.uint64)
        buffer = buffers[u32(cuda.threadIdx.x) // u32(team)].view(np.complex64)
        for start in range(0, snapshot.shape[1], _CHUNK):
            fetch(snapshot, start, offsets, buffer, lane)
            team_sync(team)
            for own in range(entries_each):
                entry = u64(min(own * team + lane, entries - 1))
                row, column, total = u32(pairs[entry, 0]) * _PITCH, u32(pairs[entry, 1]) * _PITCH, ZERO
                for sample in range(_CHUNK):
                    total = add_inner(total, buffer[u64(column + sample)], buffer[u64(row + sample)])
                totals[own] += total
            team_sync(team)

    return correlate


def correlator(sensors: int, team: int, entries_each: int) -> Correlator:
    """Return the device function that adds a snapshot's products to each lane's totals."""
    return (_in_registers if sensors <= _MOST_IN_REGISTERS else _in_shared_memory)(
        sensors, team, entries_each
    )
