"""Each layer of a network. Every step with floats is rounded to float32."""

import numpy as np

from senseline.conv.interface import Runner
from senseline.conv.network import ops
from senseline.conv.reference.convolution import convolve


def _real(values: np.ndarray, scaling: ops.Scaling) -> np.ndarray:
    return (values.astype(np.float32) - scaling.zero_point) * scaling.scale


def _exp(x: np.ndarray) -> np.ndarray:
    """Return the exponential of float64 values."""
    near = x.clip(-ops.FARTHEST_EXPONENT, ops.FARTHEST_EXPONENT)
    power = np.polyval(ops.EXP_SERIES, near / 2**ops.SQUARINGS)
    for _ in range(ops.SQUARINGS):
        power = power * power
    return power


def _log(x: np.ndarray) -> np.ndarray:
    """Return the logarithm of float64 values from 1 up."""
    for _ in range(ops.ROOTS):
        x = np.sqrt(x)
    ratio = (x - 1) / (x + 1)
    return np.polyval(ops.LOG_SERIES, ratio * ratio) * ratio * 2**ops.ROOTS


def _between(x: np.ndarray, axis: int, taps: np.ndarray) -> np.ndarray:
    near, far, share = taps.T
    share = share.reshape(-1, *[1] * (x.ndim - axis - 1))
    return x.take(near, axis) * ((1 << ops.SHARE_BITS) - share) + x.take(far, axis) * share


def _moved(layer: ops.Layer, x: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Apply a layer that only picks or moves values."""
    match layer:
        case ops.Reshape():
            return x.reshape(len(x), *layer.output.shape)
        case ops.Transpose(order=order):
            return x.transpose(0, *np.add(order, 1))
        case ops.Select(axis=axis, indices=indices):
            return x.take(indices, axis + 1)
        case ops.Concat(axis=axis):
            return np.concatenate([x, *others], axis + 1)
        case ops.Pad(widths=widths, value=value):
            return np.pad(x, ((0, 0), *widths), constant_values=value)
    raise NotImplementedError(f"the reference back end has no layer {type(layer).__name__}")


def _apply(layer: ops.Layer, x: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Return a layer's result for a batch of each of its inputs."""
    match layer:
        case ops.Convolution(convolution=convolution):
            return convolve(convolution, x)
        case ops.Add(scalings=scalings, result=result):
            return result.rounded(np.add(*map(_real, (x, *others), scalings)) / result.scale)
        case ops.FixedAdd(zero_points=zero_points, multipliers=multipliers, shift=shift, result=result):
            terms = zip((x, *others), zero_points, multipliers, strict=True)
            total = sum((values.astype(int) - zero) * multiplier for values, zero, multiplier in terms)
            return result.rounded(np.asarray(total + (1 << shift - 1) >> shift))
        case ops.Multiply(scalings=scalings, gain=gain, result=result):
            return result.rounded(np.multiply(*map(_real, (x, *others), scalings)) * gain / result.scale)
        case ops.Lookup(table=table):
            return table[x.astype(int) - np.iinfo(x.dtype).min]
        case ops.PairLookup(table=table):
            return table[
                others[0].astype(int) - np.iinfo(others[0].dtype).min, x.astype(int) - np.iinfo(x.dtype).min
            ]
        case ops.ArgMax():
            x = np.where(np.isnan(x[..., :1]), 0, np.where(np.isnan(x), -np.inf, x))
            return x.argmax(axis=-1, keepdims=True).astype(layer.output.dtype)
        case ops.Interpolate(taps=taps):
            total = _between(_between(x.astype(int), 1, taps[0]), 2, taps[1])
            return (total + (1 << 2 * ops.SHARE_BITS - 1) >> 2 * ops.SHARE_BITS).astype(x.dtype)
        case ops.MaxPool(sliding=sliding):
            return np.max([under for _, _, under in sliding.taps(x, np.iinfo(x.dtype).min)], axis=0)
        case ops.AveragePool(sliding=sliding, scaling=scaling, result=result):
            total = sum(under for _, _, under in sliding.taps(x.astype(int) - scaling.zero_point, 0))
            mean = np.asarray(total, np.float32) * scaling.scale / layer.counts
            return result.rounded(mean / result.scale + layer.offset)
        case ops.FloatAverage(sliding=sliding, counts=counts):
            return np.asarray(sum(under for _, _, under in sliding.taps(x.astype(float), 0)) / counts, "f")
        case ops.Exp():
            return _exp(x.astype(float)).astype(np.float32)
        case ops.Softmax(axis=axis, logarithm=logarithm):
            exponents = x.astype(float) - x.max(axis=axis + 1, keepdims=True)
            powers = _exp(exponents)
            whole = powers.cumsum(axis + 1).take([-1], axis + 1)
            return (exponents - _log(whole) if logarithm else powers / whole).astype(np.float32)
        case ops.TableSoftmax(result=result):
            powers = layer.powers[x.max(axis=-1, keepdims=True).astype(int) - x]
            shares = powers * (1 / (powers.cumsum(-1)[..., -1:] * result.scale))
            return result.rounded(np.floor(shares.astype(float) + 0.5))
        case ops.Quantize(result=result, by_reciprocal=by_reciprocal):
            if np.isnan(x).any():
                raise ValueError(ops.NAN_MESSAGE)
            return result.rounded(x * (1 / result.scale) if by_reciprocal else x / result.scale)
        case ops.Dequantize(scale=scale, zero_point=zero_point):
            return (x.astype(int) - zero_point).astype(np.float32) * scale
        case ops.Arithmetic(operation=operation):
            return getattr(np, operation)(x, *others)
    return _moved(layer, x, *others)


def network(steps: list[ops.Layer], source: ops.Tensor, results: list[ops.Tensor]) -> Runner:
    """Return a function that runs a network a layer at a time."""

    @np.errstate(all="ignore")
    def run(x: np.ndarray, threads: int | None) -> np.ndarray:
        values = {source: x}
        for layer in steps:
            if isinstance(layer, ops.Constant):
                values[layer.output] = np.broadcast_to(layer.values, (len(x), *layer.output.shape))
            else:
                values[layer.output] = _apply(layer, *(values[tensor] for tensor in layer.inputs))
        if len(results) == 1:
            return values[results[0]].copy()
        records = np.empty(len(x), ops.side_by_side(results).dtype)
        for field, tensor in zip(records.dtype.names or (), results, strict=True):
            records[field] = values[tensor]
        return records

    return run
