"""From a network's layers to steps that work in one arena of memory.

A transposition or a reshape only changes how a tensor is viewed. A copy is made where the next
layer needs another layout.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from senseline.conv import layers
from senseline.conv.cpu import packing, steps
from senseline.conv.cpu.tiles import LANES, Tables
from senseline.conv.layers import Tensor
from senseline.conv.model import Model
from senseline.conv.requantize import Requantize
from senseline.simd.scratch import ALIGNMENT

#: In place of an offset in the arena.
INPUT, OUTPUT = -1, -2


class _View(NamedTuple):
    """Where a tensor lies. Strides count elements."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype

    def transposed(self, order: tuple[int, ...]) -> "_View":
        return self._replace(
            shape=tuple(self.shape[i] for i in order), strides=tuple(self.strides[i] for i in order)
        )

    def is_dense(self) -> bool:
        return all(
            a == b
            for a, b, size in zip(self.strides, _dense(self.shape), self.shape, strict=True)
            if size > 1
        )


def _dense(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _lift(dtype: np.dtype) -> int:
    return 128 * (dtype == np.int8)


def _rounding(result: Requantize) -> dict[str, Any]:
    lift = _lift(result.dtype)
    return {
        "scale": result.scale,
        "low": result.low + lift,
        "high": result.high + lift,
        "zero_point": result.zero_point + lift,
    }


class Program:
    """`steps` in order, the tables of the `convolutions` among them, and the scratch bytes they need."""

    def __init__(self, model: Model) -> None:
        self.steps: list[steps.Step] = []
        self.convolutions: list[Tables] = []
        self.arena = self.padded = self.products = 0
        source = _View(INPUT, model.input.shape, _dense(model.input.shape), model.input.dtype)
        self._views = {
            model.input: self._copy(source, self._new(source.shape, source.dtype), _lift(source.dtype))
        }
        for layer in model.layers:
            self._views[layer.output] = self._layer(layer, self._views[layer.inputs[0]])
        result = self._views[model.output]
        self._copy(result, result._replace(offset=OUTPUT), _lift(result.dtype))

    def _new(self, shape: tuple[int, ...], dtype: np.dtype) -> _View:
        view = _View(self.arena, shape, _dense(shape), dtype)
        self.arena += (math.prod(shape) * dtype.itemsize // ALIGNMENT + 2) * ALIGNMENT
        return view

    def _step(
        self, kind: int, source: _View, target: _View, floats: Any = (), table: Any = (), **numbers: Any
    ) -> _View:
        record = np.zeros(1, steps.STEP)
        usual = {
            "kind": kind,
            "source": source.offset,
            "target": target.offset,
            "item": source.dtype.itemsize,
        }
        for name, value in (usual | {"size": math.prod(source.shape)} | numbers).items():
            record[name] = value
        constants = np.pad(np.asarray(floats, np.float32).ravel(), (0, LANES), constant_values=1)
        self.steps.append(steps.Step(record, constants, np.array(table, np.uint8)))
        return target

    def _copy(self, source: _View, target: _View, flip: int = 0) -> _View:
        if source.is_dense():
            length = math.prod(source.shape) * source.dtype.itemsize
            return self._step(
                steps.COPY,
                source,
                target,
                item=1,
                depth=1,
                height=1,
                width=length,
                column_stride=1,
                variant=flip,
            )
        sizes = zip(("depth", "height", "width"), (1, 1, *source.shape)[-3:], strict=True)
        strides = zip(
            ("depth_stride", "row_stride", "column_stride"), (0, 0, *source.strides)[-3:], strict=True
        )
        return self._step(steps.COPY, source, target, variant=flip, **dict(sizes), **dict(strides))

    def _laid_out(self, view: _View, order: tuple[int, ...] | None = None) -> _View:
        """`view` with its axes in `order`, and dense."""
        view = view.transposed(order) if order else view
        return view if view.is_dense() else self._copy(view, self._new(view.shape, view.dtype))

    def _channels_last(self, tensor: Tensor) -> _View:
        channels, height, width = tensor.shape
        return self._new((height, width, channels), tensor.dtype).transposed((2, 0, 1))

    def _layer(self, layer: layers.Layer, view: _View) -> _View:
        match layer:
            case layers.Transpose(order=order):
                return view.transposed(order)
            case layers.Reshape():
                return self._laid_out(view)._replace(
                    shape=layer.output.shape, strides=_dense(layer.output.shape)
                )
            case layers.Convolution(convolution=convolution):
                signed, lift = view.dtype == np.int8, _lift(layer.output.dtype)
                tables, padded = packing.plan(convolution, view.shape, view.strides, signed, False, lift)
                self.convolutions.append(tables)
                self.padded = max(self.padded, padded)
                self.products += convolution.weights.size * math.prod(layer.output.shape[1:])
                return self._step(
                    steps.CONVOLVE,
                    view,
                    self._channels_last(layer.output),
                    variant=len(self.convolutions) - 1,
                )
            case layers.MaxPool() | layers.AveragePool():
                return self._pool(layer, view)
            case layers.Softmax(axis=axis):
                before, length, after = (
                    math.prod(view.shape[:axis]),
                    view.shape[axis],
                    math.prod(view.shape[axis + 1 :]),
                )
                target = self._new(view.shape, view.dtype)
                return self._step(
                    steps.SOFTMAX, self._laid_out(view), target, depth=before, height=length, width=after
                )
        # The rest go value by value, in whatever order their first input has.
        order = tuple(np.argsort(np.negative(view.strides), kind="stable").tolist())
        source = self._laid_out(view, order)
        target = self._each_value(layer, source, self._new(source.shape, layer.output.dtype), order)
        return target.transposed(tuple(np.argsort(order).tolist()))

    def _pool(self, layer: layers.MaxPool | layers.AveragePool, view: _View) -> _View:
        names = "rows", "columns", "down", "across", "row_gap", "column_gap", "top", "left"
        numbers = dict(zip(names, sum(layer.sliding, ())[:8], strict=True))
        numbers |= zip(
            ("depth", "height", "width", "out_height", "out_width"),
            view.shape + layer.output.shape[1:],
            strict=True,
        )
        source, target = self._laid_out(view, (1, 2, 0)), self._channels_last(layer.output)
        if isinstance(layer, layers.MaxPool):
            return self._step(steps.MAX_POOL, source, target, **numbers)
        scaling = {
            "source_scale": layer.scaling.scale,
            "source_zero": layer.scaling.zero_point + _lift(view.dtype),
        }
        return self._step(
            steps.AVERAGE_POOL, source, target, layer.counts, **numbers, **scaling, **_rounding(layer.result)
        )

    def _each_value(self, layer: layers.Layer, source: _View, target: _View, order: tuple[int, ...]) -> _View:
        def spread(constant: np.ndarray) -> np.ndarray:
            return np.broadcast_to(constant, layer.output.shape).transpose(order)

        match layer:
            case layers.Add(scalings=(first, second)):
                other = self._laid_out(self._views[layer.inputs[1]], order)
                zeros = {
                    "source_zero": first.zero_point + _lift(source.dtype),
                    "other_zero": second.zero_point + _lift(other.dtype),
                }
                scales = {"source_scale": first.scale, "other_scale": second.scale}
                return self._step(
                    steps.ADD,
                    source,
                    target,
                    other=other.offset,
                    **zeros,
                    **scales,
                    **_rounding(layer.result),
                )
            case layers.Lookup(table=table):
                return self._step(steps.LOOKUP, source, target, table=table.astype(int) + _lift(table.dtype))
            case layers.Quantize(result=result):
                return self._step(steps.QUANTIZE, source, target, **_rounding(result))
            case layers.Dequantize(scale=scale, zero_point=zero_point):
                return self._step(
                    steps.DEQUANTIZE,
                    source,
                    target,
                    spread(scale),
                    source_zero=zero_point + _lift(source.dtype),
                )
            case layers.Adjust(operation=operation, constant=constant):
                return self._step(
                    steps.ADJUST, source, target, spread(constant), variant=steps.ADJUSTMENTS.index(operation)
                )
        raise NotImplementedError(layer)
