"""A border around frames of a fixed size."""

from typing import Any

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.hw.blocks.streams import Word


class Padder(wiring.Component):
    """Surrounds each frame from a `Framer` of one lane with `fill`, a pixel on each clock.

    It counts through the places of the padded frame, and takes a pixel only at those inside the border. A
    frame that ends early is completed with `fill`, so the output always has its full size.

    Parameters
    ----------
    size, padding
        The frame's (height, width), and the border's (top, left, bottom, right).

    Members
    -------
    i : In(stream)
        Pixels with their place in the frame.
    o : Out(stream)
        The padded frame.

    Steps
    -----
    1. Offer the fill: at the next place of the padded frame.
    2. Inside the frame? If not, go to step 4.
    3. Take a pixel instead.
    4. Send it, and count on.
    """

    def __init__(
        self, framed: data.Layout, size: tuple[int, ...], padding: tuple[int, ...], fill: int
    ) -> None:
        self._size, self._padding, self._fill = size, padding, fill
        self._height, self._width = (size[axis] + padding[axis] + padding[axis + 2] for axis in (0, 1))
        padded = Word(
            pixel=(framed["lanes"].width, "All the channels of one pixel."),
            x=(range(self._width + 1), "Its column in the padded frame."),
            y=(range(self._height + 1), "Its row."),
        )
        super().__init__({"i": In(stream.Signature(framed)), "o": Out(stream.Signature(padded))})

    def elaborate(self, platform: Any) -> Module:
        m, word, out = Module(), self.i.payload, self.o.payload
        (height, width), (top, left, _, _) = self._size, self._padding
        x = Signal.like(out.x)
        y = Signal.like(out.y)
        ended = Signal()
        inside = ~ended & (x >= left) & (x < left + width) & (y >= top) & (y < top + height)
        # Until a frame's last pixel has come, even its border waits for input: there may be no more frames.
        send, advance = ended | self.i.valid, ~self.o.valid | self.o.ready
        m.d.comb += self.i.ready.eq(advance & inside)
        with m.If(advance):
            m.d.sync += self.o.valid.eq(send)
        with m.If(advance & send):
            m.d.sync += [out.pixel.eq(Mux(inside & word.real, word.lanes.as_value(), self._fill))]
            m.d.sync += [out.x.eq(x), out.y.eq(y), x.eq(x + 1), ended.eq(ended | (inside & word.place.end))]
            with m.If(x == self._width - 1):
                m.d.sync += [x.eq(0), y.eq(y + 1)]
                with m.If(y == self._height - 1):
                    m.d.sync += [y.eq(0), ended.eq(0)]
        return m
