"""The ``moments`` core.

A column is reduced as it arrives: to its sum and its y-weighted sum, for each of the ten heights
that it will have on its way across the disc. Two chains of 31 adders then gather the columns.
"""

from functools import partial
from itertools import pairwise
from typing import Any

from amaranth.hdl import Signal, Value
from amaranth.lib import data

from senseline.hw.blocks import streams
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.sums import Term, add_up, over_words, running_totals
from senseline.orb.rtl.words import CORNER, NO_CORNER
from senseline.orb.tables import DISC_HALF_WIDTHS, PATCH_RADIUS, PATCH_SIZE

COLUMN = data.StructLayout({"pixels": data.ArrayLayout(8, PATCH_SIZE), "flag": 8, "score": 8})
MOMENTS = data.StructLayout(
    {"m10": range(-(2**23), 2**23), "m01": range(-(2**23), 2**23), "flag": 8, "score": 8}
)

# The disc is its own transpose, so its half-widths are its half-heights too.
_HEIGHTS = sorted(set(DISC_HALF_WIDTHS))
_BANDS = [range(inner + 1, outer + 1) for inner, outer in pairwise([-1, *_HEIGHTS])]
_ACROSS = range(-PATCH_RADIUS, PATCH_RADIUS + 1)


def _by_offset(stages: Stages, bands: list[list[Term]]) -> list[Term]:
    """From the terms of each band of rows, the column's total at 0 to 15 pixels from the disc's centre."""
    totals = running_totals(stages, add_up(stages, bands))
    return [totals[_HEIGHTS.index(height)] for height in DISC_HALF_WIDTHS]


def _m10(stages: Stages, pixel: dict[int, Term]) -> Value:
    sums = _by_offset(stages, [[pixel[y] for row in band for y in sorted({-row, row})] for band in _BANDS])
    right = add_up(stages, [sums[x].times(x) for x in range(1, PATCH_RADIUS + 1)])
    return over_words(stages, [*(term.negated() for term in reversed(right)), None, *right]).signed_value()


def _m01(stages: Stages, pixel: dict[int, Term]) -> Value:
    rows = range(1, PATCH_RADIUS + 1)
    tilt = dict(zip(rows, add_up(stages, [[pixel[y], pixel[-y].negated()] for y in rows]), strict=True))
    sums = _by_offset(stages, [[term for y in band if y for term in tilt[y].times(y)] for band in _BANDS])
    return over_words(stages, [sums[abs(x)] for x in _ACROSS]).signed_value()


def disc_moments(stages: Stages, column: list[Value]) -> list[Value]:
    """m10 and m01 of the disc in the last 31 columns, of which `column` is the rightmost."""
    pixel = {y: Term(value, 0, 255) for y, value in zip(_ACROSS, column, strict=True)}
    return stages.side_by_side(partial(_m10, pixel=pixel), partial(_m01, pixel=pixel))


class Moments(Pipeline):
    """The moments of the disc around every corner, however many there are.

    Members
    -------
    i : In(stream)
        The column that enters the window at its right, top row first, and the `flag` and `score`
        of the window's centre after that.
    o : Out(stream)
        `m10`, `m01`, `flag` and `score` for flag 255, zeros for flag 127, and no word for any
        other. `first` moves to a frame's first output word, and `last` stays with its word.
    """

    def __init__(self) -> None:
        super().__init__(streams.beat(COLUMN), streams.beat(MOMENTS))

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        m, flag = stages.m, word.data.flag
        later = stages.keep(
            [flag == CORNER, flag == NO_CORNER, word.data.score, word.first, word.last], "tag"
        )
        m10, m01 = disc_moments(stages, list(word.data.pixels))
        corner, plain, score, first, last = later()
        send = stages.valid & (corner | plain)
        with m.If(corner):
            m.d.comb += [result.data.m10.eq(m10), result.data.m01.eq(m01)]
            m.d.comb += [result.data.flag.eq(CORNER), result.data.score.eq(score)]
        unsent = Signal()  # a frame has started, with padding so far
        m.d.comb += [result.first.eq(unsent | (stages.valid & first)), result.last.eq(last)]
        m.d.sync += unsent.eq(result.first & ~send)
        return send
