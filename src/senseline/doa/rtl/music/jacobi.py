"""The eigenvalues and eigenvectors of a covariance."""

from typing import Any

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.doa.rtl.music import rotations
from senseline.doa.rtl.music.matrices import PASS, Progress, Write, fetch, transposer
from senseline.doa.rtl.music.model import DATA_BITS, DATA_UNIT, FACTOR_BITS, FACTOR_UNIT, sweeps
from senseline.doa.rtl.music.words import CONTEXT, ENTRY, FACTOR, TURN
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word, register_for

#: A round starts this many clocks before its last rotation is found, while its first row is fetched.
_HEAD_START = 2


class Jacobi(wiring.Component):
    """Decomposes a covariance by a fixed number of rounds of plane rotations.

    In a *round*, each two neighbouring columns are rotated so that they are nearly decoupled. One set of
    rotators makes three passes, at a row a clock: over the matrix, over its transpose, and over the
    eigenvectors. The last pass hides the time that the next round's rotations take to find.

    Members
    -------
    i : In(stream)
        The covariance's entries, row by row.
    o : Out(stream)
        Each eigenvalue with its conjugated eigenvector, in no order of size.

    Steps
    -----
    1. Load the matrix: an entry a clock.
    2. Find the rotations: from each two rows, as they are written.
    3. Rotate the columns: into an array of registers.
    4. Rotate the rows: as the array shifts out sideways, conjugated.
    5. Rotate the eigenvectors: which start as the identity.
    6. Last round? If not, go to step 2.
    7. Send the results: through the array, which turns the eigenvectors into rows.
    """

    def __init__(self, entry: Any, sensors: int) -> None:
        self._sensors, self._size = sensors, sensors + sensors % 2
        part = Word(
            vector=(data.ArrayLayout(FACTOR, sensors), "An eigenvector, conjugated."),
            value=(DATA_BITS - 1, "Its eigenvalue."),
            context=(CONTEXT, "The snapshot's settings."),
        )
        super().__init__({"i": In(stream.Signature(entry)), "o": Out(stream.Signature(part))})

    def _plan_turns(
        self, m: Module, row: Any, place: Value, written: Signal, plans: Value
    ) -> tuple[Any, Value, Any]:
        """From the matrix's rows, return the next rotations, when one is nearly found, and the diagonal."""
        entries = [entry.as_value() for entry in row]
        diagonal = Signal(data.ArrayLayout(ENTRY["re"].shape, self._size), reset_less=True)
        coupling = Signal(ENTRY, reset_less=True)
        paired = Signal()
        arrives = written.bit_select(place, 1)
        with m.If(arrives):
            m.d.sync += diagonal.eq(Cat(*diagonal[1:], Array(entries)[place][:DATA_BITS]))
        with m.If(written[::2].bit_select(place[1:], 1)):
            m.d.sync += coupling.eq(Array(entries[::2])[place[1:]])
        m.d.sync += paired.eq(arrives & plans & place[0])
        stages = Stages(m, paired)
        coming = Signal(data.ArrayLayout(TURN, self._size // 2), reset_less=True)
        turn = rotations.find(stages, diagonal[self._size - 2], diagonal[self._size - 1], coupling)
        with m.If(stages.valid):
            m.d.sync += coming.eq(Cat(coming.as_value()[TURN.size :], turn))
        return coming, stages.delayed(paired, "paired", stages.depth - _HEAD_START, resets=True), diagonal

    def _store(
        self, stages: Stages, now: Progress, write: Write, rotated: list[Any], tag: list[Value]
    ) -> tuple[Any, Value, Any]:
        """Write a rotated row, or offer a loaded entry to every column. Return what `_plan_turns` does."""
        m, size = stages.m, self._size
        made, row, in_last_round = PASS(tag[0]), tag[1], tag[2]
        entry = self.i.payload.entry.as_value()
        loads = (self.i.valid & self.i.ready).replicate(size) & now.column
        loading = [stages.duplicate(now.loading, "loading") for _ in range(size)]
        entry, loaded_row = stages.delayed([entry, now.place], "loaded")
        loads = stages.delayed(loads, "loads", resets=True)
        m.d.sync += write.row.eq(
            Cat(Mux(*each) for each in zip(loading, [entry] * size, rotated, strict=True))
        )
        m.d.comb += [
            write.address.eq(Cat(Mux(loading[0], loaded_row, row), made.vectors)),
            write.enable.eq(loads | (made.rows | made.vectors).replicate(size)),
        ]
        place = stages.delayed(write.address[:-1], "place")
        written = Signal(size)
        plans = Signal()
        m.d.sync += [written.eq(loads | made.rows.replicate(size)), plans.eq(loading[0] | ~in_last_round)]
        return self._plan_turns(m, write.row, place, written, plans)

    def elaborate(self, platform: Any) -> Module:
        m, size = Module(), self._size
        layout, rounds = data.ArrayLayout(ENTRY, size), sweeps(self._sensors) * (size - 1)
        now = Progress(
            kind=Signal(PASS, name="kind"),
            place=Signal(range(size), name="place"),
            column=Signal(size, init=1, name="column"),
            loading=Signal(init=1, name="loading"),
            done=Signal(range(rounds + 1), name="done"),
            is_last=Signal(name="is_last"),
            sideways=Signal(name="sideways"),
            sending=Signal(name="sending"),
        )
        write = Write(
            Signal(len(now.place) + 1, name="address"),
            Signal(size, name="enable"),
            Signal(layout, name="fresh", reset_less=True),
        )
        turns = Signal(data.ArrayLayout(TURN, size // 2), reset_less=True)
        m.d.sync += now.is_last.eq(now.done == rounds - 1)

        column = Signal(layout)
        stages = Stages(m, Const(1))
        later = stages.keep([now.place, now.is_last], "tag")
        source = fetch(stages, now, write, column)
        rotated = rotations.rotate(stages, list(source), list(turns))
        tag = [stages.delayed(now.kind.as_value(), "kind", stages.depth, resets=True), *later()]
        m.d.comb += column.eq(Cat(transposer(stages, rotated, now.sideways)))
        coming, found, diagonal = self._store(stages, now, write, rotated, tag)

        fills = (now.kind.columns | now.kind.vectors & now.is_last) & (now.place == size - 1)
        filled = stages.delayed(fills, "fills", stages.depth - 1)
        showing = now.sending & stages.delayed(now.sending, "sending")
        sent = self._send(m, showing, stages.delayed(now.place, "place"), source, diagonal)
        with m.If(stages.delayed(self._sequence(m, now, found, filled, sent), "starts", _HEAD_START)):
            m.d.sync += turns.eq(coming)
        return m

    def _send(self, m: Module, showing: Value, place: Value, column: Any, diagonal: Any) -> Value:
        """Catch each eigenvector as the turning array brings it by, and return when the last is taken.

        While it is `showing` them, the one at `place` is in `column` a clock later.
        """
        out, index = self.o.payload, Signal(range(self._sensors), name="index")
        value = Array(list(diagonal))[index]
        passing = Signal()
        m.d.sync += passing.eq(showing & ~self.o.valid & (place == index))
        parts = (
            part[DATA_UNIT - FACTOR_UNIT :][:FACTOR_BITS]
            for entry in column[: self._sensors]
            for part in (entry.re, entry.im)
        )
        vector = register_for(m, out.vector, "vector")
        with m.If(passing):
            m.d.sync += [vector.eq(Cat(parts)), out.value.eq(Mux(value < 0, 0, value)), self.o.valid.eq(1)]
        taken, is_last = self.o.valid & self.o.ready, index == self._sensors - 1
        with m.If(taken):
            m.d.sync += [self.o.valid.eq(0), index.eq(Mux(is_last, 0, index + 1))]
        return taken & is_last

    def _sequence(self, m: Module, now: Progress, found: Value, filled: Value, sent: Value) -> Value:
        """Drive the passes, and return when a round starts. `filled` comes a clock before the array is."""
        starts = Signal()
        planned, kind = Signal(range(self._size // 2 + 1), name="planned"), now.kind
        ends = now.place == self._size - 1
        next_place = now.place.eq(Mux(ends, 0, now.place + 1))
        m.d.sync += planned.eq(planned + found)
        m.d.comb += self.i.ready.eq(now.loading)
        with m.FSM(name="phase"):
            with m.State("LOAD"):
                m.d.sync += [self.o.payload.context.eq(self.i.payload.context), now.done.eq(0)]
                with m.If(self.i.valid):
                    m.d.sync += now.column.eq(now.column.rotate_left(1))
                with m.If(self.i.valid & now.column[-1]):
                    m.d.sync += next_place
                    with m.If(ends):
                        m.d.sync += now.loading.eq(0)
                        m.next = "PLAN"
            with m.State("PLAN"), m.If(planned == self._size // 2):
                m.d.comb += starts.eq(1)
                m.d.sync += [planned.eq(0), kind.columns.eq(1)]
                m.next = "COLUMNS"
            with m.State("COLUMNS"):
                m.d.sync += next_place
                with m.If(ends):
                    m.d.sync += kind.columns.eq(0)
                    m.next = "TURN"
            with m.State("TURN"), m.If(filled):
                m.d.sync += [kind.rows.eq(1), now.sideways.eq(1)]
                m.next = "ROWS"
            with m.State("ROWS"):
                m.d.sync += next_place
                with m.If(ends):
                    m.d.sync += [kind.rows.eq(0), now.sideways.eq(0), kind.vectors.eq(1)]
                    m.next = "VECTORS"
            with m.State("VECTORS"):
                m.d.sync += next_place
                with m.If(ends):
                    m.d.sync += [kind.vectors.eq(0), now.done.eq(now.done + 1)]
                    m.next = "PLAN"
                    with m.If(now.is_last):
                        m.next = "FINISH"
            with m.State("FINISH"), m.If(filled):
                m.d.sync += [now.sideways.eq(1), now.sending.eq(1)]
                m.next = "SEND"
            with m.State("SEND"):
                m.d.sync += next_place
                with m.If(sent):
                    m.d.sync += [now.place.eq(0), now.sideways.eq(0), now.sending.eq(0), now.loading.eq(1)]
                    m.next = "LOAD"
        return starts
