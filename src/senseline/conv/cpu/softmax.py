"""The steps that take exponentials, which follow the reference operation by operation."""

import math

import numpy as np

from senseline.conv.cpu.steps import Step
from senseline.conv.network.ops import EXP_SERIES, FARTHEST_EXPONENT, LOG_SERIES, ROOTS, SQUARINGS
from senseline.simd import Pointer, inline, routine


@inline
def _exp(x: float) -> float:
    """Return the exponential of a number, by the steps of the reference."""
    near = -FARTHEST_EXPONENT if x < -FARTHEST_EXPONENT else FARTHEST_EXPONENT if x > FARTHEST_EXPONENT else x
    small, power = near / 2**SQUARINGS, 0.0
    for term in range(len(EXP_SERIES)):
        power = power * small + EXP_SERIES[term]
    for _ in range(SQUARINGS):
        power *= power
    return power


@inline
def _log(x: float) -> float:
    for _ in range(ROOTS):
        x = math.sqrt(x)
    ratio, series = (x - 1) / (x + 1), 0.0
    for term in range(len(LOG_SERIES)):
        series = series * (ratio * ratio) + LOG_SERIES[term]
    return series * ratio * 2**ROOTS


@routine
def exponential(source: Pointer, step: Step, target: Pointer) -> None:
    for offset in range(step.size):
        target[offset] = _exp(np.float64(source[offset]))


@routine
def softmax(source: Pointer, step: Step, powers: Pointer, target: Pointer) -> None:
    """Take the softmax along the middle one of three axes, or its `logarithm`.

    `powers` is room for a float64 of each value. All the exponentials are one loop, which LLVM vectorises.
    """
    size, gap, span = step.size, step.width, step.height * step.width
    for block in range(0, size, span):
        for first in range(block, block + gap):
            most = source[first]
            for offset in range(first, first + span, gap):
                most = max(most, source[offset])
            target[first] = most
            for offset in range(first, first + span, gap):
                powers[offset] = np.float64(source[offset]) - most
    for offset in range(size):
        powers[offset] = _exp(powers[offset])
    for block in range(0, size, span):
        for first in range(block, block + gap):
            total, most = 0.0, target[first]
            for offset in range(first, first + span, gap):
                total += powers[offset]
            logarithm = _log(total) if step.logarithm else 0.0
            for offset in range(first, first + span, gap):
                exponent = np.float64(source[offset]) - most
                target[offset] = exponent - logarithm if step.logarithm else powers[offset] / total


@routine
def table_softmax(source: Pointer, step: Step, powers: Pointer, target: Pointer) -> None:
    """Take the softmax of each row of `width` bytes."""
    for first in range(0, step.size, step.width):
        last, most, total = first + step.width, 0, np.float32(0)
        for offset in range(first, last):
            most = max(most, source[offset])
        for offset in range(first, last):
            total += powers[most - source[offset]]
        reciprocal = np.float32(1) / (total * step.scale)
        for offset in range(first, last):
            share = np.float64(powers[most - source[offset]] * reciprocal)
            target[offset] = int(min(share + 0.5 + step.zero_point, step.high))
