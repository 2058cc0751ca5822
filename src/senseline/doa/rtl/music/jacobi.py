"""The eigenvalues and eigenvectors of a covariance."""

from enum import IntEnum
from typing import Any

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.doa.rtl.music import rotations
from senseline.doa.rtl.music.model import DATA_BITS, DATA_UNIT, FACTOR_BITS, FACTOR_UNIT, sweeps
from senseline.doa.rtl.music.words import CONTEXT, ENTRY, FACTOR, TURN, joined
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word


class _Pass(IntEnum):
    NONE = 0
    COLUMNS = 1
    ROWS = 2
    VECTORS = 3


class Jacobi(wiring.Component):
    """Decomposes a covariance by a fixed number of rounds of plane rotations.

    In a *round*, each two neighbouring columns are rotated so that they are nearly decoupled. One set of
    rotators makes three passes, at a row a clock: over the matrix, over its transpose, and over the
    eigenvectors. The last pass hides the time that the next round's rotations take to find.

    Members
    -------
    i : In(stream)
        The covariance's rows.
    o : Out(stream)
        Each eigenvalue with its conjugated eigenvector, in no order of size.

    Steps
    -----
    1. Find the rotations: from the rows, as they are stored.
    2. Rotate the columns: into an array of registers.
    3. Rotate the rows: as the array shifts out sideways, conjugated.
    4. Rotate the eigenvectors: which start as the identity.
    5. Last round? If not, go to step 1.
    6. Send the results: through the array, which turns the eigenvectors into rows.
    """

    def __init__(self, row: Any, sensors: int) -> None:
        self._sensors, self._size = sensors, row["entries"].shape.length
        part = Word(
            vector=(data.ArrayLayout(FACTOR, sensors), "An eigenvector, conjugated."),
            value=(DATA_BITS - 1, "Its eigenvalue."),
            context=(CONTEXT, "The snapshot's settings."),
        )
        super().__init__({"i": In(stream.Signature(row)), "o": Out(stream.Signature(part))})

    def _plan_turns(
        self, m: Module, row: Any, place: Value, arrives: Value, plans: Value
    ) -> tuple[Any, Value, Any]:
        """From the matrix's rows, return the next rotations, whether one is found now, and the diagonal."""
        entries = [entry.as_value() for entry in row]
        diagonal = Signal(data.ArrayLayout(ENTRY["re"].shape, self._size))
        coupling = Signal(ENTRY)
        paired = Signal()
        with m.If(arrives):
            m.d.sync += diagonal.eq(Cat(*diagonal[1:], Array(entries)[place][:DATA_BITS]))
        m.d.sync += [coupling.eq(Array(entries[::2])[place[1:]]), paired.eq(arrives & plans & place[0])]
        stages = Stages(m, paired)
        coming = Signal(data.ArrayLayout(TURN, self._size // 2))
        turn = rotations.find(stages, diagonal[self._size - 2], diagonal[self._size - 1], coupling)
        found = stages.valid
        with m.If(found):
            m.d.sync += coming.eq(Cat(coming.as_value()[TURN.size :], turn))
        return coming, found, diagonal

    def _transposer(self, m: Module, row: list[Any], place: Value, writes: Value, shifts: Value) -> list[Any]:
        """Hold rows in an array that can shift left, and return its first column, conjugated."""
        array = [
            Signal(data.ArrayLayout(ENTRY, self._size), name=f"array_{each}", reset_less=True)
            for each in range(self._size)
        ]
        for each, held in enumerate(array):
            with m.If(writes & (place == each)):
                m.d.sync += held.eq(Cat(row))
            with m.Elif(shifts):
                m.d.sync += held.as_value()[: -ENTRY.size].eq(held.as_value()[ENTRY.size :])
        return [joined(held[0].re, -held[0].im, DATA_BITS) for held in array]

    def elaborate(self, platform: Any) -> Module:
        m, size = Module(), self._size
        layout, rounds = data.ArrayLayout(ENTRY, size), sweeps(self._sensors) * (size - 1)
        m.submodules.matrix = matrix = memory.Memory(
            shape=layout, depth=2 << (size - 1).bit_length(), init=[], attrs={"ram_style": "distributed"}
        )
        read, write = matrix.read_port(domain="comb"), matrix.write_port()
        kind = Signal(range(len(_Pass)))
        place = Signal(range(size))
        turns = Signal(data.ArrayLayout(TURN, size // 2))
        done = Signal(range(rounds + 1))
        is_first = Signal()
        is_last = Signal()
        m.d.sync += [is_first.eq(done == 0), is_last.eq(done == rounds - 1)]

        # The rotators take a row from the memory, the array or the identity.
        column = Signal(layout)
        stages = Stages(m, Const(1))
        m.d.comb += read.addr.eq(Cat(place, kind == _Pass.VECTORS))
        identity = Cat(Mux(place == each, Const(1 << DATA_UNIT, ENTRY.size), 0) for each in range(size))
        stored = Mux(is_first & (kind == _Pass.VECTORS), identity, read.data)
        later = stages.keep([kind, place, is_last], "tag")
        [source] = stages.register(source=Mux(kind == _Pass.ROWS, column, stored))
        rotated = rotations.rotate(stages, list(layout(source)), list(turns))
        made, row, in_last_round = later()
        to_array = (made == _Pass.COLUMNS) | (made == _Pass.VECTORS) & in_last_round
        shifts = Signal()
        m.d.comb += column.eq(Cat(self._transposer(m, rotated, row, to_array, shifts)))

        # A row that is loaded takes the same way as one that has been rotated.
        loads = self.i.valid & self.i.ready
        is_matrix = Signal()
        plans = Signal()
        m.d.sync += [write.data.eq(Mux(self.i.ready, self.i.payload.entries, Cat(rotated)))]
        m.d.sync += [
            write.addr.eq(Cat(Mux(self.i.ready, place, row), made == _Pass.VECTORS)),
            write.en.eq(loads | (made >= _Pass.ROWS)),
        ]
        m.d.sync += [is_matrix.eq(loads | (made == _Pass.ROWS)), plans.eq(loads | ~in_last_round)]
        coming, found, diagonal = self._plan_turns(m, write.data, write.addr[:-1], is_matrix, plans)
        self._sequence(m, kind, place, done, is_last, found, to_array & (row == size - 1), [turns.eq(coming)])

        out, value = self.o.payload, Array(list(diagonal))[place]
        m.d.comb += shifts.eq((kind == _Pass.ROWS) | (self.o.valid & self.o.ready))
        parts = (
            part[DATA_UNIT - FACTOR_UNIT :][:FACTOR_BITS]
            for entry in column[: self._sensors]
            for part in (entry.re, entry.im)
        )
        m.d.comb += [out.vector.eq(Cat(parts)), out.value.eq(Mux(value < 0, 0, value))]
        return m

    def _sequence(
        self,
        m: Module,
        kind: Signal,
        place: Signal,
        done: Signal,
        is_last: Value,
        found: Value,
        filled: Value,
        start: Any,
    ) -> None:
        """Drive the passes. `filled` comes with the array's last row, and `start` begins a round."""
        planned = Signal(range(self._size // 2 + 1))
        ends = place == self._size - 1
        next_place = place.eq(Mux(ends, 0, place + 1))
        m.d.sync += planned.eq(planned + found)
        with m.FSM(name="phase"):
            with m.State("LOAD"):
                m.d.comb += self.i.ready.eq(1)
                m.d.sync += [self.o.payload.context.eq(self.i.payload.context), done.eq(0)]
                with m.If(self.i.valid):
                    m.d.sync += next_place
                    with m.If(ends):
                        m.next = "PLAN"
            with m.State("PLAN"), m.If(planned == self._size // 2):
                m.d.sync += [*start, planned.eq(0), kind.eq(_Pass.COLUMNS)]
                m.next = "COLUMNS"
            with m.State("COLUMNS"):
                m.d.sync += next_place
                with m.If(ends):
                    m.d.sync += kind.eq(_Pass.NONE)
                    m.next = "TURN"
            with m.State("TURN"), m.If(filled):
                m.d.sync += kind.eq(_Pass.ROWS)
                m.next = "ROWS"
            with m.State("ROWS"):
                m.d.sync += next_place
                with m.If(ends):
                    m.d.sync += kind.eq(_Pass.VECTORS)
                    m.next = "VECTORS"
            with m.State("VECTORS"):
                m.d.sync += next_place
                with m.If(ends):
                    m.d.sync += [kind.eq(_Pass.NONE), done.eq(done + 1)]
                    m.next = "PLAN"
                    with m.If(is_last):
                        m.next = "FINISH"
            with m.State("FINISH"), m.If(filled):
                m.next = "SEND"
            with m.State("SEND"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready):
                    m.d.sync += place.eq(place + 1)
                    with m.If(place == self._sensors - 1):
                        m.d.sync += place.eq(0)
                        m.next = "LOAD"
