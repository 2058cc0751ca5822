"""From eigenvectors to the null spectrum."""

from typing import Any

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.doa.rtl.music.model import DATA_UNIT, FACTOR_BITS, FACTOR_UNIT, PROJECTION_UNIT, STEERING_UNIT
from senseline.doa.rtl.music.words import channels, table_write
from senseline.hw.blocks import floats
from senseline.hw.blocks.memories import block_ram
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word
from senseline.hw.blocks.sums import Term, add_up

_ENERGY_BITS = 36
_DROPPED = FACTOR_UNIT + STEERING_UNIT - PROJECTION_UNIT


def figure(for_bearings: bool) -> Word:
    """Return the layout of an eigenvalue or a point. The last two fields are empty unless `for_bearings`."""
    return Word(
        value=(32, "An eigenvalue or a point of the spectrum, as a float32."),
        is_point=(1, "Whether it is a point."),
        last=(1, "High with the last point."),
        threshold=(32, "The snapshot's threshold for tags."),
        energy=(_ENERGY_BITS * for_bearings, "The point as the integer that it was."),
        sources=(4 * for_bearings, "The snapshot's number of sources."),
    )


class Ranker(wiring.Component):
    """Sorts the eigenvalues, and lists the work of a spectrum: each point with each weak eigenvector.

    It holds the eigenvectors, so the next covariance is decomposed while this one's spectrum is made.

    Parameters
    ----------
    lanes
        How many eigenvectors a step has. Each lane has its own copy of them all.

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
    3. List each point: with each eigenvector after the sources'.
    """

    def __init__(self, part: Any, points: int, lanes: int = 1) -> None:
        self._points, self._sensors, self._lanes = points, part["vector"].shape.length, lanes
        step = Word(
            vectors=(data.ArrayLayout(part["vector"].shape, lanes), "The next eigenvectors, conjugated."),
            spare=(lanes - 1, "Whether each lane after the first is past the last eigenvector."),
            value=part.fields["value"],
            context=part.fields["context"],
            sources=(4, "The number of sources, held to its range."),
            point=(range(points), "The point of the grid."),
            is_point=(1, "Low for a step that only reports the eigenvalue."),
            closes=(1, "High with a point's last eigenvector."),
            last=(1, "High with the last point's."),
        )
        super().__init__({"i": In(stream.Signature(part)), "o": Out(stream.Signature(step))})

    def elaborate(self, platform: Any) -> Module:
        m, given, out, sensors = Module(), self.i.payload, self.o.payload, self._sensors
        entry = Word(
            value=(len(given.value), "An eigenvalue."), index=(range(sensors), "Its eigenvector's place.")
        )
        ranked = [Signal(entry, name=f"ranked_{rank}", reset_less=True) for rank in range(sensors)]
        fresh = Signal(entry, reset_less=True)
        before = Signal(sensors)
        rank = Signal(range(sensors))
        weakest = Signal(range(sensors))
        taken = Signal(range(sensors))
        m.d.sync += weakest.eq(
            Mux(
                out.context.sources >= sensors,
                sensors - 1,
                Mux(out.context.sources.any(), out.context.sources, 1),
            )
        )
        m.d.comb += out.sources.eq(weakest)

        point = Signal.like(out.point)
        is_point = Signal()
        listing = Signal()
        is_least = rank == sensors - 1
        ends = Mux(is_point, rank >= sensors - self._lanes, is_least) if self._lanes > 1 else is_least
        moves, last = ~self.o.valid | self.o.ready, is_point & ends & (point == self._points - 1)
        for lane in range(self._lanes):
            # In LUTs, so wide a memory would need its address all over the chip.
            vectors = m.submodules[f"vectors_{lane}"] = block_ram(
                given.vector.shape(), sensors, ram_style="block"
            )
            write, read = vectors.write_port(), vectors.read_port()
            m.d.comb += [write.addr.eq(taken), write.data.eq(given.vector), write.en.eq(self.i.ready)]
            m.d.comb += read.addr.eq(Array(each.index for each in ranked[lane:])[rank])
            m.d.comb += [read.en.eq(moves), out.vectors[lane].eq(read.data)]
        with m.If(moves):
            m.d.sync += [self.o.valid.eq(listing), out.value.eq(Array(each.value for each in ranked)[rank])]
            m.d.sync += out.spare.eq(Cat(rank >= sensors - lane for lane in range(1, self._lanes)))
            m.d.sync += [
                out.point.eq(point),
                out.is_point.eq(is_point),
                out.closes.eq(ends),
                out.last.eq(last),
            ]

        def take() -> None:
            m.d.comb += self.i.ready.eq(1)
            m.d.sync += [fresh.value.eq(given.value), fresh.index.eq(taken), out.context.eq(given.context)]
            with m.If(self.i.valid):
                m.d.sync += taken.eq(Mux(given.last, 0, taken + 1))
                m.next = "COMPARE"

        with m.FSM(name="phase"):
            with m.State("TAKE"):
                take()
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
                m.d.sync += rank.eq(Mux(is_least, 0, rank + 1))
                m.next = "TAKE"
                with m.If(is_least):
                    m.next = "LIST"
                with m.Else():
                    take()
            with m.State("LIST"):
                m.d.comb += listing.eq(1)
                with m.If(moves):
                    m.d.sync += rank.eq(rank + Mux(is_point, self._lanes, 1))
                    with m.If(ends):
                        m.d.sync += [rank.eq(weakest), is_point.eq(1), point.eq(point + is_point)]
                    with m.If(last):
                        m.d.sync += [rank.eq(0), is_point.eq(0), point.eq(0)]
                        m.next = "LEAVE"
            with m.State("LEAVE"), m.If(self.o.ready):
                m.next = "TAKE"
        return m


def as_float(stages: Stages, value: Value, exponent: Value) -> Value:
    """Return `value` times two to the `exponent` as a float32, without the bits that do not fit."""
    later = stages.keep(exponent, "exponent")
    raw, moved = floats.normalised(stages, value)
    return Cat(
        raw[-floats.SINGLE_DIGITS : -1], Mux(raw[-1], later() - moved + (126 + len(raw)), 0)[:8], Const(0, 1)
    )


class Projector(Pipeline):
    """Sums each steering vector's energy along the weak eigenvectors, at one or more of those a clock.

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

    def __init__(self, step: Any, points: int, for_bearings: bool = False) -> None:
        self._sensors = step["vectors"].shape.elem_shape.length
        super().__init__(
            step, figure(for_bearings), write=In(table_write(self._sensors, points)), released=Out(2)
        )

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

    def _squares(self, stages: Stages, vectors: Any, steering: Any) -> list[Value]:
        """Return the squared projection of the steering vector on each lane's eigenvector."""
        sums = [[a.re, a.im - a.re, a.re + a.im] for a in steering]
        own = [[[(v.re + v.im)[:FACTOR_BITS].as_signed(), v.re, v.im] for v in vector] for vector in vectors]
        sums, own = stages.register(sums=sums, factors=own)
        pairs = [[list(zip(*both, strict=True)) for both in zip(lane, sums, strict=True)] for lane in own]
        # The multipliers may lie far from their adders.
        [products] = stages.register(products=stages.multiply(pairs, "products"))
        groups = [
            [Term(each, -(2**33), 2**33) for each in group]
            for lane in products
            for group in zip(*lane, strict=True)
        ]
        totals = [term.value for term in add_up(stages, groups)]
        parts = [
            (part >> _DROPPED - 1)[: FACTOR_BITS + 1]
            for shared, across, down in zip(totals[::3], totals[1::3], totals[2::3], strict=True)
            for part in (shared - down, shared + across)
        ]
        [parts] = stages.register(parts=parts)
        [parts] = stages.register(parts=[(part + 1)[1 : FACTOR_BITS + 1].as_signed() for part in parts])
        squares = stages.multiply([(part, part) for part in parts], "squares")
        return stages.register(
            square=[(a + b)[:_ENERGY_BITS] for a, b in zip(squares[::2], squares[1::2], strict=True)]
        )[0]

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        m, vectors, spare = stages.m, stages.keep(word.vectors, "vectors"), stages.keep(word.spare, "spare")
        eigenvalue = stages.keep([word.value, word.context.length], "eigenvalue")
        flags = stages.keep([word.is_point, word.closes], "flags")
        tag = stages.keep([word.is_point, word.closes, word.last, word.context.threshold], "tag")
        sources = stages.keep(word.sources[: len(result.sources)], "sources")
        steering = self._steering(stages, word)
        square, *others = self._squares(stages, vectors(), steering)
        if others:
            others = [Mux(is_spare, 0, each) for is_spare, each in zip(spare(), others, strict=True)]
            [squares] = stages.register(squares=[square, *others])
            square = add_up(stages, [[Term(each, 0, 2**_ENERGY_BITS - 1) for each in squares]])[0].value

        (is_point, closes), (value, length) = flags(), eigenvalue()
        energy = Signal(_ENERGY_BITS)
        exponent = Signal(signed(8))
        fresh = Signal()
        with m.If(stages.valid):
            m.d.sync += [energy.eq(Mux(is_point, Mux(fresh, 0, energy) + square, value)), fresh.eq(closes)]
            m.d.sync += exponent.eq(Mux(is_point, -2 * PROJECTION_UNIT, length - DATA_UNIT))
        stages.register()
        exact = stages.keep(energy[: len(result.energy)], "exact")
        m.d.comb += result.value.eq(as_float(stages, energy, exponent))
        m.d.comb += [result.energy.eq(exact()), result.sources.eq(sources())]
        is_point, closes, last, threshold = tag()
        m.d.comb += [result.is_point.eq(is_point), result.last.eq(last), result.threshold.eq(threshold)]
        return stages.valid & (closes | ~is_point)
