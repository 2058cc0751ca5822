"""Streams of bytes in packets, and changing their width.

A *piece* is a word of such a stream. Only a packet's last piece may be partly filled, from the low byte up,
and it has at least one byte. Its spare bytes are zeros.
"""

from math import gcd
from typing import Any

from amaranth.hdl import Array, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2


def piece(size: int) -> data.StructLayout:
    """Return the layout of a piece of `size` bytes."""
    return data.StructLayout({"data": 8 * size, "keep": size, "last": 1})


class _Stage(wiring.Component):
    def __init__(self, i_shape: Any, o_shape: Any, **more: Any) -> None:
        super().__init__({"i": In(stream.Signature(i_shape)), "o": Out(stream.Signature(o_shape)), **more})


class Buffer(_Stage):
    """Passes a word on every clock, and drives both streams from registers."""

    def __init__(self, shape: Any) -> None:
        super().__init__(shape, shape)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        full = Signal()
        spare = Signal.like(self.i.payload, reset_less=True)
        m.d.comb += self.i.ready.eq(~full)
        with m.If(~full):
            m.d.sync += spare.eq(self.i.payload)
        with m.If(~self.o.valid | self.o.ready):
            m.d.sync += [self.o.valid.eq(full | self.i.valid), full.eq(0)]
            m.d.sync += self.o.payload.eq(Mux(full, spare, self.i.payload))
        with m.Elif(self.i.valid):
            m.d.sync += full.eq(1)
        return m


class Intake(_Stage):
    """Turns whatever ``tkeep`` and ``tlast`` say into pieces.

    Each word waits for the next, since a packet may end with a word that has no bytes. `bad_keep` is high
    after a word that left out bytes before its packet's end.
    """

    def __init__(self, size: int) -> None:
        super().__init__(piece(size), piece(size), bad_keep=Out(1))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, size = self.i.payload, len(self.i.payload.keep)
        holding = Signal()
        held = Signal.like(word, reset_less=True)
        empty = Signal()
        filled = Signal(size)
        m.d.comb += [
            empty.eq(~word.keep.any()),
            filled.eq(Cat(word.keep[lane:].any() | ~word.last for lane in range(size))),
            self.o.payload.eq(held),
            self.o.valid.eq(holding & (held.last | (self.i.valid & ~empty))),
            self.i.ready.eq(~holding | self.o.ready),
        ]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += holding.eq(0)
        m.d.sync += self.bad_keep.eq(0)
        with m.If(self.i.valid & self.i.ready):
            with m.If(~empty):
                kept = word.data & Cat(bit.replicate(8) for bit in word.keep)
                m.d.sync += [holding.eq(1), held.data.eq(kept), held.keep.eq(filled), held.last.eq(word.last)]
                m.d.sync += self.bad_keep.eq(filled != word.keep)
            with m.Elif(word.last):
                m.d.sync += held.last.eq(1)
        return m


class Gearbox(_Stage):
    """Cuts a packet into pieces of another size, and moves one of the smaller in every clock.

    It holds the bytes that are left over, and puts each new piece behind them.
    """

    def __init__(self, size_in: int, size_out: int) -> None:
        super().__init__(piece(size_in), piece(size_out))

    def elaborate(self, platform: Any) -> Module:
        m, word, out = Module(), self.i.payload, self.o.payload
        size_in, size_out = len(word.keep), len(out.keep)
        unit = gcd(size_in, size_out)  # A power of two, as the streams' size is.
        held = Signal(piece(size_in + size_out - unit))
        is_ending = held.last
        has_one, has_more, has_two = (
            held.keep[at:][:1].any() for at in (size_out - 1, size_out, 2 * size_out - 1)
        )
        m.d.comb += [out.data.eq(held.data), out.keep.eq(held.keep), out.last.eq(is_ending & ~has_more)]
        m.d.comb += self.o.valid.eq(has_one | is_ending)
        m.d.comb += self.i.ready.eq(~self.o.valid | (self.o.ready & ~Mux(is_ending, has_more, has_two)))

        # A piece is taken only when less than one is left, so its place depends on its number alone.
        places = size_out // unit
        place = Signal(range(places))
        takes, sends = self.i.valid & self.i.ready, self.o.valid & self.o.ready
        for name, bits in (("data", 8), ("keep", 1)):
            left = Mux(sends, held[name][bits * size_out :], held[name])
            fresh = Mux(takes, word[name], 0) << place.shift_left(exact_log2(bits * unit))
            m.d.sync += held[name].eq(left | fresh)
        with m.If(takes):
            following = Array((each + size_in // unit) % places for each in range(places))
            m.d.sync += [is_ending.eq(word.last), place.eq(Mux(word.last, 0, following[place]))]
        with m.Elif(sends & out.last):
            m.d.sync += is_ending.eq(0)
        return m


def resizers(side: str, size_in: int, size_out: int) -> dict[str, wiring.Component]:
    """Return any block, by name, that is needed to take pieces from one size to another."""
    return {f"{side}_gearbox": Gearbox(size_in, size_out)} if size_in != size_out else {}
