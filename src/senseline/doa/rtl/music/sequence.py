"""The order of a Jacobi unit's passes, for one snapshot or for two that take turns at the rotators.

A snapshot holds the rotators for about half of each round, and waits for its next rotations for the rest. A
*slot* is the place of one snapshot. With two, a whole round, a load or a send is done for one at a time.
"""

from typing import Any, NamedTuple

from amaranth.hdl import Array, Cat, Module, Mux, Signal, Value

from senseline.doa.rtl.music.matrices import Progress


class Events(NamedTuple):
    """What the datapath tells the sequence."""

    found: Value  # It has a bit for each slot, one of whose rotations is nearly found.
    filled: Value  # A row that began when `fills` was high comes out of the rotators in the next clock.
    sent: Value  # The last eigenvector has gone, if there is one slot.
    room: Value  # A snapshot's results would fit their queue, if there are two.


class Sequence:
    """Drives `now`. `starts` is high as a round starts, and `drains` as the rotators begin to run empty."""

    def __init__(self, m: Module, now: Progress, source: Any, rounds: int, slots: int) -> None:
        self._m, self._now, self._source, self._rounds, self._slots = m, now, source, rounds, slots
        self._size = len(now.column)
        self.starts, self.drains = Signal(name="starts"), Signal(name="drains")
        self._done = [Signal.like(now.done, name=f"done_{slot}") for slot in range(slots)]
        self._planned = [Signal(range(self._size // 2 + 1), name=f"planned_{slot}") for slot in range(slots)]
        self._held, self._wants_load = Signal(slots, name="held"), Signal(name="wants_load")
        self._newest, self._oldest = Signal(name="newest"), Signal(name="oldest")
        self._is_due = Signal(slots, name="is_due")

    def _watch(self, events: Events) -> None:
        """Keep what the choice of the next job depends on."""
        m, now = self._m, self._now
        m.d.sync += [now.done.eq(Array(self._done)[now.slot]), now.is_last.eq(now.done == self._rounds - 1)]
        for slot, (planned, done) in enumerate(zip(self._planned, self._done, strict=True)):
            m.d.sync += planned.eq(planned + events.found[slot])
            may_go: Any = 1
            if self._slots > 1:  # Sending follows the last round at once, and must keep the snapshots' order.
                may_go = Signal(name=f"may_go_{slot}")
                m.d.sync += may_go.eq((done != self._rounds - 1) | (events.room & (self._oldest == slot)))
            m.d.comb += self._is_due[slot].eq((planned == self._size // 2) & may_go)
        if self._slots > 1:
            m.d.sync += self._wants_load.eq(self._source.valid & ~self._held.all() & ~now.loading)

    def _start(self, slot: Value) -> None:
        m, now = self._m, self._now
        m.d.comb += self.starts.eq(1)
        m.d.sync += [Array(self._planned)[slot].eq(0), now.kind.columns.eq(1), now.slot.eq(slot)]
        m.next = "COLUMNS"

    def _choose(self) -> None:
        """Go on to a load, or to a round of the other slot or else of this one, if any is due."""
        m, slot = self._m, self._now.slot
        if self._slots == 1:
            with m.If(self._is_due):
                self._start(slot)
            return
        with m.If(self._wants_load):
            m.d.comb += self.drains.eq(1)
            m.d.sync += slot.eq(self._newest)
            m.next = "DRAIN"
        with m.Elif(self._is_due.any()):
            self._start(Mux(self._is_due.all(), ~slot, self._is_due[1]))

    def _load(self, ends: Value, next_place: Any) -> None:
        m, now = self._m, self._now
        m.d.sync += Array(self._done)[now.slot].eq(0)
        with m.If(self._source.valid):
            m.d.sync += now.column.eq(now.column.rotate_left(1))
        with m.If(self._source.valid & now.column[-1]):
            m.d.sync += next_place
            with m.If(ends):
                m.d.sync += [
                    now.loading.eq(0),
                    self._held.eq(Cat(1, self._held)),
                    self._newest.eq(~self._newest),
                ]
                m.next = "PLAN"

    def _send(self, ends: Value, sent: Value) -> None:
        m, now = self._m, self._now
        with m.If(sent if self._slots == 1 else ends):
            m.d.sync += [
                now.place.eq(0),
                now.sideways.eq(0),
                now.sending.eq(0),
                now.loading.eq(self._slots == 1),
            ]
            m.d.sync += [self._held.eq(self._held >> 1), self._oldest.eq(~self._oldest)]
            m.next = "LOAD" if self._slots == 1 else "PLAN"

    def build(self, events: Events) -> None:
        """Add the state machine."""
        m, now, kind = self._m, self._now, self._now.kind
        ends = now.place == self._size - 1
        next_place = now.place.eq(Mux(ends, 0, now.place + 1))
        self._watch(events)
        m.d.comb += self._source.ready.eq(now.loading)
        with m.FSM(name="phase", init="LOAD" if self._slots == 1 else "PLAN"):
            with m.State("LOAD"):
                self._load(ends, next_place)
            with m.State("PLAN"):
                self._choose()
            with m.State("COLUMNS"):
                m.d.sync += next_place
                with m.If(ends):
                    m.d.sync += kind.columns.eq(0)
                    m.next = "TURN"
            with m.State("TURN"), m.If(events.filled):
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
                    m.d.sync += [kind.vectors.eq(0), Array(self._done)[now.slot].eq(now.done + 1)]
                    m.next = "PLAN"
                    with m.If(now.is_last):
                        m.next = "FINISH"
                    if self._slots > 1:
                        with m.Else():
                            self._choose()
            with m.State("FINISH"), m.If(events.filled):
                m.d.sync += [now.sideways.eq(1), now.sending.eq(1)]
                m.next = "SEND"
            with m.State("SEND"):
                m.d.sync += next_place
                self._send(ends, events.sent)
            if self._slots > 1:
                with m.State("DRAIN"), m.If(events.filled):  # A load needs the memory's one write port.
                    m.d.sync += now.loading.eq(1)
                    m.next = "LOAD"
