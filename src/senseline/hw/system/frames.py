"""Between packets, which only ``tlast`` marks, and a core's frames and lines."""

from typing import Any

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from senseline.hw.blocks import streams
from senseline.hw.core import Framing, Grouping
from senseline.hw.system.packets import piece


class Opener(wiring.Component):
    """Makes each packet one whole frame of beats, so that its answer never waits for another packet.

    Members
    -------
    i : In(stream)
        Pieces of the size of the core's words.
    o : Out(stream)
        The core's input.
    width, height : In
        The frame's size in pixels, if `framing` leaves it open.
    start : Out(1)
        High when the settings may change, which is between frames and before the size is read.
    may_start : In(1)
        Whether a frame may start.
    loading : In(1)
        The port of `grouping`.
    ended, short, long, bad_size : Out(1)
        High for a clock after a packet has ended, or has been found faulty in that way.
    """

    def __init__(self, size: int, framing: Framing | None, grouping: Grouping | None) -> None:
        self._framing, self._grouping = framing, grouping
        ports = {"i": In(stream.Signature(piece(size))), "o": Out(stream.Signature(streams.beat(8 * size)))}
        ports |= {"width": In(16), "height": In(16), "may_start": In(1), "loading": In(1)}
        super().__init__(ports | dict.fromkeys(["start", "ended", "short", "long", "bad_size"], Out(1)))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, out = self.i.payload, self.o.payload
        takes = Signal()
        inside = Signal()
        m.d.comb += [takes.eq(self.i.valid & self.i.ready), out.first.eq(~inside)]
        m.d.sync += self.ended.eq(takes & word.last)
        if self._framing:
            self._count(m, self._framing, inside)
            return m
        if self._grouping:
            self._group(m, self._grouping, inside)
            return m
        between = (~inside & ~self.i.valid) | (takes & word.last)
        m.d.comb += [out.data.eq(word.data), out.last.eq(word.last), self.start.eq(between)]
        m.d.comb += [self.o.valid.eq(self.i.valid), self.i.ready.eq(self.o.ready)]
        m.d.sync += self.short.eq(takes & ~word.keep[-1])
        with m.If(takes):
            m.d.sync += inside.eq(~word.last)
        return m

    def _group(self, m: Module, grouping: Grouping, inside: Signal) -> None:
        word, out = self.i.payload, self.o.payload
        count = Signal(range(max(grouping.words, grouping.loaded_words)))
        padding = Signal()
        is_whole = Mux(self.loading, count == grouping.loaded_words - 1, count == grouping.words - 1)
        moves, has_ended = self.o.valid & self.o.ready, padding | word.last
        m.d.comb += [self.o.valid.eq(self.i.valid | padding), self.i.ready.eq(self.o.ready & ~padding)]
        m.d.comb += [
            out.data.eq(Mux(padding, 0, word.data)),
            out.last.eq(has_ended & (is_whole | self.loading)),
        ]
        m.d.comb += self.start.eq((~inside & ~self.i.valid) | (moves & out.last))
        m.d.sync += self.short.eq(moves & ~padding & word.last & ~(is_whole & word.keep[-1]))
        with m.If(moves):
            m.d.sync += [inside.eq(~out.last), padding.eq(has_ended & ~out.last)]
            m.d.sync += count.eq(Mux(is_whole | out.last, 0, count + 1))

    def _count(self, m: Module, framing: Framing, inside: Signal) -> None:
        word, out = self.i.payload, self.o.payload
        height, width = framing.size or (self.height, self.width)
        shift = exact_log2(framing.lanes)
        # Each counter runs down past 0, so that its top bit marks the last word or line with no comparison.
        line_start = Signal(range(-1, 2**16))
        words_left = Signal.like(line_start)
        lines_left = Signal.like(line_start)
        frame_ends = Signal()
        m.d.comb += [out.last.eq(words_left[-1]), frame_ends.eq(words_left[-1] & lines_left[-1])]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [inside.eq(~frame_ends), words_left.eq(Mux(out.last, line_start, words_left - 1))]
            with m.If(out.last):
                m.d.sync += lines_left.eq(lines_left - 1)

        possible = Signal()
        m.d.sync += [self.short.eq(0), self.long.eq(0), self.bad_size.eq(0)]
        with m.FSM(name="phase"):
            with m.State("idle"), m.If(self.i.valid & self.may_start):
                m.d.comb += self.start.eq(1)
                m.next = "measure"
            with m.State("measure"):
                m.d.sync += [line_start.eq((width - 1 - framing.lanes) >> shift), lines_left.eq(height - 2)]
                m.d.sync += possible.eq((width != 0) & (width <= framing.max_width) & (height != 0))
                m.next = "check"
            with m.State("check"):
                m.d.sync += [words_left.eq(line_start), self.bad_size.eq(~possible)]
                with m.If(possible):
                    m.next = "pass"
                with m.Else():
                    m.next = "drop"
            with m.State("pass"):
                m.d.comb += [
                    self.o.valid.eq(self.i.valid),
                    self.i.ready.eq(self.o.ready),
                    out.data.eq(word.data),
                ]
                with m.If(self.i.valid & self.o.ready):
                    m.d.sync += self.short.eq(word.last & ~(frame_ends & word.keep[-1]))
                    m.d.sync += self.long.eq(frame_ends & ~word.last)
                    with m.If(word.last & frame_ends):
                        m.next = "idle"
                    with m.Elif(word.last):
                        m.next = "pad"
                    with m.Elif(frame_ends):
                        m.next = "drop"
            with m.State("pad"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready & frame_ends):
                    m.next = "idle"
            with m.State("drop"):
                m.d.comb += self.i.ready.eq(1)
                with m.If(self.i.valid & word.last):
                    m.next = "idle"


class Closer(wiring.Component):
    """Makes each frame of a core's output one packet, by counting its lines.

    Members
    -------
    i : In(stream)
        The core's output.
    lines : In(stream)
        How many lines each frame has. One is taken at each frame's end.
    o : Out(stream)
        Pieces of the size of the core's words.
    """

    def __init__(self, size: int) -> None:
        ports = {"i": In(stream.Signature(streams.beat(8 * size))), "lines": In(stream.Signature(17))}
        super().__init__(ports | {"o": Out(stream.Signature(piece(size)))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, out = self.i.payload, self.o.payload
        line = Signal.like(self.lines.payload, init=1)
        m.d.comb += [
            out.data.eq(word.data),
            out.keep.eq(-1),
            out.last.eq(word.last & (line == self.lines.payload)),
        ]
        m.d.comb += [
            self.o.valid.eq(self.i.valid & self.lines.valid),
            self.i.ready.eq(self.o.ready & self.lines.valid),
        ]
        with m.If(self.o.valid & self.o.ready & word.last):
            m.d.sync += line.eq(Mux(out.last, 1, line + 1))
            m.d.comb += self.lines.ready.eq(out.last)
        return m
