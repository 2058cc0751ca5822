"""float32 requantisation in integers, with its three roundings: of the sum, the product and the result."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Const, Mux, Signal, Value

from senseline.conv.requantize import Requantize
from senseline.hw.blocks.stages import Stages

_SIGNIFICANT = 24


class Factors(NamedTuple):
    """Each channel's scale, exactly, in units of ``2 ** -shift``."""

    values: list[int]
    shift: int


def factors(result: Requantize, channels: int, bound: int) -> Factors:
    """Return the scales as exact fixed-point numbers, for sums whose magnitude is at most `bound`.

    A scale so small that every result is 0 becomes 0. One so large that every non-zero result is clipped is
    capped.
    """
    most = 2 ** (8 * result.dtype.itemsize)
    scales = [Fraction(min(scale, most)) for scale in np.broadcast_to(result.scale, channels).tolist()]
    scales = [scale * (4 * scale * bound > 1) for scale in scales]
    shift = max(_SIGNIFICANT + 1, *(scale.denominator.bit_length() - 1 for scale in scales))
    return Factors([int(scale * 2**shift) for scale in scales], shift)


def _as_float32(stages: Stages, size: Value) -> Value:
    """Return `size` rounded to 24 significant bits, with ties to even."""
    if len(size) <= _SIGNIFICANT:
        return size
    rounded = Signal(len(size) + 1)
    stages.m.d.comb += rounded.eq(size)
    for dropped in range(1, len(size) - _SIGNIFICANT + 1):
        # The last assignment wins, so the highest set bit decides.
        with stages.m.If(size[_SIGNIFICANT - 1 + dropped]):
            stages.m.d.comb += rounded.eq(
                (size + size[dropped] + (2 ** (dropped - 1) - 1))[dropped:] << dropped
            )
    return stages.register(size=rounded)[0]


def requantize(stages: Stages, total: Value, factor: Value, shift: int, result: Requantize) -> Value:
    """Requantise one accumulator in integers, with float32's result.

    The scale is an exact fraction, so only the roundings have to be imitated. They are symmetric, so this
    works on magnitudes.

    Parameters
    ----------
    stages
        The position in the pipeline.
    total
        The accumulator.
    factor, shift
        The scale is ``factor / 2 ** shift``.
    result
        The zero point, limits and type.

    Returns
    -------
    value : Value
        The output.

    Steps
    -----
    1. Round the total: to 24 significant bits.
    2. Multiply: exactly.
    3. Round the product: one that float32 would make a tie goes to even.
    4. Move and clip: with the sign restored.
    """
    m, bits = stages.m, 8 * result.dtype.itemsize
    negative, later_factor = stages.keep(total < 0, "negative"), stages.keep(factor, "factor")
    size = _as_float32(stages, stages.register(size=abs(total))[0])
    [product] = stages.register(product=size * later_factor())
    [product] = stages.register(product=product | Const(0, shift + bits + 1))
    whole, huge = product[shift : shift + bits], product[shift + bits :].any()

    # In float32, a product within half a last place of n + 0.5 becomes that tie, which then goes to even.
    slack = Signal(shift)
    m.d.comb += slack.eq(1 << shift - _SIGNIFICANT - 1)
    for bit in range(bits):
        with m.If(whole[bit]):
            m.d.comb += slack.eq(1 << shift - _SIGNIFICANT + bit)
    half = 1 << shift - 1
    fraction, whole, huge, least = stages.register(
        fraction=product[:shift], whole=whole, huge=huge, least=Mux(whole[0], half - slack, half + slack + 1)
    )
    [size] = stages.register(size=Mux(huge, 2**bits, whole + (fraction >= least)))
    [value] = stages.register(value=Mux(negative(), -size, size) + result.zero_point)
    [value] = stages.register(
        value=Mux(value < result.low, result.low, Mux(value > result.high, result.high, value))[:bits]
    )
    return value
