"""Sharing a stream among like units that take turns, and putting their results back in order."""

from collections.abc import Callable
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out


def _turn(m: Module, units: int, side: Any) -> Signal:
    """Return a bit for each unit, of which one is high. It moves on after a word of `side` that is `last`."""
    turn = Signal(units, init=1)
    with m.If(side.valid & side.ready & getattr(side.payload, "last", 1)):
        m.d.sync += turn.eq(turn.rotate_left(1))
    return turn


class Dealer(wiring.Component):
    """Gives each job to the next unit in turn. A job is one word, or the words up to one that is `last`.

    The turn never depends on which unit is free, so a `Collector` can keep the order with no tags.

    Members
    -------
    i : In(stream)
        The jobs.
    o : Out(stream)
        A stream for each unit.

    Steps
    -----
    1. Offer the word: to the unit whose turn it is.
    2. Job's last word? If not, go to step 1.
    3. Pass the turn on.
    """

    def __init__(self, shape: Any, units: int) -> None:
        super().__init__({"i": In(stream.Signature(shape)), "o": Out(stream.Signature(shape)).array(units)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        turn = _turn(m, len(self.o), self.i)
        for unit, its_turn in zip(self.o, turn, strict=True):
            m.d.comb += [unit.payload.eq(self.i.payload), unit.valid.eq(self.i.valid & its_turn)]
        m.d.comb += self.i.ready.eq((Cat(unit.ready for unit in self.o) & turn).any())
        return m


class Collector(wiring.Component):
    """Takes each result from the next unit in turn. A result is one word, or those up to one that is `last`.

    The units were dealt their jobs in the same turns, so the results come in the order of the jobs.

    Members
    -------
    i : In(stream)
        A stream from each unit.
    o : Out(stream)
        The results.
    turn : Out
        A bit for each unit, which is high in its turn.

    Steps
    -----
    1. Pass a word on: from the unit whose turn it is.
    2. Result's last word? If not, go to step 1.
    3. Pass the turn on.
    """

    def __init__(self, shape: Any, units: int) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(shape)).array(units),
                "o": Out(stream.Signature(shape)),
                "turn": Out(units),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        turn, word = _turn(m, len(self.i), self.o), self.i[0].payload
        m.d.comb += self.turn.eq(turn)
        for number, unit in enumerate(self.i):
            word = Mux(turn[number], unit.payload, word) if number else word
            m.d.comb += unit.ready.eq(self.o.ready & turn[number])
        m.d.comb += [
            self.o.payload.eq(word),
            self.o.valid.eq((Cat(unit.valid for unit in self.i) & turn).any()),
        ]
        return m


def in_turns(m: Module, source: Any, name: str, units: list[Any], placed: Callable[[str, Any], Any]) -> Any:
    """Add `units` to `m`, taking the jobs of `source` in turn, and return the stream of their results.

    `placed` gets each block with its name, and returns it as it is to be added, such as with its own reset.
    """

    def add(name: str, block: Any) -> Any:
        m.submodules[name] = placed(name, block)
        return block

    if len(units) == 1:
        wiring.connect(m, source, add(name, units[0]).i)
        return units[0].o
    dealer = add(f"{name}_dealer", Dealer(source.payload.shape(), len(units)))
    collector = add(f"{name}_collector", Collector(units[0].o.payload.shape(), len(units)))
    wiring.connect(m, source, dealer.i)
    for number, unit in enumerate(units):
        wiring.connect(m, dealer.o[number], add(f"{name}_{number}", unit).i)
        wiring.connect(m, unit.o, collector.i[number])
    return collector.o
