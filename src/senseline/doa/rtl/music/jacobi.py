"""The eigenvalues and eigenvectors of a covariance."""

from typing import Any

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.doa.rtl.music import rotations
from senseline.doa.rtl.music.matrices import PASS, Progress, Write, fetch, transposer
from senseline.doa.rtl.music.model import DATA_BITS, DATA_UNIT, FACTOR_BITS, FACTOR_UNIT, sweeps
from senseline.doa.rtl.music.sequence import Events, Sequence
from senseline.doa.rtl.music.words import CONTEXT, ENTRY, FACTOR, TURN
from senseline.hw.blocks.pipeline import WideQueue
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word, register_for

#: A round starts this many clocks before its last rotation is found, while its first row is fetched.
_HEAD_START = 2


class Jacobi(wiring.Component):
    """Decomposes a covariance by a fixed number of rounds of plane rotations.

    In a *round*, each two neighbouring columns are rotated so that they are nearly decoupled. One set of
    rotators makes three passes, at a row a clock: over the matrix, over its transpose, and over the
    eigenvectors. The last pass hides the time that the next round's rotations take to find.

    Even so the rotators are idle for half of a round. With two `slots`, a second snapshot has them meanwhile.

    Parameters
    ----------
    slots
        How many snapshots it works on at once: 1 or 2.
    is_wide
        Whether multipliers take 25 by 18 bits.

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

    def __init__(self, entry: Any, sensors: int, slots: int = 1, is_wide: bool = False) -> None:
        self._slots, self._is_wide = slots, is_wide
        self._sensors, self._size = sensors, sensors + sensors % 2
        part = Word(
            vector=(data.ArrayLayout(FACTOR, sensors), "An eigenvector, conjugated."),
            value=(DATA_BITS - 1, "Its eigenvalue."),
            context=(CONTEXT, "The snapshot's settings."),
            last=(1, "High with the snapshot's last."),
        )
        super().__init__({"i": In(stream.Signature(entry)), "o": Out(stream.Signature(part))})

    def _plan_turns(
        self, m: Module, row: Any, place: Value, written: Signal, plans: Value, slot: Value
    ) -> tuple[Any, Value, Any]:
        """Return each slot's next rotations, which slot has one nearly found, and the matrix's diagonal."""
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
        whose = stages.delayed(slot, "whose")
        layout = data.ArrayLayout(TURN, self._size // 2)
        coming = [Signal(layout.size, name=f"coming_{each}", reset_less=True) for each in range(self._slots)]
        turn = rotations.find(stages, diagonal[self._size - 2], diagonal[self._size - 1], coupling)
        soon = stages.delayed(paired, "paired", stages.depth - _HEAD_START, resets=True)
        whose = stages.delayed(whose, "whose", stages.depth - _HEAD_START)
        owner = stages.delayed(whose, "whose", _HEAD_START)
        for each, turns in enumerate(coming):
            with m.If(stages.valid & (owner == each)):
                m.d.sync += turns.eq(Cat(turns[TURN.size :], turn))
        return Array(coming), Cat(soon & (whose == each) for each in range(self._slots)), diagonal

    def _store(
        self, stages: Stages, now: Progress, write: Write, rotated: list[Any], tag: list[Value]
    ) -> tuple[Any, Value, Any]:
        """Write a rotated row, or offer a loaded entry to every column. Return what `_plan_turns` does."""
        m, size = stages.m, self._size
        made, (row, in_last_round, slot) = PASS(tag[0]), tag[1:]
        entry = self.i.payload.entry.as_value()
        loads = (self.i.valid & self.i.ready).replicate(size) & now.column
        loading = [stages.duplicate(now.loading, "loading") for _ in range(size)]
        entry, loaded_row, loaded_slot = stages.delayed([entry, now.place, now.slot], "loaded")
        loads = stages.delayed(loads, "loads", resets=True)
        m.d.sync += write.row.eq(
            Cat(Mux(*each) for each in zip(loading, [entry] * size, rotated, strict=True))
        )
        m.d.comb += [
            write.address.eq(
                Cat(Mux(loading[0], loaded_row, row), made.vectors, Mux(loading[0], loaded_slot, slot))
            ),
            write.enable.eq(loads | (made.rows | made.vectors).replicate(size)),
        ]
        place = stages.duplicate(write.address[: len(row)], "place")  # Else a memory's own would serve.
        slot = stages.delayed(write.address[len(row) + 1 :], "slot")
        written = Signal(size)
        plans = Signal()
        m.d.sync += [written.eq(loads | made.rows.replicate(size)), plans.eq(loading[0] | ~in_last_round)]
        return self._plan_turns(m, write.row, place, written, plans, slot)

    def elaborate(self, platform: Any) -> Module:
        m, size = Module(), self._size
        layout, rounds = data.ArrayLayout(ENTRY, size), sweeps(self._sensors) * (size - 1)
        now = Progress(
            kind=Signal(PASS, name="kind"),
            slot=Signal(self._slots - 1, name="slot"),
            place=Signal(range(size), name="place"),
            column=Signal(size, init=1, name="column"),
            loading=Signal(init=self._slots == 1, name="loading"),
            done=Signal(range(rounds + 1), name="done"),
            is_last=Signal(name="is_last"),
            sideways=Signal(name="sideways"),
            sending=Signal(name="sending"),
        )
        write = Write(
            Signal(len(now.place) + self._slots, name="address"),
            Signal(size, name="enable"),
            Signal(layout, name="fresh", reset_less=True),
        )
        turns = Signal(data.ArrayLayout(TURN, size // 2), reset_less=True)
        sequence = Sequence(m, now, self.i, rounds, self._slots)

        column = Signal(layout)
        stages = Stages(m, Const(1))
        later = stages.keep([now.place, now.is_last, now.slot], "tag")
        source = fetch(stages, now, write, column)
        rotated = rotations.rotate(stages, list(source), list(turns), self._is_wide)
        tag = [stages.delayed(now.kind.as_value(), "kind", stages.depth, resets=True), *later()]
        m.d.comb += column.eq(Cat(transposer(stages, rotated, now.sideways)))
        coming, found, diagonal = self._store(stages, now, write, rotated, tag)

        fills = (now.kind.columns | now.kind.vectors & now.is_last) & (now.place == size - 1)
        filled = stages.delayed(fills | sequence.drains, "fills", stages.depth - 1, resets=self._slots > 1)
        contexts = Array(Signal(CONTEXT.size, name=f"context_{each}") for each in range(self._slots))
        with m.If(now.loading):
            m.d.sync += contexts[now.slot].eq(self.i.payload.context)
        sent = room = Const(0)
        if self._slots == 1:
            showing = now.sending & stages.delayed(now.sending, "sending")
            sent = self._send(m, showing, stages.delayed(now.place, "place"), source, diagonal)
            m.d.comb += self.o.payload.context.eq(contexts[0])
        else:
            room = self._send_at_once(stages, now, source, diagonal, contexts)
        sequence.build(Events(found, filled, sent, room))
        with m.If(stages.delayed(sequence.starts, "starts", _HEAD_START)):
            m.d.sync += turns.eq(coming[now.slot])
        return m

    def _vector(self, column: Any) -> Value:
        parts = (part for entry in column[: self._sensors] for part in (entry.re, entry.im))
        return Cat(part[DATA_UNIT - FACTOR_UNIT :][:FACTOR_BITS] for part in parts)

    def _send(self, m: Module, showing: Value, place: Value, column: Any, diagonal: Any) -> Value:
        """Catch each eigenvector as the turning array brings it by, and return when the last is taken.

        While it is `showing` them, the one at `place` is in `column` a clock later.
        """
        out, index = self.o.payload, Signal(range(self._sensors), name="index")
        value = Array(list(diagonal))[index]
        passing = Signal()
        m.d.sync += passing.eq(showing & ~self.o.valid & (place == index))
        vector = register_for(m, out.vector, "vector")
        with m.If(passing):
            m.d.sync += [
                vector.eq(self._vector(column)),
                out.value.eq(Mux(value < 0, 0, value)),
                self.o.valid.eq(1),
            ]
        taken, is_last = self.o.valid & self.o.ready, index == self._sensors - 1
        m.d.comb += out.last.eq(is_last)
        with m.If(taken):
            m.d.sync += [self.o.valid.eq(0), index.eq(Mux(is_last, 0, index + 1))]
        return taken & is_last

    def _send_at_once(
        self, stages: Stages, now: Progress, column: Any, diagonal: Any, contexts: Any
    ) -> Value:
        """Queue the eigenvectors as the turning array brings them by, and return whether there is room.

        The one at `now.place` is in `column` two clocks later.
        """
        m, part = stages.m, Signal.like(self.o.payload)
        # Room is judged before a snapshot's last round, when the one before may not all be in the queue yet.
        m.submodules.parts = parts = WideQueue(part.shape(), notice=2 * self._sensors + 2)
        place, slot = stages.delayed([now.place, now.slot], "sent")
        value, last, context = stages.delayed(
            [
                Value.cast(Array(list(diagonal))[place]),
                place == self._sensors - 1,
                Value.cast(contexts[slot]),
            ],
            "sent",
        )
        m.d.comb += [part.vector.eq(self._vector(column)), part.value.eq(Mux(value < 0, 0, value))]
        m.d.comb += [part.context.eq(context), part.last.eq(last), parts.word.eq(part)]
        is_sent = now.sending & (now.place < self._sensors)
        m.d.comb += parts.write.eq(stages.delayed(is_sent, "is_sent", 2, resets=True))
        wiring.connect(m, parts.o, wiring.flipped(self.o))
        return parts.room
