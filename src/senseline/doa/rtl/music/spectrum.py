"""From eigenvectors to the null spectrum."""

from typing import Any

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.doa.rtl.music.model import DATA_UNIT, FACTOR_BITS, FACTOR_UNIT, PROJECTION_UNIT, STEERING_UNIT
from senseline.doa.rtl.music.words import channels, table_write
from senseline.hw.blocks import floats
from senseline.hw.blocks.memories import block_ram
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word
from senseline.hw.blocks.sums import Term, add_up

FIGURE = Word(
    value=(32, "An eigenvalue or a point of the spectrum, as a float32."),
    is_point=(1, "Whether it is a point."),
    last=(1, "High with the last point."),
    threshold=(32, "The snapshot's threshold for tags."),
)
_ENERGY_BITS = 36
_DROPPED = FACTOR_UNIT + STEERING_UNIT - PROJECTION_UNIT


class Ranker(wiring.Component):
    """Sorts the eigenvalues, and lists the work of a spectrum: each point with each weak eigenvector.

    It holds the eigenvectors, so the next covariance is decomposed while this one's spectrum is made.

    Members
    -------
    i : In(stream)
        Each eigenvalue with its eigenvector.
    o : Out(stream)
        A step for each eigenvalue, largest first, and then the steps of the spectrum.

    Steps
    -----
    1. Insert each eigenvalue: before those that are smaller.
    2. List the eigenvalues.
    3. List each point: once for each eigenvector after the sources'.
    """

    def __init__(self, part: Any, points: int) -> None:
        self._points, self._sensors = points, part["vector"].shape.length
        step = Word(
            **part.fields,
            point=(range(points), "The point of the grid."),
            is_point=(1, "Low for a step that only reports the eigenvalue."),
            closes=(1, "High with a point's last eigenvector."),
            last=(1, "High with the last point's."),
        )
        super().__init__({"i": In(stream.Signature(part)), "o": Out(stream.Signature(step))})

    def elaborate(self, platform: Any) -> Module:
        m, given, out, sensors = Module(), self.i.payload, self.o.payload, self._sensors
        # In LUTs, so wide a memory would need its address all over the chip.
        m.submodules.vectors = vectors = block_ram(given.vector.shape(), sensors, ram_style="block")
        write, read = vectors.write_port(), vectors.read_port()
        entry = Word(
            value=(len(given.value), "An eigenvalue."), index=(range(sensors), "Its eigenvector's place.")
        )
        ranked = [Signal(entry, name=f"ranked_{rank}", reset_less=True) for rank in range(sensors)]
        fresh = Signal(entry, reset_less=True)
        before = Signal(sensors)
        rank = Signal(range(sensors))
        weakest = Signal(range(sensors))
        ends, chosen = rank == sensors - 1, entry(Value.cast(Array(each.as_value() for each in ranked)[rank]))
        m.d.sync += weakest.eq(
            Mux(
                out.context.sources >= sensors,
                sensors - 1,
                Mux(out.context.sources.any(), out.context.sources, 1),
            )
        )
        m.d.comb += [write.addr.eq(rank), write.data.eq(given.vector), write.en.eq(self.i.ready)]

        point = Signal.like(out.point)
        is_point = Signal()
        listing = Signal()
        moves, last = ~self.o.valid | self.o.ready, is_point & ends & (point == self._points - 1)
        m.d.comb += [read.addr.eq(chosen.index), read.en.eq(moves), out.vector.eq(read.data)]
        with m.If(moves):
            m.d.sync += [self.o.valid.eq(listing), out.value.eq(chosen.value)]
            m.d.sync += [
                out.point.eq(point),
                out.is_point.eq(is_point),
                out.closes.eq(ends),
                out.last.eq(last),
            ]

        with m.FSM(name="phase"):
            with m.State("TAKE"):
                m.d.comb += self.i.ready.eq(1)
                m.d.sync += [fresh.value.eq(given.value), fresh.index.eq(rank), out.context.eq(given.context)]
                with m.If(self.i.valid):
                    m.next = "COMPARE"
            with m.State("COMPARE"):
                m.d.sync += before.eq(
                    Cat((fresh.value > each.value) | (rank <= place) for place, each in enumerate(ranked))
                )
                m.next = "INSERT"
            with m.State("INSERT"):
                for place, each in enumerate(ranked):
                    with m.If(before[place]):
                        m.d.sync += each.eq(
                            Mux(before[place - 1], ranked[place - 1], fresh) if place else fresh
                        )
                m.d.sync += rank.eq(Mux(ends, 0, rank + 1))
                m.next = "TAKE"
                with m.If(ends):
                    m.next = "LIST"
            with m.State("LIST"):
                m.d.comb += listing.eq(1)
                with m.If(moves):
                    m.d.sync += rank.eq(rank + 1)
                    with m.If(ends):
                        m.d.sync += [rank.eq(weakest), is_point.eq(1), point.eq(point + is_point)]
                    with m.If(last):
                        m.d.sync += [rank.eq(0), is_point.eq(0), point.eq(0)]
                        m.next = "LEAVE"
            with m.State("LEAVE"), m.If(self.o.ready):
                m.next = "TAKE"
        return m


def _as_float(stages: Stages, value: Value, exponent: Value) -> Value:
    """Return `value` times two to the `exponent` as a float32, without the bits that do not fit."""
    later = stages.keep(exponent, "exponent")
    raw, moved = floats.normalised(stages, value)
    return Cat(
        raw[-floats.SINGLE_DIGITS : -1], Mux(raw[-1], later() - moved + (126 + len(raw)), 0)[:8], Const(0, 1)
    )


class Projector(Pipeline):
    """Sums each steering vector's energy along the weak eigenvectors, at one eigenvector a clock.

    It holds the two steering tables. A complex product takes three multipliers here, not four, by sharing one
    between its two parts.

    Members
    -------
    i : In(stream)
        The steps.
    write : In
        A steering vector for the tables.
    released : Out
        Pulses, for each table, when a snapshot has finished with it.
    o : Out(stream)
        The eigenvalues and the spectrum.

    Steps
    -----
    1. Project: the point's steering vector on the eigenvector.
    2. Add the square.
    3. The point's last eigenvector? If not, stop.
    4. Convert to float32: as an eigenvalue is too.
    """

    def __init__(self, step: Any, points: int) -> None:
        self._sensors = step["vector"].shape.length
        super().__init__(step, FIGURE, write=In(table_write(self._sensors, points)), released=Out(2))

    def _steering(self, stages: Stages, word: Any) -> Any:
        m, given, bank = stages.m, self.write, word.context.bank
        m.submodules.tables = tables = block_ram(channels(self._sensors), 2 << len(given.point))
        write, read = tables.write_port(), tables.read_port()
        m.d.comb += [
            write.addr.eq(Cat(given.point, given.bank)),
            write.data.eq(given.vector),
            write.en.eq(given.valid),
        ]
        m.d.comb += read.addr.eq(Cat(word.point, bank))
        m.d.sync += self.released.eq(Mux(stages.valid & word.last, Cat(~bank, bank), 0))
        stages.register()
        return stages.register(steering=read.data)[0]

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        m, vector = stages.m, stages.keep(word.vector, "vector")
        eigenvalue = stages.keep([word.value, word.context.length], "eigenvalue")
        flags = stages.keep([word.is_point, word.closes], "flags")
        tag = stages.keep([word.is_point, word.closes, word.last, word.context.threshold], "tag")
        steering = self._steering(stages, word)
        [factors] = stages.register(
            factors=[
                [[(v.re + v.im)[:FACTOR_BITS].as_signed(), a.re], [v.re, a.im - a.re], [v.im, a.re + a.im]]
                for v, a in zip(vector(), steering, strict=True)
            ]
        )
        products = stages.multiply([[(x, y) for x, y in each] for each in factors], "products")
        [products] = stages.register(products=products)  # The multipliers may lie far from their adders.
        groups = [[Term(each, -(2**33), 2**33) for each in group] for group in zip(*products, strict=True)]
        shared, across, down = (term.value for term in add_up(stages, groups))
        [parts] = stages.register(
            parts=[(part >> _DROPPED - 1)[: FACTOR_BITS + 1] for part in (shared - down, shared + across)]
        )
        [parts] = stages.register(parts=[(part + 1)[1 : FACTOR_BITS + 1].as_signed() for part in parts])
        squares = stages.multiply([(part, part) for part in parts], "squares")
        [square] = stages.register(square=(squares[0] + squares[1])[:_ENERGY_BITS])

        (is_point, closes), (value, length) = flags(), eigenvalue()
        energy = Signal(_ENERGY_BITS)
        exponent = Signal(signed(8))
        fresh = Signal()
        with m.If(stages.valid):
            m.d.sync += [energy.eq(Mux(is_point, Mux(fresh, 0, energy) + square, value)), fresh.eq(closes)]
            m.d.sync += exponent.eq(Mux(is_point, -2 * PROJECTION_UNIT, length - DATA_UNIT))
        stages.register()
        m.d.comb += result.value.eq(_as_float(stages, energy, exponent))
        is_point, closes, last, threshold = tag()
        m.d.comb += [result.is_point.eq(is_point), result.last.eq(last), result.threshold.eq(threshold)]
        return stages.valid & (closes | ~is_point)
