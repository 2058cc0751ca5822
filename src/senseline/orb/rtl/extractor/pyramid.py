"""The engine that shrinks a level into the next."""

from itertools import pairwise
from typing import Any

from amaranth.hdl import Cat, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In

from senseline.hw.blocks.memories import block_ram
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word
from senseline.hw.blocks.window import line_buffer, window
from senseline.orb.common.commands import LEAST_SIDE, WHOLE, WORD_BYTES, stride_of
from senseline.orb.rtl.extractor.words import ENTRY, HEADER, SCAN

TAP = Word(
    weight=(12, "The later source pixel's weight, out of 2048."),
    lane=(3, "The output's place in its word."),
    used=(1, "Whether an output lies between this source pixel and the one before."),
)
RESIZED = Word(
    data=(8 * WORD_BYTES, "Eight pixels of the next level."),
    last=(1, "Ends the level."),
    ends_row=(1, "Ends a row of the input."),
    filled=(1, "Whether `data` holds pixels."),
)


class Resizer(Pipeline):
    """Resamples a level at eight source pixels a clock, with OpenCV's roundings.

    A level shrinks, so at most one output lies between any two neighbouring pixels. Each lane therefore
    always blends the same two, and no pixel has to be selected until the outputs are packed.

    Parameters
    ----------
    max_width, max_height
        The largest level.
    marks_rows
        Whether a word is sent at the end of every input row, even if it has no pixels.

    Members
    -------
    i : In(stream)
        The level.
    header, entry : In
        Its size, and the table: a tap for each padded column, and then for each row.
    o : Out(stream)
        The next level, with its rows padded by zeros.

    Steps
    -----
    1. Blend across: each pixel with the one before it.
    2. Blend down: those sums with the row above.
    3. Pack: the lanes that hold an output go to their places in a word.
    """

    def __init__(self, max_width: int, max_height: int, marks_rows: bool = False) -> None:
        self._words, self._rows = stride_of(max_width) // WORD_BYTES, max_height
        self._marks_rows = marks_rows
        super().__init__(SCAN, RESIZED, header=In(HEADER), entry=In(ENTRY))

    def _taps(self, stages: Stages, word: Any) -> tuple[Any, Any]:
        """Store the table, and return the taps of a word's columns and of its row."""
        m, entry, lanes = stages.m, self.entry, data.ArrayLayout(TAP, WORD_BYTES)
        m.submodules.columns = columns = block_ram(lanes, self._words)
        m.submodules.rows = rows = block_ram(TAP, self._rows)
        gathered = Signal(lanes)
        column = columns.write_port()
        row = rows.write_port()
        with m.If(entry.kind.column | entry.kind.row):
            tap = Cat(entry.fields[0][:12], entry.fields[1][:3], entry.fields[2][0])
            m.d.sync += gathered.eq(Cat(*gathered[1:], tap))
        m.d.comb += [column.data.eq(gathered), row.data.eq(gathered[-1])]
        m.d.sync += [column.addr.eq(entry.index >> 3), column.en.eq(entry.kind.column)]
        m.d.sync += [row.addr.eq(entry.index), row.en.eq(entry.kind.row)]

        column, row = columns.read_port(), rows.read_port()
        m.d.comb += [column.addr.eq(word.x), row.addr.eq(word.y)]
        stages.register()
        return tuple(stages.register(column_taps=column.data, row_tap=row.data))

    def _pack(
        self, stages: Stages, pixels: list[Value], taps: list[Any], ends_row: Value, result: Any
    ) -> None:
        """Drive `result` with the outputs' word. It is `filled` if it is full, or is a row's last."""
        m, places = stages.m, range(WORD_BYTES)
        pixels, goes, ends_row = stages.register(
            pixels=pixels,
            goes=[Cat(tap.used & (tap.lane == place) for tap in taps) for place in places],
            ends_row=ends_row,
        )
        moved = [Cat((Cat(pixel[bit] for pixel in pixels) & each).any() for bit in range(8)) for each in goes]
        fresh, wrote, ends_row = stages.register(
            fresh=moved, wrote=Cat(each.any() for each in goes), ends_row=ends_row
        )

        held = [Signal(8, name=f"held_{place}") for place in places]
        have = Signal(WORD_BYTES)
        m.d.comb += result.data.eq(Cat(Mux(have[place], held[place], fresh[place]) for place in places))
        with m.If(stages.valid):
            m.d.sync += [held[place].eq(Mux(wrote[place], fresh[place], held[place])) for place in places]
            # Once the last place is filled, any output whose place was already held begins the next word.
            m.d.sync += have.eq(Mux(ends_row, 0, Mux(wrote[-1], have & wrote, have | wrote)))
        m.d.comb += [result.ends_row.eq(ends_row), result.filled.eq(wrote[-1] | (ends_row & have.any()))]

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        place, end = stages.keep(word.x, "x"), stages.keep(word.end, "end")
        real, ends_row = stages.keep(word.real, "real"), stages.keep(word.ends_row, "ends_row")
        source = stages.keep(list(word.pixels), "pixels")
        columns, row = self._taps(stages, word)
        taps, weights = (
            stages.keep([*columns], "taps"),
            stages.keep([tap.weight for tap in columns], "weights"),
        )
        down, live = stages.keep(row.weight, "down"), stages.keep(real() & row.used, "live")

        pixels = [column[0] for column in window(stages, [[pixel] for pixel in source()], WORD_BYTES + 1)]
        before = stages.keep(pixels[:-1], "first")
        [rise] = stages.register(rise=[b - a for a, b in pairwise(pixels)])
        blend, first = stages.multiply(list(zip(rise, weights(), strict=True)), "blend"), before()
        [sums] = stages.register(
            sums=[(a.shift_left(7) + (b >> 4))[:15] for a, b in zip(first, blend, strict=True)]
        )

        least = LEAST_SIDE // WORD_BYTES
        pairs = line_buffer(stages, sums, place(), rows=2, max_words=self._words + 1, min_words=least)
        lower = down()
        pairs, upper, lower = stages.register(pairs=pairs, upper=(WHOLE - lower)[:12], lower=lower)
        parts = stages.multiply([[(above, upper), (below, lower)] for above, below in pairs], "parts")
        [pixels] = stages.register(pixels=[(above[16:] + below[16:] + 2)[2:10] for above, below in parts])
        is_live = live()
        used = [TAP(Cat(tap.weight, tap.lane, tap.used & is_live)) for tap in taps()]
        self._pack(stages, pixels, used, ends_row(), result)
        stages.m.d.comb += result.last.eq(end())
        return stages.valid & (result.filled | (result.ends_row if self._marks_rows else result.last))
