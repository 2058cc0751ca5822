"""Streams of bytes in packets, and changing their width.

A *piece* is a word of such a stream. Only a packet's last piece may be partly filled, from the low byte up,
and it has at least one byte. Its spare bytes are zeros.
"""

from math import gcd
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out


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


class Splitter(_Stage):
    """Sends each piece as smaller ones, the low bytes first."""

    def __init__(self, wide: int, narrow: int) -> None:
        super().__init__(piece(wide), piece(narrow))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        out, size = self.o.payload, len(self.o.payload.keep)
        held = Signal.like(self.i.payload, reset_less=True)
        more = held.keep[size]
        m.d.comb += [out.data.eq(held.data), out.keep.eq(held.keep), out.last.eq(held.last & ~more)]
        m.d.comb += self.i.ready.eq(~self.o.valid | (self.o.ready & ~more))
        with m.If(self.i.ready):
            m.d.sync += [self.o.valid.eq(self.i.valid), held.eq(self.i.payload)]
        with m.Elif(self.o.ready):
            m.d.sync += [held.data.eq(held.data[8 * size :]), held.keep.eq(held.keep[size:])]
        return m


class Joiner(_Stage):
    """Gathers pieces into larger ones, from the low bytes up."""

    def __init__(self, narrow: int, wide: int) -> None:
        self._count = wide // narrow
        super().__init__(piece(narrow), piece(wide))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, out = self.i.payload, self.o.payload
        lane = Signal(self._count, init=1)  # One bit is high, for the place of the next piece.
        m.d.comb += self.i.ready.eq(~self.o.valid | self.o.ready)
        with m.If(self.i.ready):
            complete = lane[-1] | word.last
            m.d.sync += [self.o.valid.eq(self.i.valid & complete), out.last.eq(word.last)]
            with m.If(self.i.valid):
                m.d.sync += lane.eq(Mux(complete, 1, lane << 1))
            for index in range(self._count):
                parts = (out[name].word_select(index, len(word[name])) for name in ("data", "keep"))
                place = Cat(*parts)
                with m.If(lane[index]):
                    m.d.sync += place.eq(Cat(word.data, word.keep))
                with m.Elif(lane[0]):
                    m.d.sync += place.eq(0)
        return m


def resizers(side: str, size_in: int, size_out: int) -> dict[str, wiring.Component]:
    """Return the blocks, by name, that take pieces from one size to another, through their common divisor."""
    common = gcd(size_in, size_out)
    blocks: dict[str, wiring.Component] = {}
    if common < size_in:
        blocks[f"{side}_splitter"] = Splitter(size_in, common)
    if common < size_out:
        blocks[f"{side}_joiner"] = Joiner(common, size_out)
    return blocks
