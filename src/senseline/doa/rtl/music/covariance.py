"""Summing a snapshot's covariance exactly, and scaling it by its trace."""

from typing import Any

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.doa.rtl.music.model import DATA_BITS, DATA_UNIT
from senseline.doa.rtl.music.rates import Job
from senseline.doa.rtl.music.words import CONTEXT, ENTRY, SAMPLE, complex_of, joined
from senseline.hw.blocks.memories import lut_ram
from senseline.hw.blocks.pipeline import Pipeline, WideQueue
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word, register_for
from senseline.hw.blocks.sums import Term, add_up


class Deal:
    """How the entries on and above the diagonal are dealt to `lanes` multipliers, step by step.

    A lane takes neighbouring entries, so that its multiplexers choose among few sensors.
    """

    def __init__(self, job: Job, lanes: int) -> None:
        self.sensors = sensors = job.sensors
        self.entries = [(row, column) for row in range(sensors) for column in range(row, sensors)]
        self.lanes, self.steps, self.size = lanes, job.steps(lanes), job.size
        self.sum_bits, self.trace_bits = (job.samples << 31).bit_length() + 1, job.trace_bits

    def of_lane(self, lane: int) -> list[tuple[int, int]]:
        """Return a lane's entry at each step. A spare step repeats one that is off the diagonal."""
        own = self.entries[lane * self.steps :][: self.steps]
        return own + [(self.sensors - 2, self.sensors - 1)] * (self.steps - len(own))


def _picked(stages: Stages, samples: Any, lanes: list[list[tuple[int, int]]], step: Value) -> list[list[Any]]:
    """Return the two of the `samples` that each lane multiplies at a `step`.

    The sensors are looked up a clock ahead, so that each multiplexer has a select register of its own.
    """
    later = stages.delayed([each.as_value() for each in samples], "samples")

    def pick(sensors: tuple[int, ...]) -> Any:
        used = sorted(set(sensors))
        choice = stages.duplicate(Value.cast(Array(map(used.index, sensors))[step]), "choice")
        return SAMPLE(Value.cast(Array(later[sensor] for sensor in used)[choice]))

    pairs = [[pick(sensors) for sensors in zip(*lane, strict=True)] for lane in lanes]
    stages.register()  # The clock that the choices and the samples have taken.
    return stages.register(pairs=pairs)[0]


class Sums(Pipeline):
    """Sums each sensor's samples times each other's conjugate, without rounding.

    The matrix equals its own conjugate transpose, so only half is summed. Each lane is a complex multiplier
    that visits its share of the entries for every sample.

    Members
    -------
    i : In(stream)
        A sample of each sensor, at each step.
    o : Out(stream)
        With a snapshot's last sample, each lane's sum at each step, and the trace so far.

    Steps
    -----
    1. Pick two sensors: for each lane.
    2. Multiply, and add to the entry's sum.
    3. Last sample? If not, stop.
    4. Send the sums.
    """

    queue_type = WideQueue

    def __init__(self, step: Any, deal: Deal) -> None:
        self._deal = deal
        sums = Word(
            lanes=(data.ArrayLayout(complex_of(deal.sum_bits), deal.lanes), "Each lane's sum."),
            trace=(deal.trace_bits, "The sum of the diagonal so far."),
            context=(CONTEXT, "The snapshot's settings."),
            last=(1, "High with the last step."),
        )
        super().__init__(step, sums)

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        m, deal, sample = stages.m, self._deal, word.word
        place, first = stages.keep(word.column, "step"), stages.keep(sample.first, "first")
        later = stages.keep([sample.context, sample.last, word.last], "tag")
        lanes = [deal.of_lane(lane) for lane in range(deal.lanes)]
        diagonal = stages.keep(
            [Array(Const(row == column) for row, column in lane)[word.column] for lane in lanes], "diagonal"
        )
        pairs = _picked(stages, sample.data, lanes, word.column)
        parts = stages.multiply(
            [[(a.re, b.re), (a.im, b.im), (a.im, b.re), (a.re, b.im)] for a, b in pairs], "parts"
        )
        [parts] = stages.register(parts=parts)  # The multipliers may lie far from their adders.
        [products] = stages.register(products=[[p + q, r - s] for p, q, r, s in parts])

        m.submodules.totals = totals = lut_ram(result.lanes.shape(), deal.steps)
        read, write = totals.read_port(domain="comb"), totals.write_port()
        step, is_first = place(), first()
        m.d.comb += read.addr.eq(step)
        before, products, step = stages.register(
            before=Mux(is_first, 0, read.data), products=products, step=step
        )
        sums = Cat(
            joined(old.re + re, old.im + im, deal.sum_bits)
            for old, (re, im) in zip(totals.shape(before), products, strict=True)
        )
        m.d.comb += [write.addr.eq(step), write.data.eq(sums), write.en.eq(stages.valid)]
        own, is_opening = stages.register(sums=write.data, opens=step == 0)

        sent, opens = stages.keep(own, "sums"), stages.keep(is_opening, "opens")
        powers = [Mux(is_power, each.re[:-1], 0) for is_power, each in zip(diagonal(), own, strict=True)]
        [power] = add_up(
            stages, [[Term(each, 0, 2 ** len(each) - 1) for each in stages.register(powers=powers)[0]]]
        )
        is_opening = opens()
        with m.If(stages.valid):
            m.d.sync += result.trace.eq(Mux(is_opening, 0, result.trace) + power.value)
        stages.register()
        context, is_last_sample, is_last_step = later()
        m.d.comb += [result.lanes.eq(sent()), result.context.eq(context), result.last.eq(is_last_step)]
        return stages.valid & is_last_sample


class Unfolder(wiring.Component):
    """Holds a snapshot's sums, measures their trace, and sends the whole matrix an entry at a time.

    The next snapshot is summed meanwhile. Entries below the diagonal are the conjugates of those above it,
    and an odd number of sensors gains a row and a column of zeros.

    Members
    -------
    i : In(stream)
        The sums.
    o : Out(stream)
        The entries, row by row.

    Steps
    -----
    1. Store the sums.
    2. Count the trace's bits: one a clock.
    3. Send each entry.
    """

    def __init__(self, sums: Any, deal: Deal) -> None:
        self._deal = deal
        entry = Word(
            value=(complex_of(deal.sum_bits), "An entry, or its conjugate."),
            conjugate=(1, "Whether it is the conjugate."),
            context=(CONTEXT, "The snapshot's settings, and the bits in its trace."),
            last=(1, "High with the matrix's last."),
        )
        super().__init__({"i": In(stream.Signature(sums)), "o": Out(stream.Signature(entry))})

    def elaborate(self, platform: Any) -> Module:
        m, deal, given = Module(), self._deal, self.i.payload
        out = register_for(m, self.o.payload, "entry")
        m.submodules.sums = sums = lut_ram(given.lanes.shape(), deal.steps)
        write = sums.write_port()
        read = sums.read_port(domain="comb")
        trace = Signal.like(given.trace, reset_less=True)
        index = Signal(range(deal.size**2))
        lane = Signal(range(deal.lanes + 1))
        storing = Signal(init=1)  # This enables hundreds of registers, so it is not decoded from the phase.
        m.d.comb += self.i.ready.eq(storing)
        m.d.comb += [write.data.eq(given.lanes), write.en.eq(self.i.valid & storing)]
        m.d.sync += out.last.eq(index == deal.size**2 - 1)
        m.d.sync += out.value.eq(Array([*(each.as_value() for each in read.data), Const(0)])[lane])
        with m.Switch(index):
            for row, column in ((row, column) for row in range(deal.size) for column in range(deal.size)):
                entry = min(row, column), max(row, column)
                place, step = (
                    divmod(deal.entries.index(entry), deal.steps)
                    if entry in deal.entries
                    else (deal.lanes, 0)
                )
                with m.Case(row * deal.size + column):
                    m.d.sync += [read.addr.eq(step), lane.eq(place), out.conjugate.eq(row > column)]

        with m.FSM(name="phase"):
            with m.State("STORE"):
                m.d.sync += [trace.eq(given.trace), out.context.eq(given.context), index.eq(0)]
                with m.If(self.i.valid):
                    m.d.sync += write.addr.eq(Mux(given.last, 0, write.addr + 1))
                    with m.If(given.last):
                        m.d.sync += storing.eq(0)
                        m.next = "MEASURE"
            with m.State("MEASURE"):
                with m.If(trace.any()):
                    m.d.sync += [trace.eq(trace >> 1), out.context.length.eq(out.context.length + 1)]
                with m.Else():
                    m.next = "FIND"
            with m.State("FIND"):
                m.next = "READ"
            with m.State("READ"):
                m.next = "SEND"
            with m.State("SEND"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready):
                    m.d.sync += index.eq(index + 1)
                    m.next = "FIND"
                    with m.If(out.last):
                        m.d.sync += storing.eq(1)
                        m.next = "STORE"
        return m


class Scaler(Pipeline):
    """Shifts every entry by as many bits as leave the trace 23.

    All that follows then works at full precision, however weak or strong the input was. Its queue holds most
    or all of the next matrix while the one before is being decomposed.

    Members
    -------
    i : In(stream)
        The exact entries.
    o : Out(stream)
        The scaled entries.
    finished : Out
        Pulses as a matrix's last entry is scaled.

    Steps
    -----
    1. Shift: by whole bytes, and then by bits.
    2. Round.
    """

    queue_type = WideQueue

    def __init__(self, entry: Any, reserve: int) -> None:
        self.reserve = reserve
        scaled = Word(
            entry=(ENTRY, "An entry."),
            context=(CONTEXT, "The snapshot's settings."),
            last=(1, "High with the matrix's last."),
        )
        super().__init__(entry, scaled, finished=Out(1))

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        later, value = stages.keep([word.context, word.last], "context"), word.value
        parts, length = stages.register(
            parts=[value.re, Mux(word.conjugate, -value.im, value.im)], length=word.context.length
        )
        coarse = [
            (part.shift_left(DATA_UNIT + 1) >> length[3:].shift_left(3))[: DATA_BITS + 8] for part in parts
        ]
        parts, length = stages.register(parts=coarse, length=length[:3])
        [parts] = stages.register(parts=[(part >> length)[: DATA_BITS + 1] for part in parts])
        rounded = Cat((part + 1)[1 : DATA_BITS + 1] for part in parts)
        context, last = later()
        stages.m.d.comb += [result.entry.eq(rounded), result.context.eq(context), result.last.eq(last)]
        stages.m.d.sync += self.finished.eq(stages.valid & last)
        return stages.valid


class Holdback(wiring.Component):
    """Lets a matrix out of the scaler's queue only once all of it is there.

    An entry is made every third clock. A Jacobi unit that loaded them as they came would keep its other
    snapshot waiting three times as long.

    Members
    -------
    i, o
        The scaled entries.
    finished : In
        Pulses for each matrix that has gone into the queue.

    Steps
    -----
    1. Count the whole matrices in the queue.
    2. Is there one? If not, stop.
    3. Pass its entries on.
    """

    def __init__(self, entry: Any) -> None:
        super().__init__(
            {"i": In(stream.Signature(entry)), "finished": In(1), "o": Out(stream.Signature(entry))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        whole = Signal(4)  # The queue holds at most eight even of the smallest matrices.
        is_open = Signal()
        leaves = self.o.valid & self.o.ready & self.o.payload.last
        m.d.sync += [whole.eq(whole + self.finished - leaves), is_open.eq(whole.any() & ~leaves)]
        m.d.comb += [self.o.payload.eq(self.i.payload), self.o.valid.eq(self.i.valid & is_open)]
        m.d.comb += self.i.ready.eq(self.o.ready & is_open)
        return m
