"""Collecting a network's steps, with the copies that lay tensors out for them, and giving them addresses."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from senseline.conv.cpu import arena, steps
from senseline.conv.cpu.setup import Tables, raised
from senseline.conv.cpu.steps import ARENA, CONSTANTS, INPUT, OUTPUT, SPACE_SHIFT, Step
from senseline.conv.cpu.views import Buffer, View, runs
from senseline.simd import Bytes, Record, addresses


class Totals(Record):
    steps: int
    parts: int  # Each step has this many, which follow one another.
    result_bytes: int  # These are an image's.


class Code(NamedTuple):
    """What the kernel runs. `convolutions` has the addresses of each one's tables."""

    totals: Annotated[Any, Totals.dtype]
    steps: Annotated[Any, Step.dtype]
    convolutions: Annotated[Any, np.uintp]
    constants: Bytes


def constant(values: np.ndarray) -> View:
    """Return a view of `values`, which are in the form that steps read."""
    buffer = Buffer(values.nbytes, CONSTANTS, values.flatten())
    return View.dense(buffer, values.shape, values.dtype)


def held(values: np.ndarray) -> View:
    """Return a view of a tensor's constant `values`, as they would be held in the arena."""
    return constant(values ^ np.int8(-128) if values.dtype == np.int8 else values)


def new(shape: tuple[int, ...], dtype: np.dtype, order: tuple[int, ...] = ()) -> View:
    """Return a view of a new buffer in the arena."""
    return View.dense(Buffer(math.prod(shape) * dtype.itemsize), shape, dtype, order)


class Assembler:
    """Holds steps whose operands are views, until all are known and their buffers can be placed."""

    def __init__(self) -> None:
        self._steps: list[tuple[dict[str, Any], dict[str, View]]] = []

    def _step(self, kind: int, source: View, target: View, **settings: Any) -> View:
        """Append a step, and return its `target`. Views among the `settings` are operands too."""
        views = {name: each for name, each in settings.items() if isinstance(each, View)}
        numbers = {name: each for name, each in settings.items() if name not in views}
        usual = {"kind": kind, "size": math.prod(source.shape)}
        self._steps.append((usual | numbers, {"source": source, "target": target} | views))
        return target

    def _copy(self, source: View, target: View) -> View:
        size, rows, within = runs(source, target)
        # Only the caller's bytes have a sign.
        outside = [view.buffer.space in {INPUT, OUTPUT} for view in (source, target)]
        flip = raised(source.dtype) * (outside[0] != outside[1])
        table = constant(np.concatenate([rows - (source.offset, target.offset), within]))
        counts = {"size": size, "height": len(rows), "rows": len(rows), "width": len(within)}
        return self._step(steps.COPY, source, target, table=table, flip=flip, **counts)

    def _laid_out(self, view: View, order: tuple[int, ...] = (), exactly: bool = False) -> View:
        """Return `view` without gaps and with its axes in `order`, adding a step to copy it if necessary.

        The input has no spare vector, so it is copied too, unless the next step will read it `exactly`.
        """
        if (values := view.buffer.values) is not None:
            picked = values[view.offsets // view.dtype.itemsize].transpose(order or range(len(view.shape)))
            return View.dense(constant(picked).buffer, view.shape, view.dtype, order)
        if view.is_dense(order) and (exactly or view.buffer.space == ARENA):
            return view
        return self._copy(view, new(view.shape, view.dtype, order))

    def _assembled(self, convolutions: list[Tables], size: int) -> tuple[Code, int]:
        """Return the code for results of `size` bytes, and the bytes of its arena."""
        uses = [[view.buffer for view in operands.values()] for _, operands in self._steps]
        room, constants = arena.place_tensors(uses), arena.place_constants(uses)
        records = [
            Step.array(**numbers, **{name: _address(view) for name, view in operands.items()})
            for numbers, operands in self._steps
        ]
        tables = np.array(list(map(addresses, convolutions)), np.uintp)
        return Code(
            Totals.array(steps=len(records), parts=1, result_bytes=size),
            np.frombuffer(b"".join(map(bytes, records)), Step.dtype),
            tables,
            constants,
        ), room


def _address(view: View) -> int:
    return (view.buffer.space << SPACE_SHIFT) + view.buffer.start + view.offset
