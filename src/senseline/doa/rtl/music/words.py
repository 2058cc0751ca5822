"""The words inside the ``music`` core."""

from typing import Any

from amaranth.hdl import Cat, Value, signed
from amaranth.lib import data

from senseline.doa.rtl.music.model import DATA_BITS, FACTOR_BITS
from senseline.hw.blocks.streams import Word, beat


def complex_of(bits: int) -> Word:
    """Return the layout of a complex number whose parts have that many `bits`."""
    return Word(re=(signed(bits), "The real part."), im=(signed(bits), "The imaginary part."))


SAMPLE, ENTRY, FACTOR = complex_of(16), complex_of(DATA_BITS), complex_of(FACTOR_BITS)
TURN = Word(cosine=(signed(FACTOR_BITS), "A rotation's cosine."), sine=(FACTOR, "Its sine."))
CONTEXT = Word(
    sources=(8, "The snapshot's number of sources."),
    threshold=(32, "Its threshold for tags, a float32."),
    bank=(1, "Which of the two steering tables it uses."),
    length=(6, "The bits in its covariance's trace, once that is known."),
)
RESULT = Word(data=(32, "A float32, or a tag."), last=(1, "Ends one part of a snapshot's results."))


def results(each: int) -> Word:
    """Return the layout of a word out, which has that many results."""
    return beat(32 * each, "float32, or uint16" if each == 1 else f"{each} × float32 or uint32")


def channels(sensors: int) -> data.ArrayLayout:
    """Return the layout of one sample of every sensor, or of one steering vector."""
    return data.ArrayLayout(SAMPLE, sensors)


def table_write(sensors: int, points: int) -> Word:
    """Return the layout of a write to the steering tables."""
    return Word(
        vector=(channels(sensors), "A steering vector."),
        point=(range(points), "Its point of the grid."),
        bank=(1, "Which table it is for."),
        valid=(1, "Whether to write it."),
    )


def joined(re: Value, im: Value, bits: int) -> Any:
    """Return the complex number that has the low `bits` of two values as its parts."""
    return complex_of(bits)(Cat(re[:bits], im[:bits]))
