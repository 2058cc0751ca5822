"""Finding a plane rotation, and applying rotations to a row, as pipeline stages. `model` explains both."""

from itertools import pairwise
from typing import Any

from amaranth.hdl import Cat, Const, Mux, Value
from amaranth.lib import memory

from senseline.doa.rtl.music import model
from senseline.doa.rtl.music.model import DATA_BITS, FACTOR_BITS, FACTOR_UNIT
from senseline.doa.rtl.music.words import TURN, joined
from senseline.hw.blocks.stages import Stages

_WIDE = DATA_BITS + 1
#: An entry is multiplied in two parts, so that each product fits a multiplier of 18 by 18 bits.
_LOW_BITS = DATA_BITS - FACTOR_BITS
_HALF = Const(1 << FACTOR_UNIT - 1)


def _from_table(stages: Stages, name: str, values: list[int], bits: int, index: Value) -> Value:
    stages.m.submodules[f"rom_{name}"] = table = memory.Memory(shape=bits, depth=len(values), init=values)
    read = table.read_port()
    stages.m.d.comb += read.addr.eq(index)
    stages.register()
    return stages.register(**{name: read.data})[0]


def _filled(stages: Stages, gap: Value, parts: list[Value]) -> tuple[Value, list[Value]]:
    """Shift a magnitude and two signed parts alike, until the largest fills its word."""
    gap, parts, either = stages.register(
        gap=gap, parts=parts, either=gap | abs(parts[0])[:_WIDE] | abs(parts[1])[:_WIDE]
    )
    for shifts in ((16, 8), (4, 2), (1,)):
        for shift in shifts:
            empty = ~either[-shift:].any()
            either, gap, *parts = (
                Mux(empty, each.shift_left(shift), each)[: len(each)] for each in (either, gap, *parts)
            )
        either, gap, parts = stages.register(either=either, gap=gap, parts=parts)
    return gap, parts


def find(stages: Stages, first: Value, second: Value, coupling: Any) -> Any:
    """Find the rotation that nearly decouples two columns, with two tables and seven small multipliers.

    It takes a pair on every clock, so one of these serves all the pairs of a round.

    Parameters
    ----------
    stages
        The position in the pipeline.
    first, second
        The columns' diagonal entries.
    coupling
        The first column's entry in the second's row.

    Returns
    -------
    turn : TURN
        The cosine and the sine.

    Steps
    -----
    1. Scale the gap and the coupling: until the larger fills its word.
    2. Take the tangent: the coupling times a reciprocal from a table.
    3. Take the cosine: between two entries of a table.
    4. Take the sine: the tangent times the cosine.
    """
    gap, parts = stages.register(gap=first - second, parts=[coupling.re, coupling.im])
    gap, parts = stages.register(
        gap=abs(gap)[:_WIDE], parts=[Mux(gap < 0, -part, part).shift_left(1) for part in parts]
    )
    gap, parts = _filled(stages, gap, parts)
    parts = [part[-FACTOR_BITS:].as_signed() for part in parts]
    doubled = stages.keep(parts, "coupling")
    later = stages.keep(gap[-6:], "gap")
    squares = stages.multiply([(part[10:].as_signed(),) * 2 for part in parts], "squares")
    size = (squares[0] + squares[1])[9:16]
    [index] = stages.register(index=Cat(size[:6] | size[6].replicate(6), later()))
    reciprocal = _from_table(stages, "reciprocals", model.RECIPROCALS.ravel().tolist(), 9, index)
    parts = stages.multiply([(part, reciprocal) for part in doubled()], "scaled")
    [parts] = stages.register(tangent=[(part[8:] + 1)[1 : FACTOR_BITS + 1].as_signed() for part in parts])

    tangent = stages.keep(parts, "tangent")
    squares = stages.multiply([(part, part) for part in parts], "squares")
    [square] = stages.register(square=(squares[0] + squares[1])[2 * FACTOR_UNIT - 18 :][:19])
    between, values = stages.keep(square[:10], "between"), model.COSINES.tolist()
    steps = [value << 10 | value - following for value, following in pairwise(values)]
    entry = _from_table(stages, "cosines", steps, 29, square[10:])
    start = stages.keep(entry[10:] + 2, "start")
    drop = stages.multiply((entry[:10], between()), "drop")
    [cosine] = stages.register(cosine=(start().shift_left(10) - drop)[12:][:FACTOR_BITS].as_signed())
    later = stages.keep(cosine, "cosine")
    parts = stages.multiply([(part, cosine) for part in tangent()], "sine")
    return TURN(Cat(later(), *((part[FACTOR_UNIT - 1 :] + 1)[1 : FACTOR_BITS + 1] for part in parts)))


def _split_sums(stages: Stages, sums: list[Any]) -> list[Value]:
    """Return each of `rotate`'s sums of three products, rounded, from multipliers of 18 by 18 bits."""
    products = stages.multiply(
        [
            [
                [(factor, part[_LOW_BITS:].as_signed()) for factor, part in terms],
                [(factor, part[:_LOW_BITS]) for factor, part in terms],
            ]
            for terms, _, _ in sums
        ],
        "products",
    )
    [partial] = stages.register(
        partial=[
            [
                high[0] + high[1] if adds else high[0] - high[1],
                high[2],
                low[0] + low[1] if adds else low[0] - low[1],
                _HALF + low[2] if also else _HALF - low[2],
            ]
            for (high, low), (_, adds, also) in zip(products, sums, strict=True)
        ]
    )
    [halves] = stages.register(
        halves=[
            [a + b if also else a - b, (c + d) >> _LOW_BITS]
            for (a, b, c, d), (_, _, also) in zip(partial, sums, strict=True)
        ]
    )
    [parts] = stages.register(
        parts=[(high + low)[FACTOR_UNIT - _LOW_BITS :][:DATA_BITS] for high, low in halves]
    )
    return parts


def _whole_sums(stages: Stages, sums: list[Any]) -> list[Value]:
    """Return the same from half as many multipliers, and a clock sooner."""
    products = stages.multiply([terms for terms, _, _ in sums], "products")
    partial = []
    for (a, b, c), (_, adds, also) in zip(products, sums, strict=True):
        # A multiplier's result comes late in its clock, so no adder after one has a product's full length.
        pieces = (a[:_LOW_BITS], b[:_LOW_BITS]), (a.shift_right(_LOW_BITS), b.shift_right(_LOW_BITS))
        # Adding a half to the third product changes no bit below it.
        rounding = Cat(c[: FACTOR_UNIT - 1], c[FACTOR_UNIT - 1 :].as_signed() + (1 if also else -1))
        partial.append([*(x + y if adds else x - y for x, y in pieces), rounding])
    [partial] = stages.register(partial=partial)
    totals = (
        high.shift_left(_LOW_BITS) + (low + third if also else low - third)
        for (low, high, third), (_, _, also) in zip(partial, sums, strict=True)
    )
    return stages.register(parts=[total[FACTOR_UNIT:][:DATA_BITS] for total in totals])[0]


def rotate(stages: Stages, row: list[Any], turns: list[Any], is_wide: bool = False) -> list[Any]:
    """Rotate each two neighbouring entries of a row, and move the entries on to their next partners.

    The move is only wiring, so every rotator always works on the same two places.

    Parameters
    ----------
    stages
        The position in the pipeline.
    row
        The entries.
    turns
        The rotation of each two.
    is_wide
        Whether multipliers take 25 by 18 bits, as AMD's do. Otherwise each product is made in two halves.

    Returns
    -------
    row : list
        The entries, rotated and moved.

    Steps
    -----
    1. Multiply: three products make each part of each entry.
    2. Add and round.
    """
    sums = []
    for x, y, turn in zip(row[::2], row[1::2], turns, strict=True):
        c, s = turn.cosine, turn.sine
        # Each part is the first product, with the other two added or, where the flag is False, subtracted.
        sums += [
            ([(c, x.re), (s.re, y.re), (s.im, y.im)], True, False),
            ([(c, x.im), (s.re, y.im), (s.im, y.re)], True, True),
            ([(c, y.re), (s.re, x.re), (s.im, x.im)], False, False),
            ([(c, y.im), (s.re, x.im), (s.im, x.re)], False, True),
        ]
    parts = (_whole_sums if is_wide else _split_sums)(stages, sums)
    entries = [joined(re, im, DATA_BITS) for re, im in zip(parts[::2], parts[1::2], strict=True)]
    return [entries[place] for place in model.next_order(len(row))]
