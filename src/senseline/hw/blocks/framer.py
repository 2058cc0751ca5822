"""The input stage of a video core, which turns whatever arrives into rectangular frames."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from senseline.hw.blocks import streams

SIZE_BITS = 16


class Framer(wiring.Component):
    """Gives each word its place in the frame, counting by the size that was set when the frame began.

    Later blocks rely on these counted places and never on the input's marks, so a malformed frame cannot
    spoil the next. Words outside a frame are dropped, and so is a frame of impossible size. If a frame starts
    early, the one before is closed by padding out a line, with lanes that are not `real`. As AMD's UG934
    asks, a line that ends early is padded likewise, and one that ends late loses its surplus.

    Members
    -------
    i : In(stream)
        The pixels. Each line starts a new word.
    width, height : In
        The frame's size in pixels, read along with its first word.
    setting : In
        A value that is read along with the frame's first word, and passed on with every word of the frame.
    o : Out(stream)
        The words, each with its place in the frame.
    error : Out(1)
        High for a clock for each word that is dropped or added, or whose `last` is wrong.

    Steps
    -----
    1. Take a word: with the size ports as they stand.
    2. Inside a frame? Or it starts one of a possible size. If not, stop.
    3. Count its place: which also finds the ends of lines, and of the frame.
    4. Send it on: with padding first if it cuts a frame short, or after it if it cuts a line short.
    """

    def __init__(self, lanes: data.ArrayLayout, max_width: int, setting: Any) -> None:
        self._max_width, self._lanes = max_width, lanes.length
        self.max_words = -(-max_width // lanes.length)
        framed = streams.placed(
            lanes,
            self.max_words,
            y=(SIZE_BITS, "The line's number."),
            real=(lanes.length, "A bit for each lane that holds a pixel."),
            setting=(setting, "The setting as it was when the frame began."),
        )
        super().__init__(
            {
                "i": In(stream.Signature(streams.beat(lanes))),
                "width": In(SIZE_BITS),
                "height": In(SIZE_BITS),
                "setting": In(setting),
                "o": Out(stream.Signature(framed)),
                "error": Out(1),
            }
        )

    def _size(self, m: Module) -> Any:
        """Return values derived from the size ports, which let the counters see their end a clock ahead."""
        column, shift = self.o.payload.place.x.shape(), exact_log2(self._lanes)
        spare = (-self.width)[:shift]
        fields = {
            "possible": (1, (self.width != 0) & (self.width <= self._max_width) & (self.height != 0)),
            "one_word": (1, self.width <= self._lanes),
            "one_line": (1, self.height == 1),
            "last_x": (column, (self.width - 1) >> shift),
            "next_to_last_x": (column, (self.width - 1 - self._lanes) >> shift),
            "next_to_last_y": (SIZE_BITS, self.height - 2),
            "last_lanes": (self._lanes, Cat(spare < self._lanes - lane for lane in range(self._lanes))),
        }
        size = Signal(data.StructLayout({name: shape for name, (shape, _) in fields.items()}))
        m.d.comb += [size[name].eq(value) for name, (_, value) in fields.items()]
        return size

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        out, at = self.o.payload, self.o.payload.place
        ports = self._size(m)
        holding = Signal()
        word = Signal.like(self.i.payload)
        setting = Signal.like(self.setting)
        next_size = Signal.like(ports)
        size = Signal.like(ports)
        with m.If(self.i.ready):
            m.d.sync += [holding.eq(self.i.valid), word.eq(self.i.payload)]
            m.d.sync += [next_size.eq(ports), setting.eq(self.setting)]

        inside = Signal()
        on_last_line = Signal()
        marked_last = Signal()
        filling = Signal()  # The line has ended early.
        skipping = Signal()  # The line before has not ended yet.
        advance = ~self.o.valid | self.o.ready
        cutting = inside & word.first & ~filling
        padding = filling | (inside & word.first)
        surplus = skipping & ~word.first
        usable = (inside & ~surplus) | (word.first & next_size.possible)
        m.d.comb += self.i.ready.eq(~holding | (advance & ~padding))

        # These give the place of the next word. Outside a frame, that is the start of one.
        last = Signal()
        bottom = Signal()
        m.d.comb += [
            last.eq(
                Mux(inside, Mux(at.last, size.one_word, at.x == size.next_to_last_x), next_size.one_word)
            ),
            bottom.eq(
                Mux(inside, Mux(at.last, out.y == size.next_to_last_y, on_last_line), next_size.one_line)
            ),
        ]
        end = last & (bottom | cutting)
        real = Mux(last, Mux(inside, size.last_lanes, next_size.last_lanes), -1)

        with m.If(advance):
            m.d.sync += self.o.valid.eq(filling | (holding & usable))
        with m.If(advance & holding & surplus):
            m.d.sync += skipping.eq(~word.last)
        with m.Elif(advance & (holding | filling)):
            m.d.sync += filling.eq(usable & ~last & (filling | (word.last & ~padding)))
            m.d.sync += skipping.eq(usable & last & ~end & ~padding & ~word.last)
            m.d.sync += [inside.eq(usable & ~end), on_last_line.eq(bottom), marked_last.eq(word.last)]
            m.d.sync += out.real.eq(Mux(padding, 0, real))
            m.d.sync += [at.first.eq(~inside), at.last.eq(last), at.end.eq(end)]
            m.d.sync += at.x.eq(Mux(inside & ~at.last, at.x + 1, 0))
            m.d.sync += out.y.eq(Mux(inside, out.y + at.last, 0))
            with m.If(~inside):
                m.d.sync += [size.eq(next_size), at.last_x.eq(next_size.last_x), out.setting.eq(setting)]

        with m.If(advance & ~filling):  # A line is filled with its own last word, whatever else is offered.
            m.d.sync += out.lanes.eq(word.data)

        faulty = self.o.valid & self.o.ready & (~out.real[0] | (marked_last != at.last))
        m.d.sync += self.error.eq(faulty | (advance & holding & ~usable))
        return m
