"""Turning one word into a fixed run of steps."""

from typing import Any

from amaranth.hdl import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.hw.blocks.streams import Word


class Sweep(wiring.Component):
    """Repeats each word for every position of a small grid, a position to a clock.

    A pipeline takes one word for each result. With a sweep before it, it can spend many clocks on a word, and
    still needs no state machine of its own.

    Parameters
    ----------
    rows, columns
        The grid's size.
    gapless
        Whether the next word is taken with the last position. That saves a clock, but `i.ready` then follows
        `o.ready` within a clock.

    Members
    -------
    i : In(stream)
        A word for each sweep.
    o : Out(stream)
        That word with each position in turn, row by row.

    Steps
    -----
    1. Take a word.
    2. Send it: with the position.
    3. Last position? If not, go to step 2.
    """

    def __init__(self, shape: Any, rows: int, columns: int, gapless: bool = False) -> None:
        self._rows, self._columns, self._gapless = rows, columns, gapless
        step = Word(
            word=(shape, "The word that is repeated."),
            row=(range(max(rows, 2)), "The position's row."),
            column=(range(columns), "Its column."),
            last=(1, "High with the last position."),
        )
        super().__init__({"i": In(stream.Signature(shape)), "o": Out(stream.Signature(step))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step = self.o.payload
        ends_row = Signal()
        m.d.comb += self.i.ready.eq(~self.o.valid | (self.o.ready & step.last & self._gapless))
        with m.If(self.o.valid & self.o.ready):
            before_end = step.column == self._columns - 2
            m.d.sync += [step.column.eq(step.column + 1), ends_row.eq(before_end)]
            m.d.sync += step.last.eq(before_end & (step.row == self._rows - 1))
            with m.If(ends_row):
                m.d.sync += [step.column.eq(0), step.row.eq(step.row + 1)]
            with m.If(step.last):
                m.d.sync += [step.row.eq(0), self.o.valid.eq(0)]
        with m.If(self.i.ready):
            m.d.sync += [step.word.eq(self.i.payload), self.o.valid.eq(self.i.valid)]
        return m
