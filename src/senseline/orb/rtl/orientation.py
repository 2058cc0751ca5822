"""The ``moments`` core."""

from functools import partial
from itertools import pairwise
from typing import Any

from amaranth.hdl import Signal, Value, signed
from amaranth.lib import data

from senseline.hw.blocks import streams
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.sums import Term, add_up, over_words, running_totals
from senseline.orb.common.constants import DISC_HALF_WIDTHS, PATCH_RADIUS, PATCH_SIZE
from senseline.orb.rtl.words import CORNER, NO_CORNER

COLUMN = streams.Word(
    pixels=(
        data.ArrayLayout(8, PATCH_SIZE),
        "The column that enters the window at its right, top row lowest.",
    ),
    flag=(8, "The window's new centre is a corner if this is 255, and no corner if 127. Else it is padding."),
    score=(8, "The FAST score of the window's new centre."),
)
MOMENTS = streams.Word(
    m10=(signed(24), "The disc's sum of x times the pixel."),
    m01=(signed(24), "The disc's sum of y times the pixel."),
    flag=(8, "255 for a corner."),
    score=(8, "The corner's FAST score."),
)

# The disc is its own transpose, so its half-widths are its half-heights too.
_HEIGHTS = sorted(set(DISC_HALF_WIDTHS))
_BANDS = [range(inner + 1, outer + 1) for inner, outer in pairwise([-1, *_HEIGHTS])]
_ACROSS = range(-PATCH_RADIUS, PATCH_RADIUS + 1)


def _by_offset(stages: Stages, bands: list[list[Term]]) -> list[Term]:
    """Return the column's totals at 0 to 15 pixels from the disc's centre, from the terms of each band."""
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
    """Keep the moments of the disc in the last 31 columns.

    A column is reduced as it arrives: to its sum and its y-weighted sum, for each of the ten heights
    that it will have on its way across the disc. Two chains of 31 adders then gather the columns. Weights are
    shifts and adds, so no multiplier is used.

    Parameters
    ----------
    stages
        The position in the pipeline.
    column
        The newest column, which is the rightmost, top row first.

    Returns
    -------
    moments : list
        m10 and m01.

    Steps
    -----
    1. Sum bands of rows: plainly for m10, and weighted by y for m01.
    2. Accumulate outwards: which gives the column's sum at each height.
    3. Weigh by x: for m10.
    4. Gather 31 columns: each at the height that its place in the disc has.
    """
    pixel = {y: Term(value, 0, 255) for y, value in zip(_ACROSS, column, strict=True)}
    return stages.side_by_side(partial(_m10, pixel=pixel), partial(_m01, pixel=pixel))


class Moments(Pipeline):
    """The moments core's streams: a column in, and the moments out if the window's centre is a corner.

    A moment is a weighted sum over the disc, so it splits into a term for each column. Each column is reduced
    to its terms as it arrives, and chains of adders gather those of the last 31. The moments are thus ready
    at every pixel, and the flag only chooses what is sent.

    Members
    -------
    i : In(stream)
        A column, with the flag and score of the window's centre.
    o : Out(stream)
        A result for flag 255, and zeros for flag 127.
    o.first
        High with a frame's first output word.
    o.last
        As it was with the input word, so on padding it is lost.

    Steps
    -----
    1. Shift the column in: the moments follow.
    2. Flag 255 or 127? If not, stop.
    3. A corner? If so, go to step 5.
    4. Zero the word: which keeps the consumer's raster count.
    5. Send the word.

    Notes
    -----
    A frame is height * (width + 15) words. Word k of line y carries column k, from row y - 15 to y + 15, with
    the flag and score of pixel k - 15. So each line begins with 15 words that are flagged as padding.

    The core keeps nothing but the window, so a corner under 15 pixels from the left edge would see the
    previous line's columns.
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
        unsent = Signal()  # This is high while a frame has started but has had only padding.
        m.d.comb += [result.first.eq(unsent | (stages.valid & first)), result.last.eq(last)]
        m.d.sync += unsent.eq(result.first & ~send)
        return send
