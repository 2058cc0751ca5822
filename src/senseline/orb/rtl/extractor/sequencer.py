"""Reading commands: the header, the table, and the scan of the pixels."""

from typing import Any

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.orb.common.commands import FAST, LEAST_SIDE, MOST_KEYPOINTS, WORD_BYTES, Operation, Status
from senseline.orb.rtl.extractor.table import Table
from senseline.orb.rtl.extractor.words import ENTRY, HEADER, REPLY, SCAN

#: This many rows follow a level's own, so that the blur can mirror it.
EXTRA_ROWS = 2


class Raster(wiring.Component):
    """Gives each word of a level its place, and makes a level whole whatever the packet's length.

    The engines count on a whole level, and need a few clocks after each row to finish it. With those supplied
    here, none of them has to handle a damaged packet.

    Parameters
    ----------
    lanes
        The pixels that the detector and the describer take in a clock. The resizer always takes eight.

    Members
    -------
    start : In
        Begins a level.
    header : In
        Its size, and whether it is taken eight pixels at a time or four.
    i : In(stream)
        The packet of pixels.
    o : Out(stream)
        The words with their places. A word follows each row, and two rows follow the last.
    damaged : Out
        Pulses if the packet is too short, so that zeros stand in, or too long, so that the rest is dropped.
    busy : Out
        High until the packet has been read and the last word sent.

    Steps
    -----
    1. Take a word: unless this place is past the level's own.
    2. Send it: whole, or as two halves.
    3. Last place? If not, go to step 1.
    4. Drop the packet's rest.
    """

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        streams = {"i": In(stream.Signature(REPLY)), "o": Out(stream.Signature(SCAN))}
        super().__init__({"start": In(1), "header": In(HEADER), **streams, "damaged": Out(1), "busy": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m, header, word = Module(), self.header, self.i.payload
        x, y, last_x, last_y = (
            Signal.like(self.o.payload[name[-1]], name=name) for name in ("x", "y", "last_x", "last_y")
        )
        whole, scanning, reading, ends_row, below = (
            Signal(name=name) for name in ("whole", "scanning", "reading", "ends_row", "below")
        )
        last_word = (header.width - 1) >> 3
        m.d.sync += last_y.eq(header.height - 1)
        if self._lanes == WORD_BYTES:
            m.d.comb += whole.eq(1)
        else:
            m.d.sync += whole.eq(header.operation == Operation.RESIZE)
        m.d.sync += last_x.eq(Mux(whole, last_word, last_word << 1 | 1))
        rows_left = Signal(range(EXTRA_ROWS))

        real, end = ~ends_row & ~below, ends_row & below & (rows_left == 0)
        free, uses_up = scanning & (~self.o.valid | self.o.ready), whole | x[0]
        step = free & ~(real & reading & ~self.i.valid)
        m.d.comb += self.i.ready.eq(reading & Mux(scanning, free & real & uses_up, 1))
        m.d.comb += self.busy.eq(scanning | reading)
        m.d.sync += self.damaged.eq(0)
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += reading.eq(~word.last)
            m.d.sync += self.damaged.eq(scanning & (word.last != ((x == last_x) & (y == last_y))))

        with m.If(~self.o.valid | self.o.ready):
            out, pixels = self.o.payload, Mux(~whole & x[0], word.data[32:], word.data)
            m.d.sync += [self.o.valid.eq(step), out.pixels.eq(Mux(real & reading, pixels, 0))]
            m.d.sync += [
                out.x.eq(x),
                out.y.eq(y),
                out.real.eq(real),
                out.ends_row.eq(ends_row),
                out.end.eq(end),
            ]
        with m.If(step):
            m.d.sync += [x.eq(x + 1), ends_row.eq(x == last_x), scanning.eq(~end)]
            with m.If(ends_row):
                m.d.sync += [x.eq(0), y.eq(y + 1), below.eq(below | (y == last_y))]
                m.d.sync += rows_left.eq(Mux(below, rows_left - 1, EXTRA_ROWS - 1))
        with m.If(self.start):
            m.d.sync += [y.eq(0), below.eq(0), scanning.eq(1), reading.eq(1)]
        return m


class Sequencer(wiring.Component):
    """Takes one command at a time through its two packets, and waits for its reply.

    The engines share the header and the table, so the next command is not read until this one is answered.
    Every command gets exactly one reply, so a host never waits for one that will not come. Only a packet that
    is a whole, valid header and table starts a command, so after a lost packet the core finds its way back.

    Parameters
    ----------
    max_width, max_height
        The largest level.
    lanes
        The pixels that it takes in a clock.

    Members
    -------
    i : In(stream)
        The commands.
    header : Out
        The present command's header.
    entry : Out
        Each word of its table.
    o : Out(stream)
        Its pixels, with their places.
    status : Out
        1 if a packet had the wrong length, 2 if the header was refused, 3 if the table was, and otherwise 0.
    refusing : Out
        High while a refused command waits for its reply.
    replied : In
        The reply's last word has been sent.
    error : Out
        Pulses for each fault.

    Steps
    -----
    1. Read the header.
    2. Read the table: up to the packet's end.
    3. Are both valid? If so, go to step 6.
    4. Was the packet before refused? Then this is its pixels. If so, stop.
    5. Reply with the status alone, and the work is done.
    6. Scan the pixels.
    7. Wait for the reply.
    """

    def __init__(self, max_width: int, max_height: int, lanes: int) -> None:
        self._limits, self._lanes = (max_width, max_height), lanes
        members = {"i": In(stream.Signature(REPLY)), "header": Out(HEADER), "entry": Out(ENTRY)}
        flags = {"status": Out(2), "refusing": Out(1), "replied": In(1), "error": Out(1)}
        super().__init__({**members, "o": Out(stream.Signature(SCAN)), **flags})

    def _check(self, m: Module) -> Signal:
        """Return whether the header is valid, two clocks after it is read."""
        header = self.header
        tests = Signal(5)
        valid = Signal()
        for index, (side, most) in enumerate(zip((header.width, header.height), self._limits, strict=True)):
            m.d.sync += tests[index].eq((side >= LEAST_SIDE) & (side <= most))
        known = [each for each in Operation if each != Operation.SEARCH or self._lanes == FAST]
        m.d.sync += [tests[2].eq(header.operation.matches(*known)), tests[3].eq(header.entries.any())]
        m.d.sync += tests[4].eq((header.operation != Operation.DESCRIBE) | (header.entries <= MOST_KEYPOINTS))
        m.d.sync += valid.eq(tests.all())
        return valid

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word = self.i.payload
        valid = Signal()
        m.submodules.raster = raster = Raster(self._lanes)
        m.submodules.table = table = Table()
        wiring.connect(m, raster.o, wiring.flipped(self.o))
        m.d.comb += [raster.header.eq(self.header), raster.i.payload.eq(word), valid.eq(self._check(m))]
        count = Signal(17)  # Its top bit stays set, so that no table is so long as to seem right.
        pause = Signal(3)
        just_refused = Signal()
        answered = Signal()
        m.d.comb += [table.header.eq(self.header), table.word.eq(word.data), self.entry.eq(table.entry)]
        m.d.sync += [table.begin.eq(0), self.error.eq(raster.damaged)]
        with m.If(raster.damaged):
            m.d.sync += self.status.eq(Status.WRONG_LENGTH)
        with m.If(self.replied):
            m.d.sync += answered.eq(1)

        with m.FSM(name="phase"):
            with m.State("HEADER"):
                m.d.comb += self.i.ready.eq(1)
                m.d.sync += [self.header.eq(word.data), count.eq(0), self.status.eq(0), answered.eq(0)]
                m.d.sync += table.begin.eq(self.i.valid)
                with m.If(self.i.valid & word.last):
                    m.next = "CHECK"
                with m.Elif(self.i.valid):
                    m.next = "TABLE"
            with m.State("TABLE"):
                m.d.comb += self.i.ready.eq(1)
                with m.If(self.i.valid):
                    m.d.comb += table.taken.eq(1)
                    m.d.sync += count.eq((count + 1) | count[-1].shift_left(16))
                    with m.If(word.last):
                        m.next = "CHECK"
            with m.State("CHECK"):  # The pause lets the tests, and all that follows from the table, settle.
                m.d.sync += pause.eq(pause + 1)
                fits = Signal()
                m.d.sync += fits.eq(count == self.header.entries)
                with m.If(pause.all() & valid & fits & ~table.wrong):
                    m.d.comb += raster.start.eq(1)
                    m.d.sync += just_refused.eq(0)
                    m.next = "SCAN"
                with m.Elif(pause.all() & just_refused):
                    m.d.sync += just_refused.eq(0)
                    m.next = "HEADER"
                with m.Elif(pause.all()):
                    fault = Mux(
                        valid, Mux(fits, Status.WRONG_TABLE, Status.WRONG_LENGTH), Status.WRONG_HEADER
                    )
                    m.d.sync += [self.status.eq(fault), self.error.eq(1), just_refused.eq(1)]
                    m.next = "REFUSE"
            with m.State("SCAN"):
                m.d.comb += [raster.i.valid.eq(self.i.valid), self.i.ready.eq(raster.i.ready)]
                with m.If(answered & ~raster.busy):
                    m.next = "HEADER"
            with m.State("REFUSE"):
                m.d.comb += self.refusing.eq(1)
                with m.If(self.replied):
                    m.next = "HEADER"
        return m
