"""Python's way into the compiled steps of the ``orb`` core's driver."""

from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from senseline.orb.common.arrays import FeatureArrays, lapping_last
from senseline.orb.common.commands import WORD_BYTES, Command, stride_of
from senseline.orb.common.parameters import Parameters
from senseline.orb.cpu.commands import lay_out
from senseline.orb.cpu.driving import (
    BEGIN,
    DAMAGED,
    FINISHED,
    NEXT,
    SEND,
    TAKE,
    Drive,
    DriverWork,
    size_driver,
    take_step,
)
from senseline.orb.cpu.layout import Layout, Work, layout
from senseline.orb.cpu.levels import Levels
from senseline.orb.cpu.output import FEATURE_BYTES, arrays_in, output_at
from senseline.orb.cpu.stages import Frame, Plane
from senseline.simd import Addresses, Array1, Array2, Bytes, kernel, pointer, scratch, unpack

_NO_MASK = np.empty((0, 0), np.uint8)
_SIZE, _LAY_OUT = -2, -1  # These steps come before those of a frame.


class _Shared(NamedTuple):
    packets: Bytes


@kernel("the orb core's driver")
def _step(
    step: int,
    number: int,
    out: Array1[np.int64],
    image: Array2[np.uint8],
    mask: Array2[np.uint8],
    levels: Levels,
    tables: Array2[np.int64],
    block: Array1[np.uint8],
    memory: Addresses,
    own_memory: Addresses,
    shared: Array1[np.uint8],
) -> int:
    """Size the memory, lay out the packets, or do as `take_step` does."""
    room, none = len(block) // FEATURE_BYTES, Plane(pointer(shared), 0)
    if step == _SIZE:
        size_driver(pointer(levels), len(levels), room, pointer(out))
        return 0
    own = unpack(DriverWork, own_memory)
    if step == _LAY_OUT:
        pointer(out)[0], pointer(out)[1] = lay_out(pointer(levels), len(levels), number, own.places)
        return 0
    pixels, allowed = Plane(pointer(image), image.shape[1]), Plane(pointer(mask), mask.shape[1])
    frame = Frame(pixels, allowed, pointer(levels), len(levels), pointer(tables))
    drive = Drive(frame, none, pointer(shared), own, unpack(Work, memory), output_at(pointer(block), room))
    return take_step(drive, step, number, pointer(out))


class _Frame:
    """One frame on its way through the core. It works in the memory of the thread that made it."""

    def __init__(
        self, plan: Layout, image: np.ndarray, mask: np.ndarray, parameters: Parameters, lanes: int
    ) -> None:
        self._plan, self._parameters, self._lanes = plan, parameters, lanes
        self._block, self._out = np.empty(plan.room * FEATURE_BYTES, np.uint8), np.zeros(8, np.int64)
        memory = scratch.take(plan.sizes)[1]
        given = image, mask, plan.levels, plan.table_addresses, self._block, memory
        _step(_SIZE, 0, self._out, *given, memory, self._block)
        self._own, own_memory = scratch.take(DriverWork._make(self._out[: len(DriverWork._fields)].tolist()))
        _step(_LAY_OUT, lanes, self._out, *given, own_memory, self._block)
        shared_bytes, self.longest_packet = self._out[:2].tolist()
        self._shared = scratch.take(_Shared(shared_bytes))[0].packets
        self._arguments = self._out, *given, own_memory, self._shared
        self._sizes = plan.levels[["height", "width"]].tolist()
        self.is_finished = self.is_damaged = False

    def reserved(self) -> AbstractContextManager[None]:
        return scratch.reserved()

    def begin(self) -> bool:
        self.is_finished = self.is_damaged = False
        return bool(_step(BEGIN, self._lanes, *self._arguments))

    def next_command(self) -> Command | None:
        if (what := _step(NEXT, 0, *self._arguments)) != SEND:
            self.is_finished, self.is_damaged = what == FINISHED, what == -DAMAGED
            return None
        head, head_bytes, pixels, _, reply, reply_bytes, _, octave = self._out.tolist()
        height, width = self._sizes[octave]
        return Command(
            np.ndarray((head_bytes // WORD_BYTES, 4), np.uint16, self._shared, head),
            np.ndarray((height, stride_of(width)), np.uint8, self._shared, pixels),
            self._shared[reply : reply + reply_bytes],
        )

    def take_reply(self, length: int) -> int:
        return _step(TAKE, length, *self._arguments)

    def features(self) -> FeatureArrays:
        found = arrays_in(self._block, self._plan.room, int(self._own.progress["features"][0]))
        return lapping_last(found, *self._parameters.lapping_area)


def host_frame(
    image: np.ndarray, mask: np.ndarray | None, parameters: Parameters, lanes: int
) -> _Frame | None:
    """Return the host's side of one frame, or None if the image is too small to have features."""
    plan = layout(parameters, image.shape)
    return (
        None if plan is None else _Frame(plan, image, _NO_MASK if mask is None else mask, parameters, lanes)
    )
