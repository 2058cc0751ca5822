"""Long snapshots, which are summed in *pieces* by many teams. A warp then merges each entry, in float64.

The pieces depend on the length alone, and are merged in a fixed order, so every run gives the same bits.
"""

from typing import Any

import numpy as np

from senseline import gpu
from senseline.doa.cuda.numbers import add_inner, scaled, team_total
from senseline.gpu import WARP, cuda, device, f64, u64

_THREADS = gpu.block_size(128)
_LONG, _SHORTEST, _MOST = 4096, 256, 4096


def piece_length(length: int) -> int:
    """Return the samples in each piece of a snapshot but the last. A short snapshot is one piece."""
    return length if length < _LONG else _SHORTEST * gpu.blocks_for(length, _SHORTEST * _MOST)


@device
def _doubled(z: Any) -> Any:
    return complex(f64(z.real), f64(z.imag))


@gpu.kernel("the covariance of long snapshots", _THREADS)
def _merge(
    sums: np.ndarray, pairs: np.ndarray, sensors: int, length: int, piece: int, centres: int, out: np.ndarray
) -> None:
    """Write one entry. Means are taken from the first piece's, so that a large offset costs no precision."""
    job, lane, entries = cuda.grid(1) // WARP, cuda.threadIdx.x & WARP - 1, len(pairs) - sensors
    if job >= out.size:
        return
    own, entry = sums[u64(job // len(pairs))], u64(job % len(pairs))
    row, column = u64(entries + min(pairs[entry, 0], sensors - 1)), u64(entries + pairs[entry, 1])
    total = of_row = of_column = complex(f64(0), f64(0))
    for index in range(lane, len(own), WARP):
        part, samples = own[u64(index)], f64(min(piece, length - index * piece))
        down, across = (
            _doubled(part[row]) - _doubled(own[0, row]),
            _doubled(part[column]) - _doubled(own[0, column]),
        )
        total = add_inner(total + _doubled(part[entry]), scaled(across, samples * centres), down)
        of_row, of_column = of_row + scaled(down, samples), of_column + scaled(across, samples)
    total, of_row = team_total(total, f64, WARP), team_total(of_row, f64, WARP)
    shift = scaled(team_total(of_column, f64, WARP), 1 / length)
    if lane == 0 and entry < entries:
        out[u64(job // len(pairs)), entry] = add_inner(total, scaled(shift, -f64(centres)), of_row)
    elif lane == 0:
        out[u64(job // len(pairs)), entry] = _doubled(own[0, column]) + shift


def merged(sums: np.ndarray, pairs: np.ndarray, sensors: int, length: int, centres: bool) -> np.ndarray:
    """Return the rows of whole snapshots, from the (snapshots, pieces, entries) `sums` of their pieces."""
    out = gpu.empty((len(sums), len(pairs)), np.complex64)
    numbers = sensors, length, piece_length(length), int(centres)
    _merge[gpu.blocks_for(out.size * WARP, _THREADS)](sums, pairs, *numbers, out)
    return out
