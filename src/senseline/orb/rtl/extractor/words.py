"""The words inside the ``orb`` core."""

from amaranth.hdl import Cat, Const, Value, signed
from amaranth.lib import data

from senseline.hw.blocks.streams import Word
from senseline.orb.common.commands import WORD_BYTES

SIDE_BITS = 13
#: Sines, cosines and their multiples have this many bits after the point. A value that needs more is under
#: 2**-6, and then no sample lies near the middle between two pixels.
FRACTION_BITS = 29

HEADER = Word(
    operation=(16, "1 to resize, 2 to detect, 3 to describe, 4 to search."),
    width=(16, "The level's width in pixels."),
    height=(16, "Its height."),
    entries=(16, "The words in the table that follows."),
)
FIELDS = data.ArrayLayout(16, 3)
_KIND = Word(
    setting=(1, "The least score and a cell's size."),
    column=(1, "A column's tap."),
    row=(1, "A row's tap."),
    point=(1, "A keypoint."),
)
ENTRY = Word(
    fields=(FIELDS, "The first three fields of a word of the table."),
    index=(SIDE_BITS, "Its number among those of its kind."),
    kind=(_KIND, "One of these is high, for one clock, with each word."),
)
SCAN = Word(
    pixels=(
        data.ArrayLayout(8, WORD_BYTES),
        "Eight pixels, or four in the low half if the engine takes only four.",
    ),
    x=(SIDE_BITS - 2, "The word's number in its row."),
    y=(SIDE_BITS, "The row. Two more follow the level's own."),
    real=(1, "Low for the rows and the word of each row that follow the level's own."),
    ends_row=(1, "High with that further word."),
    end=(1, "High with the very last word."),
)
REPLY = Word(data=(8 * WORD_BYTES, "A word of the reply."), last=(1, "Stands for the status word."))
POINT = Word(x=(SIDE_BITS, "A keypoint's column."), y=(SIDE_BITS, "Its row."))
MOMENTS = Word(
    point=(POINT, "The keypoint."),
    m10=(signed(21), "The disc's sum of x times the pixel."),
    m01=(signed(21), "The disc's sum of y times the pixel."),
)
SLOPE = Word(
    point=(POINT, "The keypoint."),
    quotient=(48, "The smaller moment over the larger, with 46 bits after the point and a sticky one."),
    steep=(1, "Whether m01 is the larger."),
    left=(1, "Whether m10 is negative."),
    up=(1, "Whether m01 is negative."),
)
FACTOR = Word(size=(FRACTION_BITS + 1, "The magnitude, in fixed point."), negative=(1, "The sign."))
TURN = Word(
    point=(POINT, "The keypoint."),
    degrees=(32, "Its angle as a float32."),
    cos=(FACTOR, "The angle's cosine, rounded to float32."),
    sin=(FACTOR, "Its sine."),
)


def halves(*values: Value) -> Value:
    """Return values as neighbouring fields of 16 bits."""
    return Cat(Cat(value, Const(0, 16 - len(value))) for value in values)
