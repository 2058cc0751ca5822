"""Translating a network's layers into steps that work in one block of scratch memory, the *arena*.

A transposition or a reshape only changes how a tensor is viewed. A copy is made where the next
layer needs another layout.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from senseline.conv import layers
from senseline.conv.cpu import packing, steps
from senseline.conv.cpu.tiles import LANES, Tables
from senseline.conv.layers import Tensor
from senseline.conv.model import Model
from senseline.conv.requantize import Requantize
from senseline.simd.scratch import ALIGNMENT

#: These stand for the network's input and output, in place of an offset in the arena.
INPUT, OUTPUT = -1, -2


class _View(NamedTuple):
    """Where a tensor lies in the arena, and its layout. Strides count elements."""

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


def _unsigned_offset(dtype: np.dtype) -> int:
    """Return what is added to a tensor of `dtype` to hold it as unsigned bytes."""
    return 128 * (dtype == np.int8)


def _rounding(result: Requantize) -> dict[str, Any]:
    sign_offset = _unsigned_offset(result.dtype)
    return {
        "scale": result.scale,
        "low": result.low + sign_offset,
        "high": result.high + sign_offset,
        "zero_point": result.zero_point + sign_offset,
    }


class Program:
    """A model's `steps` in order, the tables of its `convolutions`, and the scratch bytes that they need."""

    def __init__(self, model: Model) -> None:
        self.steps: list[steps.Step] = []
        self.convolutions: list[Tables] = []
        self.arena = self.padded = self.products = 0
        source = _View(INPUT, model.input.shape, _dense(model.input.shape), model.input.dtype)
        self._views = {
            model.input: self._copy(
                source, self._new(source.shape, source.dtype), _unsigned_offset(source.dtype)
            )
        }
        for layer in model.layers:
            self._views[layer.output] = self._layer(layer, *(self._views[each] for each in layer.inputs))
        result = self._views[model.output]
        self._copy(result, result._replace(offset=OUTPUT), _unsigned_offset(result.dtype))

    def _new(self, shape: tuple[int, ...], dtype: np.dtype) -> _View:
        view = _View(self.arena, shape, _dense(shape), dtype)
        self.arena += (math.prod(shape) * dtype.itemsize // ALIGNMENT + 2) * ALIGNMENT
        return view

    def _step(
        self,
        kind: int,
        sources: Sequence[_View],
        target: _View,
        floats: Any = (),
        table: Any = (),
        scalings: Sequence[layers.Scaling] = (),
        **numbers: Any,
    ) -> _View:
        """Append a step, and return its `target`. `scalings` go with the first of its `sources`."""
        usual = {"kind": kind, "target": target.offset, "item": sources[0].dtype.itemsize}
        record = steps.Numbers.array(**usual | {"size": math.prod(sources[0].shape)} | numbers)
        inputs = np.array([(view.offset, 0, 1) for view in sources], steps.Source.dtype)
        for place, (view, scaling) in enumerate(zip(sources, scalings, strict=False)):
            inputs[place] = view.offset, scaling.zero_point + _unsigned_offset(view.dtype), scaling.scale
        constants = np.pad(np.asarray(floats, np.float32).ravel(), (0, LANES), constant_values=1)
        self.steps.append(steps.Step(record, inputs, constants, np.array(table, np.uint8)))
        return target

    def _copy(self, source: _View, target: _View, flip: int = 0) -> _View:
        if source.is_dense():
            length = math.prod(source.shape) * source.dtype.itemsize
            return self._step(
                steps.COPY,
                [source],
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
        numbers: dict[str, Any] = dict([*sizes, *strides], variant=flip)
        return self._step(steps.COPY, [source], target, **numbers)

    def _laid_out(self, view: _View, order: tuple[int, ...] | None = None) -> _View:
        """Return `view` with its axes in `order` and contiguous, adding a step to copy it if necessary."""
        view = view.transposed(order) if order else view
        return view if view.is_dense() else self._copy(view, self._new(view.shape, view.dtype))

    def _channels_last(self, tensor: Tensor) -> _View:
        channels, height, width = tensor.shape
        return self._new((height, width, channels), tensor.dtype).transposed((2, 0, 1))

    def _layer(self, layer: layers.Layer, view: _View, *others: _View) -> _View:
        match layer:
            case layers.Transpose(order=order):
                return view.transposed(order)
            case layers.Reshape():
                return self._laid_out(view)._replace(
                    shape=layer.output.shape, strides=_dense(layer.output.shape)
                )
            case layers.Convolution(convolution=convolution):
                signed, sign_offset = view.dtype == np.int8, _unsigned_offset(layer.output.dtype)
                tables, padded = packing.plan(
                    convolution, view.shape, view.strides, signed, False, sign_offset
                )
                self.convolutions.append(tables)
                self.padded = max(self.padded, padded)
                self.products += convolution.weights.size * math.prod(layer.output.shape[1:])
                return self._step(
                    steps.CONVOLVE,
                    [view],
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
                    steps.SOFTMAX, [self._laid_out(view)], target, depth=before, height=length, width=after
                )
        # The other layers are elementwise, and work in whatever memory order their first input has.
        order = tuple(np.argsort(np.negative(view.strides), kind="stable").tolist())
        sources = [self._laid_out(each, order) for each in (view, *others)]
        target = self._each_value(layer, sources, self._new(sources[0].shape, layer.output.dtype), order)
        return target.transposed(tuple(np.argsort(order).tolist()))

    def _pool(self, layer: layers.MaxPool | layers.AveragePool, view: _View) -> _View:
        names = "rows", "columns", "down", "across", "row_gap", "column_gap", "top", "left"
        numbers: dict[str, Any] = dict(zip(names, sum(layer.sliding, ())[:8], strict=True))
        numbers |= zip(
            ("depth", "height", "width", "out_height", "out_width"),
            view.shape + layer.output.shape[1:],
            strict=True,
        )
        source, target = self._laid_out(view, (1, 2, 0)), self._channels_last(layer.output)
        if isinstance(layer, layers.MaxPool):
            return self._step(steps.MAX_POOL, [source], target, **numbers)
        numbers |= _rounding(layer.result)
        return self._step(steps.AVERAGE_POOL, [source], target, layer.counts, (), [layer.scaling], **numbers)

    def _each_value(
        self, layer: layers.Layer, sources: list[_View], target: _View, order: tuple[int, ...]
    ) -> _View:
        def spread(constant: np.ndarray) -> np.ndarray:
            return np.broadcast_to(constant, layer.output.shape).transpose(order)

        match layer:
            case layers.Add(scalings=scalings, result=result):
                return self._step(steps.ADD, sources, target, scalings=scalings, **_rounding(result))
            case layers.Lookup(table=table):
                return self._step(
                    steps.LOOKUP, sources, target, table=table.astype(int) + _unsigned_offset(table.dtype)
                )
            case layers.Quantize(result=result):
                return self._step(steps.QUANTIZE, sources, target, **_rounding(result))
            case layers.Dequantize(scale=scale, zero_point=zero_point):
                unit = layers.Scaling(np.float32(1), zero_point)  # Its scales may differ from value to value.
                return self._step(steps.DEQUANTIZE, sources, target, spread(scale), scalings=[unit])
            case layers.Adjust(operation=operation, constant=constant):
                variant = steps.ADJUSTMENTS.index(operation)
                return self._step(steps.ADJUST, sources, target, spread(constant), variant=variant)
        raise NotImplementedError(f"the cpu back end has no layer {type(layer).__name__}")
