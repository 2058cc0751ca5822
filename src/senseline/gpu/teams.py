"""Threads that work together: a *team* of neighbouring lanes in one warp, or a whole block.

A team's size is a power of two. All its lanes make each call, and all get the result.
"""

from typing import Any

import numpy as np

from senseline.gpu.language import device, i32, inlined, u32, u64
from senseline.gpu.runtime import SIMULATED, cuda

#: The lanes in a warp. The simulator has only a block's barrier, and spends a thread on each lane, so its
#: block is one small team.
WARP = 2 if SIMULATED else 32


def block_size(threads: int) -> int:
    """Return the threads to use in a block: `threads` on a GPU, and one warp under the simulator."""
    return WARP if SIMULATED else threads


if SIMULATED:
    _offered: list[Any] = [0] * WARP

    @device
    def team_sync(team: int) -> None:
        cuda.syncthreads()

    @device
    def team_exchange(value: Any, flip: int, team: int) -> Any:
        _offered[cuda.threadIdx.x] = value
        cuda.syncthreads()
        value = _offered[cuda.threadIdx.x ^ flip]
        cuda.syncthreads()
        return value

else:

    @device
    def _lanes(team: int) -> int:
        return i32((1 << team) - 1 << (cuda.laneid & -team))

    @device
    def team_sync(team: int) -> None:
        """Wait for the team, and see what it has written."""
        cuda.syncwarp(_lanes(team))

    @device
    def team_exchange(value: Any, flip: int, team: int) -> Any:
        """Return the `value` of the lane whose number differs in the bits of `flip`."""
        return cuda.shfl_xor_sync(_lanes(team), value, flip)


@device
def team_sum(value: Any, kind: Any, team: int) -> Any:
    """Return the sum of the team's values, which are of the type `kind`."""
    for step in range(5):
        if 1 << step < team:
            value = kind(value + team_exchange(value, 1 << step, team))
    return value


@device
def team_least(value: Any, index: int, team: int) -> tuple[Any, int]:
    """Return the least of the team's values, and the least int32 index that goes with it."""
    for step in range(5):
        if 1 << step < team:
            other, its_index = team_exchange(value, 1 << step, team), team_exchange(index, 1 << step, team)
            if other < value or (other == value and its_index < index):
                value, index = other, its_index
    return value, index


@inlined
def block_prefix(value: int, threads: int) -> tuple[int, int]:
    """Return the sum of `value` over the block's earlier threads, and over all. It is also a barrier."""
    before, total = i32(0), i32(value)
    for step in range(5):
        if 1 << step < WARP:
            other = team_exchange(total, 1 << step, WARP)
            before = i32(before + (other if cuda.threadIdx.x & 1 << step else 0))
            total = i32(total + other)
    if threads > WARP:
        totals, warp = cuda.shared.array(32, np.int32), u32(cuda.threadIdx.x) // WARP
        if cuda.laneid == 0:
            totals[u64(warp)] = total
        cuda.syncthreads()
        total = i32(0)
        for each in range(threads // WARP):
            before = total + before if each == warp else before
            total = i32(total + totals[each])
        cuda.syncthreads()
    return i32(before), total
