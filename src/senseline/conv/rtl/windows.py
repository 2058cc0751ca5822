"""Gathering padded pixels into the window of each output pixel, and cutting those windows into slices."""

from typing import Any

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.conv.rtl.parameters import LayerCore
from senseline.hw.blocks import streams
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.window import line_buffer, window


class Windows(Pipeline):
    """Gathers the window of each output pixel.

    A line buffer gives each pixel the column above it, and registers hold the last few columns. The window
    is sent wherever the stride puts an output pixel. Its queue keeps the multipliers fed while the ends of
    lines, and the lines that a stride skips, go by.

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

    def __init__(self, padded: data.Layout, core: LayerCore) -> None:
        sliding = core.layer.sliding
        self._sliding, self._size = sliding, core.size
        skipped = (sliding.stride[0] - 1) * sliding.padded(core.size)[1]
        self.reserve = min(skipped // core.clocks, sliding.output(core.size)[1])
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
    window for each clock, and goes round again for each set of filters that the multipliers take together.
    A slice has only the channels of those filters' groups.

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

    def __init__(self, windows: data.Layout, core: LayerCore) -> None:
        (filters, self._taps), self._core = core.folding, core
        self._slices, rounds = -(-core.taps // self._taps), core.layer.outputs // filters
        self._rounds, self._groups = rounds, core.layer.groups // core.turns
        sliced = streams.Word(
            taps=(data.ArrayLayout(8, self._taps * self._groups), "Some taps, for each of a turn's groups."),
            step=(range(self._slices * rounds + 1), "The slice's number, over all rounds."),
            round=(range(rounds + 1), "The round's number."),
            open=(1, "Starts a round."),
            close=(1, "Ends a round."),
            final=(1, "Ends the window."),
            first=(1, "The window starts a frame."),
            last=(1, "The window ends a line."),
        )
        super().__init__({"i": In(stream.Signature(windows)), "o": Out(stream.Signature(sliced))})

    def _of_turn(self, m: Module, window: Value, turn: Value) -> Value:
        """Return the part of `window` that a turn's groups see, by tap and then by group."""
        bits, turns = 8 * self._core.layer.inputs, self._core.turns
        if turns > 1:
            pixels = [window[first : first + bits] for first in range(0, len(window), bits)]
            window = Signal(len(window) // turns, name="own")
            m.d.comb += window.eq(Cat(pixel.word_select(turn, bits // turns) for pixel in pixels))
        if self._groups == 1:
            return window
        places = np.arange(len(window) // 8).reshape(-1, self._groups, bits // 8 // self._core.layer.groups)
        return Cat(window.word_select(place, 8) for place in places.swapaxes(1, 2).ravel().tolist())

    def elaborate(self, platform: Any) -> Module:
        m, word, out = Module(), self.i.payload, self.o.payload
        part = Signal(range(self._slices))
        step = Signal.like(out.step)
        round_ = Signal.like(out.round)
        close, final = part == self._slices - 1, step == self._slices * self._rounds - 1
        turns, bits = self._core.turns, len(out.taps.as_value())
        turn = Signal(range(turns))
        own = self._of_turn(m, word.data, turn)
        with m.Switch(part):
            for index in range(self._slices):
                with m.Case(index):
                    m.d.comb += out.taps.eq(own[index * bits : (index + 1) * bits])
        m.d.comb += [out.step.eq(step), out.round.eq(round_), out.open.eq(part == 0), out.close.eq(close)]
        m.d.comb += [out.final.eq(final), out.first.eq(word.first), out.last.eq(word.last)]
        m.d.comb += [self.o.valid.eq(self.i.valid), self.i.ready.eq(self.o.ready & final)]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [part.eq(Mux(close, 0, part + 1)), step.eq(Mux(final, 0, step + 1))]
            m.d.sync += round_.eq(Mux(final, 0, round_ + close))
            if turns > 1:
                repeat = Signal(range(self._rounds // turns))
                ends_turn = repeat == self._rounds // turns - 1
                with m.If(close):
                    m.d.sync += repeat.eq(Mux(ends_turn, 0, repeat + 1))
                    m.d.sync += turn.eq(Mux(final, 0, turn + ends_turn))
        return m
