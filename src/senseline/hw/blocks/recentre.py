"""Moving a window's results back to the pixels that they describe."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.hw.blocks import streams


class Recentre(wiring.Component):
    """Shifts each frame up and left by `radius` pixels, and fills its end with zeros.

    A window's result comes with its bottom right pixel, so the words that begin a frame are
    skipped, and as many are owed at its end. Those are sent without waiting for input, while the
    next frame's are skipped, so frames of one size pass back to back.

    The shift runs along the raster, from each line's start into the end of the one above. So
    results must be zero for the `radius` pixels around the frame's edge, and in spare lanes.

    Members
    -------
    i : In(stream)
        Results, each in the place of its window's bottom right pixel.
    o : Out(stream)
        The same, each in the place of its window's centre. They come from registers.

    Steps
    -----
    1. Skip a frame's start: `radius` lines, and `radius` pixels.
    2. Send the rest: shifted across words, with places counted anew.
    3. Send zeros: for as many words as were skipped.
    """

    def __init__(self, lanes: data.ArrayLayout, max_words: int, radius: int) -> None:
        self._radius = radius
        # This many words are skipped after the first `radius` lines.
        self._words = -(-radius // lanes.length)
        self._most_skipped = radius * max_words + self._words
        self._offset = (radius - (self._words - 1) * lanes.length) * lanes.size // lanes.length
        words = stream.Signature(streams.placed(lanes, max_words))
        super().__init__({"i": In(words), "o": Out(words)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, out = self.i.payload, self.o.payload
        skipping = Signal(init=1)
        flushing = Signal()
        skipped = Signal(range(self._most_skipped))
        owed = Signal(range(self._most_skipped))
        owes_one = Signal()
        last_x = Signal.like(word.place.last_x)
        advance = ~self.o.valid | self.o.ready

        # The sending side passes on words from the input, and then the zeros that are owed.
        send = flushing | (~skipping & self.i.valid)
        previous = Signal(out.lanes.shape().size)
        x = Signal.like(last_x)
        within = Signal()
        newest = Mux(flushing, 0, word.lanes.as_value())
        closing = flushing & owes_one
        with m.If(advance):
            m.d.sync += self.o.valid.eq(send)
        with m.If(advance & send):
            m.d.sync += [out.lanes.eq(Cat(previous, newest)[self._offset :]), previous.eq(newest)]
            m.d.sync += [out.place.x.eq(x), out.place.last_x.eq(last_x), x.eq(Mux(x == last_x, 0, x + 1))]
            m.d.sync += [out.place.first.eq(~within), out.place.last.eq(x == last_x)]
            m.d.sync += [out.place.end.eq(closing), within.eq(~closing)]
            with m.If(flushing):
                m.d.sync += [owed.eq(owed - 1), owes_one.eq(owed == 1), flushing.eq(~owes_one)]

        # The skipping side drops a frame's first words. `progress` is one-hot over the lines and then the
        # words. The last skipped word hands the frame to the sending side, so it waits until that is free.
        progress = Signal(self._radius + self._words, init=1)
        handing_over = progress[-1] | word.place.end
        m.d.comb += self.i.ready.eq(Mux(skipping, ~handing_over | ~flushing | (owes_one & advance), advance))
        with m.If(self.i.valid & self.i.ready):
            with m.If(skipping & handing_over):
                m.d.sync += [owed.eq(skipped), owes_one.eq(word.place.first), last_x.eq(word.place.last_x)]
                m.d.sync += [skipping.eq(0), skipped.eq(0), progress.eq(1)]
            with m.Elif(skipping):
                m.d.sync += skipped.eq(skipped + 1)
                with m.If(word.place.last | progress[self._radius :].any()):
                    m.d.sync += progress.eq(progress << 1)
            with m.If(word.place.end):
                m.d.sync += [skipping.eq(1), flushing.eq(1)]
        return m
