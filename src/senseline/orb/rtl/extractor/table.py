"""Reading a command's table, and checking it before any engine runs on it."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from senseline.orb.common.commands import LEAST_CELL, WHOLE, WORD_BYTES, Operation
from senseline.orb.common.constants import BORDER
from senseline.orb.rtl.extractor.words import ENTRY, FIELDS, HEADER


class Table(wiring.Component):
    """Says what each word of a table is, and finds any that would give a wrong result.

    The engines trust their table: a keypoint that is out of order would be read from rows that are already
    overwritten. So a command whose table breaks a rule is refused before its pixels are read.

    Members
    -------
    begin : In
        High in the clock after the header was read.
    header : In
        The command's header.
    word, taken : In
        A word of the table, and whether there is one.
    entry : Out
        That word two clocks later, with its kind and its number among those.
    wrong : Out
        Whether the table so far breaks a rule, or is incomplete. It is five clocks old.

    Steps
    -----
    1. Find the word's kind: by the operation, and by counting.
    2. Test it: by the rules for that kind.
    3. Any fault? If not, stop.
    4. Remember it: until the next header.
    """

    def __init__(self) -> None:
        given = {"begin": In(1), "header": In(HEADER), "word": In(FIELDS), "taken": In(1)}
        super().__init__({**given, "entry": Out(ENTRY), "wrong": Out(1)})

    def _sort(self, m: Module) -> tuple[Value, Value]:
        """Drive `entry`. Return whether more words must follow, and whether one came after the last."""
        header, entry, operation = self.header, self.entry, self.header.operation
        word = Signal(FIELDS, reset_less=True)
        taken = Signal()
        due = Signal.like(entry.kind)
        index = Signal.like(entry.index)
        last_column = Signal.like(index)
        last_row = Signal.like(index)
        searches = Signal()
        m.d.sync += [word.eq(self.word), taken.eq(self.taken), searches.eq(operation == Operation.SEARCH)]
        m.d.sync += [last_column.eq((header.width - 1) | WORD_BYTES - 1), last_row.eq(header.height - 1)]
        m.d.sync += [entry.fields.eq(word), entry.index.eq(index), entry.kind.eq(Mux(taken, due, 0))]
        ends = due.setting | due.column & (index == last_column) | due.row & (index == last_row)
        with m.If(self.begin):
            m.d.sync += [index.eq(0), due.setting.eq(operation.matches(Operation.DETECT, Operation.SEARCH))]
            m.d.sync += [due.column.eq(operation == Operation.RESIZE), due.row.eq(0)]
            m.d.sync += due.point.eq(operation == Operation.DESCRIBE)
        with m.Elif(taken & ends):
            m.d.sync += [index.eq(0), due.setting.eq(0), due.column.eq(due.setting & searches)]
            m.d.sync += due.row.eq(due.column)
        with m.Elif(taken):
            m.d.sync += index.eq(index + 1)
        return due.setting | due.column | due.row, taken & ~due.as_value().any()

    def _setting_faults(self) -> list[Value]:
        _, *cell = fields = self.entry.fields
        return [
            self.entry.kind.setting
            & Cat(*(each > 255 for each in fields), *(side < LEAST_CELL for side in cell)).any()
        ]

    def _tap_faults(self, m: Module) -> list[Value]:
        entry, (weight, lane, used) = self.entry, self.entry.fields
        is_tap, is_first = entry.kind.column | entry.kind.row, entry.index == 0
        outputs = Signal(range(WORD_BYTES))
        before = Mux(is_first, 0, outputs)
        with m.If(is_tap):
            m.d.sync += outputs.eq(before + used[0])
        return [
            is_tap & (used > 1),
            is_tap & used[0] & (lane != before),
            is_tap
            & used[0]
            & Mux(is_first, weight != WHOLE, weight > WHOLE),  # No pixel lies before the first.
            entry.kind.column & used[0] & (entry.index >= self.header.width),
        ]

    def _point_faults(self, m: Module) -> list[Value]:
        (x, y, _), is_point = self.entry.fields, self.entry.kind.point
        right, bottom, top = (Signal(16, name=name) for name in ("right", "bottom", "top"))
        m.d.sync += [right.eq(self.header.width - BORDER), bottom.eq(self.header.height - BORDER)]
        with m.If(self.begin):
            m.d.sync += top.eq(BORDER)
        with m.Elif(is_point):
            m.d.sync += top.eq(y)
        return [is_point & each for each in (x < BORDER, x >= right, y < top, y >= bottom)]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        is_incomplete, is_spare = self._sort(m)
        tests = Cat(is_spare, *self._setting_faults(), *self._tap_faults(m), *self._point_faults(m))
        faults = Signal(len(tests))
        faulty = Signal()
        m.d.sync += [faults.eq(tests), faulty.eq(~self.begin & (faulty | faults.any()))]
        m.d.sync += self.wrong.eq(faulty | is_incomplete)
        return m
