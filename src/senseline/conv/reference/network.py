"""Each layer of a network. Every step with floats is rounded to float32."""

import numpy as np

from senseline.conv import layers
from senseline.conv.interface import Runner
from senseline.conv.model import Model
from senseline.conv.reference.convolution import convolve


def _real(values: np.ndarray, scaling: layers.Scaling) -> np.ndarray:
    return (values.astype(np.float32) - scaling.zero_point) * scaling.scale


def _exp(x: np.ndarray) -> np.ndarray:
    """Return the exponential of float64 values that are not positive."""
    power = np.polyval(layers.EXP_SERIES, np.maximum(x, layers.LEAST_EXPONENT) / 2**layers.SQUARINGS)
    for _ in range(layers.SQUARINGS):
        power = power * power
    return power


def _apply(layer: layers.Layer, x: np.ndarray, *others: np.ndarray) -> np.ndarray:
    match layer:
        case layers.Convolution(convolution=convolution):
            return convolve(convolution, x)
        case layers.Add(scalings=scalings, result=result):
            return result.rounded(np.add(*map(_real, (x, *others), scalings)) / result.scale)
        case layers.Lookup(table=table):
            return table[x.astype(int) - np.iinfo(x.dtype).min]
        case layers.MaxPool(sliding=sliding):
            return np.max([under for _, _, under in sliding.taps(x, np.iinfo(x.dtype).min)], axis=0)
        case layers.AveragePool(sliding=sliding, scaling=scaling, result=result):
            total = np.sum(
                [under for _, _, under in sliding.taps(x.astype(int) - scaling.zero_point, 0)], axis=0
            )
            return result.rounded(total.astype(np.float32) * scaling.scale / layer.counts / result.scale)
        case layers.Reshape():
            return x.reshape(len(x), *layer.output.shape)
        case layers.Transpose(order=order):
            return x.transpose(0, *np.add(order, 1))
        case layers.Softmax(axis=axis):
            powers = _exp(x.astype(float) - x.max(axis=axis + 1, keepdims=True))
            return (powers / powers.cumsum(axis + 1).take([-1], axis + 1)).astype(np.float32)
        case layers.Quantize(result=result):
            if np.isnan(x).any():
                raise ValueError("the input holds NaN")
            return result.rounded(x / result.scale)
        case layers.Dequantize(scale=scale, zero_point=zero_point):
            return (x.astype(int) - zero_point).astype(np.float32) * scale
        case layers.Adjust(operation=operation, constant=constant):
            return getattr(np, operation)(x, constant)
    raise NotImplementedError(f"the reference back end has no layer {type(layer).__name__}")


def network(model: Model, like: np.ndarray) -> Runner:
    """Return a function that runs `model` a layer at a time."""

    def run(x: np.ndarray, threads: int) -> np.ndarray:
        values = {model.input: x}
        for layer in model.layers:
            values[layer.output] = _apply(layer, *(values[tensor] for tensor in layer.inputs))
        return values[model.output].copy()

    return run
