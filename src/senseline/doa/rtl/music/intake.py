"""Sorting the input into snapshots and steering tables."""

from typing import Any

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.doa.rtl.music.words import CONTEXT, channels, table_write
from senseline.hw.blocks.streams import Word, register_for


def offered(sensors: int) -> Word:
    """Return the layout of an input word, with the run-time ports as they were when it was taken."""
    return Word(
        data=(channels(sensors), "A sample of each sensor, or a steering vector."),
        first=(1, "Starts a snapshot or a table."),
        sources=(8, "The number of sources."),
        threshold=(32, "The threshold for tags."),
        load=(1, "High for a steering vector."),
    )


class Intake(wiring.Component):
    """Counts samples into snapshots, and steering vectors into a table.

    There are two tables. A new one is loaded beside the one in use, and takes over once it is whole, so the
    whole snapshots under way keep theirs. The stream pauses only for snapshots of the table before last.

    Members
    -------
    i : In(stream)
        The input words.
    o : Out(stream)
        The samples, marked as the first or the last of a snapshot.
    write : Out
        A steering vector for the tables.
    released : In
        Pulses, for each table, when a snapshot has finished with it.
    error : Out
        Pulses as it drops a snapshot or a table that is cut short, or a sample that has no table yet.

    Steps
    -----
    1. A steering vector? If not, go to step 4.
    2. Wait: until no snapshot uses the spare table.
    3. Write it: the last one swaps the tables.
    4. A sample, with a table in use? If not, stop.
    5. Pass it on.
    """

    def __init__(self, sensors: int, samples: int, points: int) -> None:
        self._samples, self._points = samples, points
        sample = Word(
            data=(channels(sensors), "A sample of each sensor."),
            context=(CONTEXT, "The snapshot's settings."),
            first=(1, "Starts the snapshot."),
            last=(1, "Ends it."),
        )
        streams = {"i": In(stream.Signature(offered(sensors))), "o": Out(stream.Signature(sample))}
        super().__init__(
            {**streams, "write": Out(table_write(sensors, points)), "released": In(2), "error": Out(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m, word = Module(), self.i.payload
        out = register_for(m, self.o.payload, "sample")
        write = register_for(m, self.write, "loaded")  # A write that outlasts a reset is never read.
        count = Signal(range(self._samples))
        point = Signal(range(self._points))
        bank = Signal()
        has_table = Signal()
        # Behind a stalled output, the Jacobi units and the queues may hold some 60 small snapshots.
        users = [Signal(8, name=f"users_{each}") for each in range(2)]
        busy = Signal(2)
        for each, waiting in enumerate(users):
            starts = self.o.valid & self.o.ready & out.last & (out.context.bank == each)
            m.d.sync += [
                waiting.eq(waiting + starts - self.released[each]),
                busy[each].eq(starts | waiting.any()),
            ]
        spare_is_busy = Signal(init=1)  # A clock old, so it is also high just after a swap.
        m.d.sync += spare_is_busy.eq(self.o.valid | Mux(bank, busy[0], busy[1]))
        m.d.comb += self.i.ready.eq(~self.o.valid & ~(word.load & spare_is_busy))

        place = Mux(word.first, 0, point)
        m.d.sync += [write.vector.eq(word.data), write.point.eq(place), write.bank.eq(~bank)]
        m.d.sync += [write.valid.eq(0), self.error.eq(0)]
        with m.If(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        with m.If(~self.o.valid):
            m.d.sync += out.data.eq(word.data)
        with m.If(self.i.valid & self.i.ready & word.load):
            m.d.sync += [write.valid.eq(1), point.eq(place + 1), self.error.eq(word.first & point.any())]
            with m.If(~word.first & (point == self._points - 1)):
                m.d.sync += [point.eq(0), bank.eq(~bank), spare_is_busy.eq(1), has_table.eq(1)]
        with m.Elif(self.i.valid & self.i.ready):
            first = word.first | (count == 0)
            last = Mux(first, self._samples == 1, count == self._samples - 1)
            m.d.sync += [
                self.o.valid.eq(has_table),
                out.first.eq(first),
                out.last.eq(last),
                out.context.bank.eq(bank),
            ]
            m.d.sync += [count.eq(Mux(last | ~has_table, 0, Mux(first, 1, count + 1))), point.eq(0)]
            m.d.sync += self.error.eq(point.any() | (word.first & count.any()) | ~has_table)
            with m.If(first):
                m.d.sync += [out.context.sources.eq(word.sources), out.context.threshold.eq(word.threshold)]
        return m
