"""Translating a network's layers into steps.

A layer that only picks or moves values changes how a tensor is viewed. A copy is made where the next layer
needs another layout.
"""

import math
from typing import Any

import numpy as np

from senseline.conv.conv2d import Conv2d
from senseline.conv.cpu import dense, folding, outliers, plans, steps, ways
from senseline.conv.cpu.assembler import Assembler, constant, held, new
from senseline.conv.cpu.setup import Tables, raised
from senseline.conv.cpu.steps import CONSTANTS, INPUT, OUTPUT
from senseline.conv.cpu.views import Buffer, View
from senseline.conv.network import ops
from senseline.conv.network.ops import Layer, Scaling, Tensor
from senseline.conv.requantize import Requantize

_CHANNELS_LAST = (1, 2, 0)


def _rounding(result: Requantize) -> dict[str, Any]:
    limits = {"low": result.low, "high": result.high, "zero_point": result.zero_point}
    return {"scale": result.scale.flat[0]} | {
        name: each + raised(result.dtype) for name, each in limits.items()
    }


def _meaning(operand: str, view: View, scaling: Scaling) -> dict[str, Any]:
    return {f"{operand}_zero": scaling.zero_point + raised(view.dtype), f"{operand}_scale": scaling.scale}


class Program(Assembler):
    """Translates layers. For each image, the results' bytes follow one another, `size` in all.

    `code` needs the `convolutions` kept alive, and scratch bytes for an `arena` and for a `padded` band.
    """

    def __init__(self, network: list[Layer], source: Tensor, results: list[Tensor]) -> None:
        super().__init__()
        self.convolutions: list[Tables] = []
        self.padded = self.products = self.size = 0
        self._spare_bytes = ways.MOST_BYTES
        views = {source: View.dense(Buffer(0, INPUT), source.shape, source.dtype)}
        for layer in network:
            views[layer.output] = self._layer(layer, *(views[each] for each in layer.inputs))
        for tensor in results:
            place = Buffer(0, OUTPUT, start=self.size)
            self._copy(views[tensor], View.dense(place, tensor.shape or (1,), tensor.dtype))
            self.size += math.prod(tensor.shape) * tensor.dtype.itemsize
        self.code, self.arena = self._assembled(self.convolutions, self.size)

    def _layer(self, layer: Layer, *inputs: View) -> View:
        shape, dtype = layer.output.shape or (1,), layer.output.dtype
        if isinstance(layer, ops.Constant):
            return held(layer.values)
        view = inputs[0]
        match layer:
            case ops.Transpose(order=order):
                return view.transposed(order)
            case ops.Select(axis=axis, indices=indices):
                return view.selected(axis, indices)
            case ops.Reshape():
                reshaped = view.reshaped(shape) or self._laid_out(view).reshaped(shape)
                assert reshaped
                return reshaped
            case ops.Concat(axis=axis):
                target, start = new(shape, dtype, _leader(inputs).order), 0
                for part in inputs:
                    self._copy(part, target.selected(axis, slice(start, start := start + part.shape[axis])))
                return target
            case ops.Pad():
                return self._pad(layer, view)
            case ops.Convolution(convolution=convolution):
                return self._folded(convolution, view, shape, dtype)
            case ops.MaxPool() | ops.AveragePool() | ops.FloatAverage():
                return self._pool(layer, view)
            case ops.ArgMax():
                sizes = {"rows": math.prod(shape), "width": view.shape[-1], "depth": view.dtype.itemsize}
                source, target = self._laid_out(view), new(shape, dtype)
                return self._step(steps.ARG_MAX, source, target, entry_bytes=dtype.itemsize, **sizes)
            case ops.Interpolate(taps=taps):
                sizes = dict(zip(("out_height", "out_width", "depth"), shape, strict=True))
                sizes |= {"rows": shape[0], "width": view.shape[1]}
                source, table = self._laid_out(view), constant(np.vstack(taps).astype(np.int64))
                return self._step(steps.INTERPOLATE, source, new(shape, dtype), table=table, **sizes)
            case ops.Softmax(axis=axis, logarithm=logarithm):
                sizes = {"height": shape[axis], "width": math.prod(shape[axis + 1 :])}
                source, room = self._laid_out(view), new(shape, np.dtype(float))
                return self._step(
                    steps.SOFTMAX, source, new(shape, dtype), table=room, logarithm=logarithm, **sizes
                )
            case ops.TableSoftmax(powers=powers, result=result):
                settings = {"table": constant(powers), "width": shape[-1]} | _rounding(result)
                return self._step(steps.TABLE_SOFTMAX, self._laid_out(view), new(shape, dtype), **settings)
        # The other layers are elementwise, and work in whatever memory order their largest input has.
        order, exactly = _leader(inputs).order, isinstance(layer, ops.Quantize)
        sources = [self._laid_out(each.spread(shape), order, exactly) for each in inputs]
        return self._each_value(layer, sources, new(shape, dtype, order))

    def _pad(self, layer: ops.Pad, view: View) -> View:
        order, dtype = view.order, view.dtype
        inside = target = new(layer.output.shape, dtype, order)
        for axis, (before, _) in enumerate(layer.widths):
            inside = inside.selected(axis, slice(before, before + view.shape[axis]))
        line = [size if axis == order[-1] else 1 for axis, size in enumerate(target.shape)]
        self._copy(held(np.full(line, layer.value, dtype)).spread(target.shape), target)
        self._copy(view, inside)
        return target

    def _convolve(self, layer: Conv2d, view: View, target: View) -> View:
        self.products += layer.weights.size * math.prod(target.shape[1:])
        if layer.requantize and dense.suits(layer, view.shape):
            data, offsets = dense.stream(layer, view.dtype)
            settings = _rounding(layer.requantize) | {"table": constant(data), "offsets": offsets}
            return self._step(steps.DENSE, self._laid_out(view), target, depth=layer.outputs, **settings)
        assert view.strides
        image = plans.Image(view.shape, view.strides, view.dtype, view.buffer.space != INPUT)
        tables, padded, wide_bytes = plans.plan(layer, image, self._spare_bytes)
        tables.setup["out_flip"] = 0  # The arena's bytes are unsigned.
        self._spare_bytes -= wide_bytes
        self.convolutions.append(tables)
        self.padded = max(self.padded, padded)
        return self._step(
            steps.CONVOLVE, view, target, convolution=len(self.convolutions) - 1, rows=target.shape[1]
        )

    def _convolution(self, layer: Conv2d, view: View, target: View) -> View:
        view = view if view.strides else self._laid_out(view, _CHANNELS_LAST)
        tame, outlying = outliers.tamed(layer, view.dtype)
        self._convolve(tame, view, target)
        if outlying.size and (result := layer.requantize):
            sums = new((len(outlying), *target.shape[1:]), np.dtype(np.int32), _CHANNELS_LAST)
            self._convolve(outliers.products(layer, outlying), view, sums)
            numbers = _rounding(result) | {"width": len(outlying), "depth": layer.outputs}
            numbers["other"] = constant(np.stack([outlying, layer.bias[outlying]], axis=1))
            numbers["table"] = constant(np.broadcast_to(result.scale, layer.outputs)[outlying])
            self._step(steps.PATCH, sums, target, height=math.prod(target.shape[1:]), **numbers)
        return target

    def _folded(self, layer: Conv2d, view: View, shape: tuple[int, ...], dtype: np.dtype) -> View:
        outputs, height, width = shape
        if (pixels := folding.pixels_to_fold(layer, width)) == 1:
            return self._convolution(layer, view, new(shape, dtype, _CHANNELS_LAST))
        target = new((pixels * outputs, height, -(-width // pixels)), dtype, _CHANNELS_LAST)
        self._convolution(folding.folded(layer, pixels, width), view, target)
        unfolded = View.dense(
            target.buffer, (outputs, height, width + -width % pixels), dtype, _CHANNELS_LAST
        )
        return unfolded.selected(2, slice(width))

    def _pool(self, layer: ops.MaxPool | ops.AveragePool | ops.FloatAverage, view: View) -> View:
        window = "rows", "columns", "down", "across", "row_gap", "column_gap", "top", "left"
        numbers: dict[str, Any] = dict(zip(window, sum(layer.sliding, ())[:8], strict=True))
        sizes = "depth", "height", "width", "out_height", "out_width"
        numbers |= zip(sizes, view.shape + layer.output.shape[1:], strict=True)
        source = self._laid_out(view, _CHANNELS_LAST)
        target = new(layer.output.shape, layer.output.dtype, _CHANNELS_LAST)
        if isinstance(layer, ops.MaxPool):
            return self._step(steps.MAX_POOL, source, target, **numbers)
        numbers["table"] = constant(layer.counts)
        if isinstance(layer, ops.FloatAverage):
            room = new(view.shape[:1], np.dtype(float))
            return self._step(steps.FLOAT_AVERAGE, source, target, other=room, **numbers)
        numbers |= (
            _rounding(layer.result) | _meaning("source", view, layer.scaling) | {"offset": layer.offset}
        )
        return self._step(steps.AVERAGE_POOL, source, target, **numbers)

    def _each_value(self, layer: Layer, sources: list[View], target: View) -> View:
        a, b = sources[0], sources[-1]

        def spread(values: Any, dtype: type) -> View:
            return self._laid_out(constant(np.broadcast_to(values, a.shape).astype(dtype)), target.order)

        match layer:
            case ops.Add(scalings=(first, second)) | ops.Multiply(scalings=(first, second)):
                numbers = (
                    _meaning("source", a, first) | _meaning("other", b, second) | _rounding(layer.result)
                )
                if isinstance(layer, ops.Add):
                    return self._step(steps.ADD, a, target, other=b, **numbers)
                return self._step(steps.MULTIPLY, a, target, other=b, gain=layer.gain, **numbers)
            case ops.FixedAdd(zero_points=zeros, multipliers=multipliers):
                numbers = _rounding(layer.result)
                for name, view, zero, factor in zip(
                    ("source", "other"), sources, zeros, multipliers, strict=True
                ):
                    numbers |= {f"{name}_zero": zero + raised(view.dtype), f"{name}_multiplier": factor}
                return self._step(steps.FIXED_ADD, a, target, other=b, shift=layer.shift, **numbers)
            case ops.PairLookup(table=table):
                return self._step(steps.PAIR_LOOKUP, a, target, other=b, table=held(table))
            case ops.Lookup(table=table) if _changes_only_the_sign(table):
                return a._replace(dtype=table.dtype)
            case ops.Lookup(table=table):
                return self._step(steps.LOOKUP, a, target, table=held(table), entry_bytes=table.itemsize)
            case ops.Quantize(result=result, by_reciprocal=by_reciprocal):
                factors = {"gain": 1 / result.scale, "scale": 1} if by_reciprocal else {"gain": 1}
                return self._step(steps.QUANTIZE, a, target, **_rounding(result) | factors)
            case ops.Dequantize(scale=scale, zero_point=zero_point) if a.dtype == np.int32:
                tables = {"table": spread(scale, np.float32), "other": spread(zero_point, np.float64)}
                return self._step(steps.DEQUANTIZE_SUMS, a, target, **tables)
            case ops.Dequantize(scale=scale, zero_point=zero_point):
                scaling = Scaling(np.float32(scale.item()), int(zero_point))
                return self._step(steps.DEQUANTIZE, a, target, **_meaning("source", a, scaling))
            case ops.Exp():
                return self._step(steps.EXP, a, target)
            case ops.Arithmetic(operation=operation):
                return self._step(
                    steps.ARITHMETIC, a, target, other=b, operation=steps.OPERATIONS.index(operation)
                )
        raise NotImplementedError(f"the cpu back end has no layer {type(layer).__name__}")


def _changes_only_the_sign(table: np.ndarray) -> bool:
    """Return whether a lookup's bytes stay as they are in the arena, where all are unsigned."""
    return table.itemsize == 1 and np.array_equal(table, ops.byte_values(table.dtype))


def _leader(views: tuple[View, ...]) -> View:
    """Return the view whose order is most worth keeping: the largest that is no constant."""
    return max(views, key=lambda view: (view.buffer.space != CONSTANTS, math.prod(view.shape)))
