"""The functions of one value that networks use. They are only evaluated at load, for a table of 256 entries.

Each takes and gives float32. Those that need a maths library work in float64, so that its errors vanish.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

Function = Callable[..., np.ndarray]


def _in_doubles(function: Function) -> Function:
    @wraps(function)
    def rounded(x: np.ndarray, **settings: Any) -> np.ndarray:
        return function(x.astype(float), **settings).astype(np.float32)

    return rounded


exp, log, tanh = _in_doubles(np.exp), _in_doubles(np.log), _in_doubles(np.tanh)
erf = _in_doubles(np.vectorize(math.erf))


@_in_doubles
def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


@_in_doubles
def softplus(x: np.ndarray) -> np.ndarray:
    return np.logaddexp(x, 0)


@_in_doubles
def mish(x: np.ndarray) -> np.ndarray:
    return x * np.tanh(np.logaddexp(x, 0))


@_in_doubles
def elu(x: np.ndarray, alpha: float = 1) -> np.ndarray:
    return np.where(x < 0, alpha * np.expm1(x), x)


@_in_doubles
def gelu(x: np.ndarray, approximate: bytes = b"none") -> np.ndarray:
    if approximate == b"tanh":
        return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def hard_sigmoid(x: np.ndarray, alpha: float = 0.2, beta: float = 0.5) -> np.ndarray:
    return (x * np.float32(alpha) + np.float32(beta)).clip(0, 1)


def hard_swish(x: np.ndarray) -> np.ndarray:
    return x * hard_sigmoid(x, 1 / 6)


def leaky_relu(x: np.ndarray, alpha: float = 0.01) -> np.ndarray:
    return np.where(x < 0, x * np.float32(alpha), x)


def swish(x: np.ndarray, alpha: float = 1) -> np.ndarray:
    return x * sigmoid(x * np.float32(alpha))
