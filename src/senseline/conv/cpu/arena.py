"""Placing a network's buffers: its constants one after another, and its tensors in one block, the *arena*."""

import numpy as np

from senseline.conv.cpu.steps import ARENA
from senseline.conv.cpu.views import Buffer
from senseline.simd.scratch import ALIGNMENT, aligned


def _room(buffer: Buffer) -> int:
    """Return the bytes that a buffer takes, with a spare vector."""
    return (-(-buffer.size // ALIGNMENT) + 1) * ALIGNMENT


def place_constants(uses: list[list[Buffer]]) -> np.ndarray:
    """Give a start to each constant among the buffers that the steps use, and return all their bytes."""
    constants = {buffer: buffer.values for used in uses for buffer in used if buffer.values is not None}
    pool, start = aligned(sum(map(_room, constants)), np.uint8), 0
    pool[:] = 0
    for buffer, values in constants.items():
        pool[start : start + buffer.size] = values.view(np.uint8)
        buffer.start, start = start, start + _room(buffer)
    return pool


def place_tensors(uses: list[list[Buffer]]) -> int:
    """Give each tensor the lowest start that is free while it lives, and return the arena's size.

    Memory that is used again is still in the cache.
    """
    last = {buffer: step for step, used in enumerate(uses) for buffer in used if buffer.space == ARENA}
    alive: list[Buffer] = []
    size = 0
    for step, used in enumerate(uses):
        alive = [buffer for buffer in alive if last[buffer] >= step]
        for buffer in used:
            if buffer in last and buffer not in alive:
                for other in sorted(alive, key=lambda each: each.start):
                    if buffer.start + _room(buffer) > other.start:
                        buffer.start = other.start + _room(other)
                alive.append(buffer)
                size = max(size, buffer.start + _room(buffer))
    return size
