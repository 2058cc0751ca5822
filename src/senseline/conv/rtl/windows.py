"""Gathering padded pixels into the window of each output pixel, and cutting those windows into slices."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.conv.geometry import Sliding
from senseline.hw.blocks import streams
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.window import line_buffer, window


class Windows(Pipeline):
    """Gathers the window of each output pixel.

    A line buffer gives each pixel the column above it, and registers hold the last few columns. The window
    is sent wherever the stride puts an output pixel. Its queue keeps the multipliers fed while the ends of
    lines, which give no window, go by.

    Members
    -------
    i : In(stream)
        Padded pixels.
    o : Out(stream)
        Each window, by row, column and channel.

    Steps
    -----
    1. Buffer the lines.
    2. Slide the window: leaving out what dilation skips.
    3. On the stride? If not, stop.
    4. Send the window.
    """

    def __init__(self, padded: data.Layout, sliding: Sliding, size: tuple[int, int]) -> None:
        self._sliding, self._size = sliding, size
        super().__init__(padded, streams.beat(padded["pixel"].width * sliding.kernel[0] * sliding.kernel[1]))

    def _ends_window(self, stages: Stages, axis: int, position: Value, steps: Value) -> Value:
        """Return whether a window ends at `position`, which advances after each word where `steps` holds."""
        first, stride = self._sliding.span[axis] - 1, self._sliding.stride[axis]
        counted = Signal(range(stride))
        phase = Mux(position == first, 0, counted)
        with stages.m.If(stages.valid & steps):
            stages.m.d.sync += counted.eq(Mux(phase == stride - 1, 0, phase + 1))
        return (position >= first) & (phase == 0)

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        sliding, width = self._sliding, self._sliding.padded(self._size)[1]
        rows, columns = sliding.span
        last_x = columns - 1 + (sliding.output(self._size)[1] - 1) * sliding.stride[1]
        wanted = self._ends_window(stages, 0, word.y, word.x == width - 1) & self._ends_window(
            stages, 1, word.x, Value.cast(1)
        )
        later = stages.keep(
            [wanted, (word.x == columns - 1) & (word.y == rows - 1), word.x == last_x], "place"
        )
        column = [[word.pixel]]
        if rows > 1:
            column = line_buffer(stages, [word.pixel], word.x, rows=rows, max_words=width, min_words=width)
        patch = window(stages, [column[0][:: sliding.dilation[0]]], columns)[:: sliding.dilation[1]]
        wanted, first, last = later()
        stages.m.d.comb += result.eq(Cat(*(Cat(row) for row in zip(*patch, strict=True)), first, last))
        return stages.valid & wanted


class Slicer(wiring.Component):
    """Holds each window while it is sent several times over, a few taps at a time.

    There are too few multipliers for all of a window's products at once. So a counter picks one slice of the
    window for each clock, and goes round again for each group of filters that the multipliers take together.

    Members
    -------
    i : In(stream)
        The window of each output pixel.
    o : Out(stream)
        Slices of the window, each with the taps for one clock.

    Steps
    -----
    1. Send the next slice.
    2. Last of the last round? If not, go to step 1.
    3. Take the next window.
    """

    def __init__(self, windows: data.Layout, taps: int, rounds: int) -> None:
        self._slices, self._rounds = -(-windows["data"].width // (8 * taps)), rounds
        sliced = streams.Word(
            taps=(data.ArrayLayout(8, taps), "A part of the window."),
            step=(range(self._slices * rounds + 1), "The slice's number, over all rounds."),
            round=(range(rounds + 1), "The round's number."),
            open=(1, "Starts a round."),
            close=(1, "Ends a round."),
            final=(1, "Ends the window."),
            first=(1, "The window starts a frame."),
            last=(1, "The window ends a line."),
        )
        super().__init__({"i": In(stream.Signature(windows)), "o": Out(stream.Signature(sliced))})

    def elaborate(self, platform: Any) -> Module:
        m, word, out = Module(), self.i.payload, self.o.payload
        part = Signal(range(self._slices))
        step = Signal.like(out.step)
        round_ = Signal.like(out.round)
        close, final = part == self._slices - 1, step == self._slices * self._rounds - 1
        bits = len(out.taps.as_value())
        with m.Switch(part):
            for index in range(self._slices):
                with m.Case(index):
                    m.d.comb += out.taps.eq(word.data[index * bits : (index + 1) * bits])
        m.d.comb += [out.step.eq(step), out.round.eq(round_), out.open.eq(part == 0), out.close.eq(close)]
        m.d.comb += [out.final.eq(final), out.first.eq(word.first), out.last.eq(word.last)]
        m.d.comb += [self.o.valid.eq(self.i.valid), self.i.ready.eq(self.o.ready & final)]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [part.eq(Mux(close, 0, part + 1)), step.eq(Mux(final, 0, step + 1))]
            m.d.sync += round_.eq(Mux(final, 0, round_ + close))
        return m
