"""How a tensor lies in memory, so that picking and moving values costs nothing until they are needed.

An element's place is the sum of an *offset* for each axis, from a table. Strides are only the simplest such
tables. Others serve for slices, reflected borders, nearest neighbours and shuffled channels.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from senseline.conv.cpu.steps import ARENA


@dataclass(eq=False)
class Buffer:
    """`size` bytes in one of the spaces. A constant has its `values`. It is given its `start` last of all."""

    size: int
    space: int = ARENA
    values: np.ndarray | None = None
    start: int = 0


def _flattened(tables: tuple[np.ndarray, ...]) -> np.ndarray:
    return reduce(np.add.outer, tables, np.zeros(1, np.int64)).ravel()


def _is_run(table: np.ndarray, stride: int) -> bool:
    return bool((table[..., 1:] - table[..., :-1] == stride).all())


class View(NamedTuple):
    """A tensor in a `buffer`, with its `tables` of offsets in bytes."""

    buffer: Buffer
    tables: tuple[np.ndarray, ...]
    dtype: np.dtype

    @classmethod
    def dense(
        cls, buffer: Buffer, shape: tuple[int, ...], dtype: np.dtype, order: tuple[int, ...] = ()
    ) -> Self:
        """Return a view without gaps, whose axes lie in `order` from the outermost, or else as they come."""
        tables, stride = {}, dtype.itemsize
        for axis in reversed(order or range(len(shape))):
            tables[axis], stride = np.arange(shape[axis]) * stride, stride * shape[axis]
        return cls(buffer, tuple(tables[axis] for axis in range(len(shape))), dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.tables))

    @property
    def offset(self) -> int:
        """The first element's."""
        return int(sum(table[0] for table in self.tables))

    @property
    def offsets(self) -> np.ndarray:
        """Every element's, in the view's shape."""
        return _flattened(self.tables).reshape(self.shape)

    @property
    def strides(self) -> tuple[int, ...] | None:
        """The strides, if the tables are that simple."""
        strides = tuple(int(table[:2][-1] - table[0]) for table in self.tables)
        return strides if all(map(_is_run, self.tables, strides)) else None

    @property
    def order(self) -> tuple[int, ...]:
        """The axes, from the one with the longest steps. Those without any steps come first."""
        steps = [abs(np.diff(table)).max(initial=0) or math.inf for table in self.tables]
        return tuple(sorted(range(len(steps)), key=lambda axis: -steps[axis]))

    def is_dense(self, order: tuple[int, ...]) -> bool:
        wanted = View.dense(self.buffer, self.shape, self.dtype, order).strides
        return self.strides == wanted

    def transposed(self, order: tuple[int, ...]) -> Self:
        return self._replace(tables=tuple(self.tables[axis] for axis in order))

    def selected(self, axis: int, indices: np.ndarray | slice) -> Self:
        return self._replace(
            tables=(*self.tables[:axis], self.tables[axis][indices], *self.tables[axis + 1 :])
        )

    def spread(self, shape: tuple[int, ...]) -> Self:
        """Return the view that broadcasts to `shape`."""
        return self._replace(tables=tuple(map(np.broadcast_to, self.tables, shape)))

    def reshaped(self, shape: tuple[int, ...]) -> Self | None:
        """Return the same elements in another shape, or None if no tables can say where they are."""
        offsets = self.offsets.reshape(shape) - self.offset
        tables = [
            np.moveaxis(offsets, axis, 0)[:, *[0] * (len(shape) - 1)].copy() for axis in range(len(shape))
        ]
        if not np.array_equal(_flattened(tuple(tables)), offsets.ravel()):
            return None
        return self._replace(tables=(tables[0] + self.offset, *tables[1:]))


class Runs(NamedTuple):
    """A copy as runs of `size` bytes. `rows` and `within` have pairs of offsets, in source and target."""

    size: int
    rows: np.ndarray
    within: np.ndarray


def runs(source: View, target: View) -> Runs:
    """Return the longest runs that copy one view to another of its shape, in the target's order."""
    axes = [np.stack([source.tables[axis], target.tables[axis]], axis=1) for axis in target.order]
    size, first = source.dtype.itemsize, np.zeros(2, np.int64)
    while axes and _is_run(axes[-1].T, size):
        first, size = first + axes[-1][0], size * len(axes.pop())
    within = axes.pop() if axes else np.zeros((1, 2), np.int64)
    rows = np.stack([_flattened(tuple(pairs[:, side] for pairs in axes)) for side in range(2)], axis=1)
    return Runs(size, rows + first, within)
