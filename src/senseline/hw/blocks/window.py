"""A pixel's neighbourhood: line buffers reach upwards, and a window reaches to the left."""

from typing import Any

from amaranth.hdl import Cat, Mux, Signal, Value

from senseline.hw.blocks.memories import block_ram
from senseline.hw.blocks.stages import Stages

#: The clocks from reading a column to writing it back. Block memory is slow, so a register follows it
#: directly.
_TURNAROUND = 2


def line_buffer(
    stages: Stages, lanes: list[Value], x: Value, *, rows: int, max_words: int, min_words: int
) -> list[list[Value]]:
    """Give each pixel the column above it.

    One memory holds the last lines side by side, with a word for each column. What lies above a frame's first
    line is arbitrary, and so are the columns of lines shorter than `min_words`.

    Parameters
    ----------
    stages
        The position in the pipeline.
    lanes
        A word's pixels.
    x
        The word's index in its line.
    rows
        Pixels in a column.
    max_words
        The words in the longest line.
    min_words
        The words in the shortest line that must come out right.

    Returns
    -------
    columns : list
        For each lane, the column that ends with it, top first.

    Steps
    -----
    1. Read the column: at `x`.
    2. Add the new pixel: at the bottom.
    3. Write it back: without its top pixel.
    """
    m, word = stages.m, Cat(lanes)
    lines = block_ram((rows - 1) * len(word), max(max_words, 2))
    m.submodules[f"lines_{stages.depth}"] = lines
    read, write = lines.read_port(), lines.write_port()
    m.d.comb += read.addr.eq(x)
    word, x = stages.register(word=word, x=x)
    word, x, above = stages.register(word=word, x=x, above=read.data)

    # In a very short line, the word above has not reached the memory in time: take it on its way there.
    for ago in range(_TURNAROUND, min_words - 1, -1):
        was_above = stages.delayed(write.en, "wrote", ago) & (stages.delayed(x, "x", ago) == x)
        above = Mux(was_above, stages.delayed(write.data, "written", ago), above)

    pixels = Cat(above, word)
    m.d.comb += [write.addr.eq(x), write.data.eq(pixels[len(word) :]), write.en.eq(stages.valid)]
    return [
        [pixels.word_select(row * len(lanes) + index, len(lane)) for row in range(rows)]
        for index, lane in enumerate(lanes)
    ]


def window(stages: Stages, columns: list[list[Any]], count: int) -> list[list[Any]]:
    """Hold the last few columns.

    It moves only with a word, so gaps in the stream leave it as it is.

    Parameters
    ----------
    stages
        The position in the pipeline.
    columns
        The new columns, one for each pixel of a word.
    count
        How many columns to hold.

    Returns
    -------
    columns : list
        The window from left to right, once the new columns have come in.

    Steps
    -----
    1. Is there a word? If not, stop.
    2. Shift left: the new columns enter at the right.
    """
    held = [
        [Signal(pixel.shape(), name=f"window_{x}_{y}", reset_less=True) for y, pixel in enumerate(columns[0])]
        for x in range(count)
    ]
    with stages.m.If(stages.valid):
        for column, source in zip(held, (held + columns)[-count:], strict=True):
            stages.m.d.sync += Cat(column).eq(Cat(source))
    stages.register()
    return held
