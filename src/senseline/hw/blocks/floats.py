"""Floating-point sums and products with IEEE 754's roundings, as pipeline stages.

Numbers have float64's precision, and a result can be rounded to float32's instead. There are no infinities,
NaNs or subnormals, so the caller keeps magnitudes from 2**-250 to 2**250, or exactly 0.
"""

import math
from functools import partial
from typing import Any

from amaranth.hdl import Cat, Const, Mux, Value

from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word

DIGITS, SINGLE_DIGITS, BIAS = 53, 24, 512
NUMBER = Word(
    digits=(DIGITS, "The significand, with its leading 1 at the top."),
    exponent=(10, "The power of two of that bit, plus 512. It is 0 for the number 0."),
    negative=(1, "The sign."),
)
# Before rounding, a significand has a bit above for a carry, and bits below of which the last is sticky.
_GUARDS = 4
_RAW = 1 + DIGITS + _GUARDS
_LIMB = 18  # The width of a multiplier block.


def number(value: float) -> dict[str, int]:
    """Return the fields of a constant."""
    fraction, exponent = math.frexp(abs(value))
    return {
        "digits": int(fraction * 2**DIGITS),
        "exponent": exponent - 1 + BIAS if value else 0,
        "negative": value < 0,
    }


def _limbs(stages: Stages, a: Any, b: Any) -> list[list[list[Value]]]:
    """Return each pair of limbs a clock later. Multipliers lie far apart, so each has its own registers."""
    x, y = ([each.digits[low : low + _LIMB] for low in range(0, DIGITS, _LIMB)] for each in (a, b))
    return [[[stages.duplicate(limb, "limb") for limb in (left, right)] for right in y] for left in x]


def _product(stages: Stages, a: Any, b: Any, limbs: list[list[list[Value]]]) -> list[Value]:
    exponent = Mux(a.exponent.any() & b.exponent.any(), a.exponent + b.exponent - BIAS, 0)[:10]
    later = stages.keep([exponent, a.negative ^ b.negative], "product")
    [p] = stages.register(partial=[[left * right for left, right in row] for row in limbs])
    # Products that lie two limbs apart do not overlap, so they are joined and not added.
    diagonal = stages.keep(Cat(p[0][0], p[1][1], p[2][2]), "diagonal")
    near, far = stages.register(near=Cat(p[0][1], p[1][2]) + Cat(p[1][0], p[2][1]), far=p[0][2] + p[2][0])
    [middle] = stages.register(middle=near + far.shift_left(_LIMB))
    [whole] = stages.register(whole=(diagonal() + middle.shift_left(_LIMB))[: 2 * DIGITS])
    [raw] = stages.register(raw=Cat(whole[: 1 - _RAW].any(), whole[1 - _RAW :]))
    return [raw, *later()]


def _shifted_right(value: Value, bits: Value, first: int) -> Value:
    """Shift by the powers of two from `first` on that `bits` selects. What drops out sticks in bit 0."""
    for index, bit in enumerate(bits, first):
        value = Mux(bit, Cat(value[: (1 << index) + 1].any(), value[(1 << index) + 1 :]), value)
    return value


def _sum(stages: Stages, a: Any, b: Any) -> list[Value]:
    swap, gap, back, a, b = stages.register(
        swap=Cat(b.digits, b.exponent) > Cat(a.digits, a.exponent),
        gap=(a.exponent - b.exponent)[:10],
        back=(b.exponent - a.exponent)[:10],
        a=a,
        b=b,
    )
    large, gap = NUMBER(Mux(swap, b, a)), Mux(swap, back, gap)
    later = stages.keep([large.digits, a.negative ^ b.negative], "larger")
    sign = stages.keep([large.exponent, large.negative], "sum")
    small, gap = stages.register(small=Mux(swap, a.digits, b.digits), gap=Mux(gap[6:].any(), 63, gap[:6]))
    small, gap = stages.register(small=_shifted_right(small.shift_left(_GUARDS), gap[3:], 3), gap=gap[:3])
    digits, subtract = later()
    small, digits, subtract = stages.register(
        small=_shifted_right(small, gap, 0) ^ subtract.replicate(_RAW), digits=digits, subtract=subtract
    )
    # The bit below both operands is the carry that completes a subtraction.
    [raw] = stages.register(
        raw=(Cat(subtract, Const(0, _GUARDS), digits) + Cat(subtract, small))[1 : _RAW + 1]
    )
    return [raw, *sign()]


def normalised(stages: Stages, raw: Value) -> tuple[Value, Value]:
    """Return `raw`, of 33 to 64 bits, with its leading 1 at the top, and how far it moved."""
    moved: Value = Const(0, 0)
    for shifts in ((32,), (16,), (8, 4), (2, 1)):
        for shift in shifts:
            empty = ~raw[-shift:].any()
            raw, moved = Mux(empty, raw[:-shift].shift_left(shift), raw), Cat(empty, moved)
        raw, moved = stages.register(raw=raw, moved=moved)
    return raw, moved


def _rounds_up(raw: Value, digits: int) -> Value:
    return raw[-digits - 1] & (raw[-digits] | raw[: -digits - 1].any())


def compute(stages: Stages, a: Any, b: Any, multiply: Value, single: Value) -> Any:
    """Add or multiply two numbers, and round the result to the nearest, with ties to even.

    One operand of a sum may lack its leading 1 if the other is 0. A result of 0 is never negative.

    Parameters
    ----------
    stages
        The position in the pipeline.
    a, b
        The operands.
    multiply
        High for their product, and low for their sum.
    single
        High to round to 24 bits, as float32 does.

    Returns
    -------
    result : NUMBER
        The rounded sum or product.

    Steps
    -----
    1. Multiply, and add: side by side, keeping whether any dropped bit was 1.
    2. Normalise: shift the leading 1 to the top.
    3. Round: to 53 or to 24 bits.
    """
    choice, precision = stages.keep(multiply, "multiply"), stages.keep(single, "single")
    limbs = _limbs(stages, a, b)
    a, b = stages.register(a=a, b=b)
    product, total = stages.side_by_side(partial(_product, a=a, b=b, limbs=limbs), partial(_sum, a=a, b=b))
    multiply = choice()
    raw, exponent, negative = (Mux(multiply, x, y) for x, y in zip(product, total, strict=True))
    later = stages.keep([exponent, negative], "unrounded")
    raw, moved = normalised(stages, raw)

    (exponent, negative), single, spare = later(), precision(), DIGITS - SINGLE_DIGITS
    kept = Mux(single, raw[-SINGLE_DIGITS:].shift_left(spare), raw[-DIGITS:])
    step = Mux(single, _rounds_up(raw, SINGLE_DIGITS).shift_left(spare), _rounds_up(raw, DIGITS))
    kept, step, exponent, negative = stages.register(
        kept=kept, step=step, exponent=Mux(raw[-1], exponent + 1 - moved, 0)[:10], negative=negative & raw[-1]
    )
    rounded, exponent, negative = stages.register(rounded=kept + step, exponent=exponent, negative=negative)
    # A carry out of the top leaves a power of two.
    return NUMBER(
        Cat(rounded[: DIGITS - 1], rounded[DIGITS - 1 :].any(), (exponent + rounded[DIGITS])[:10], negative)
    )
