"""The faster core's engine that detects and resizes in one pass."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.hw.blocks.pipeline import Slack
from senseline.orb.common.commands import FAST, RECORD_LANES, ROW_MARK, WORD_BYTES, Operation, stride_of
from senseline.orb.rtl.extractor.cells import Detector, corners
from senseline.orb.rtl.extractor.pyramid import RESIZED, Resizer
from senseline.orb.rtl.extractor.words import ENTRY, HEADER, REPLY, SCAN


class Merger(wiring.Component):
    """Makes one reply of the detector's corners and the resizer's rows.

    The two take turns by the rows of the input, and not by who is ready first. So a reply has the same words
    in the same order, however its streams stall.

    Members
    -------
    found : In(stream)
        The corners, with a word at the end of each input row.
    resized : In(stream)
        The next level's words, likewise.
    detects, resizes : In
        Which of the two are at work.
    o : Out(stream)
        Records, and rows. If there are both, a word of ones comes before each row.

    Steps
    -----
    1. Send the records: of one input row, up to two for each word.
    2. Did that row finish a row of output? If not, go to step 4.
    3. Send a mark, and the row.
    4. Last row? If not, go to step 1.
    """

    def __init__(self) -> None:
        sources = {"found": In(stream.Signature(corners(FAST))), "resized": In(stream.Signature(RESIZED))}
        super().__init__({**sources, "detects": In(1), "resizes": In(1), "o": Out(stream.Signature(REPLY))})

    def _records(self, m: Module) -> None:
        word, out = self.found.payload, self.o.payload
        first_sent = Signal()
        is_first = word.filled[0] & ~first_sent
        is_both = is_first & word.filled[1]
        x = Mux(is_first, word.x, word.x + RECORD_LANES)[:16]
        m.d.comb += out.data.eq(Cat(x, word.y, Mux(is_first, word.scores[0], word.scores[1])))
        m.d.comb += [
            self.o.valid.eq(self.found.valid & ~word.ends_row),
            self.found.ready.eq(self.o.ready & ~is_both),
        ]
        with m.If(self.found.valid & self.o.ready):
            m.d.sync += first_sent.eq(is_both)

    def elaborate(self, platform: Any) -> Module:
        m, found, resized, out = Module(), self.found, self.resized, self.o
        with m.FSM(name="phase"):
            with m.State("RECORDS"):
                self._records(m)
                ends_row = found.valid & found.payload.ends_row & out.ready
                with m.If(ends_row & self.resizes):
                    m.next = "MARK"
                with m.Elif(ends_row & found.payload.last):
                    m.next = "CLOSE"
                with m.Elif(resized.valid & ~self.detects):
                    m.next = "ROW"
            with m.State("MARK"):
                m.d.comb += [
                    out.payload.data.eq(ROW_MARK),
                    out.valid.eq(resized.valid & resized.payload.filled),
                ]
                with m.If(resized.valid & out.ready):
                    m.next = "ROW"
            with m.State("ROW"):
                m.d.comb += [out.payload.data.eq(resized.payload.data), resized.ready.eq(out.ready)]
                m.d.comb += out.valid.eq(resized.valid & resized.payload.filled)
                with m.If(resized.valid & out.ready & resized.payload.last):
                    m.next = "CLOSE"
                with m.Elif(resized.valid & out.ready & resized.payload.ends_row):
                    m.next = "RECORDS"
            with m.State("CLOSE"):
                m.d.comb += [out.payload.last.eq(1), out.valid.eq(1)]
                with m.If(out.ready):
                    m.next = "RECORDS"
        return m


class Searcher(wiring.Component):
    """Runs the detector, the resizer or both on a level, at eight pixels a clock.

    With both, a level passes through the core twice instead of three times. A resized row waits in a queue
    until the records of the input row that finished it have gone.

    Members
    -------
    i : In(stream)
        The level.
    header, entry : In
        The operation, the level's size, and the table.
    o : Out(stream)
        The reply.

    Steps
    -----
    1. Detector: finds the corners.
    2. Resizer: makes the next level's rows, from the same words.
    3. Merger: sends each input row's results in turn.
    """

    def __init__(self, max_width: int, max_height: int) -> None:
        self._limits = max_width, max_height
        streams = {"i": In(stream.Signature(SCAN)), "o": Out(stream.Signature(REPLY))}
        super().__init__({**streams, "header": In(HEADER), "entry": In(ENTRY)})

    def elaborate(self, platform: Any) -> Module:
        m, width = Module(), self._limits[0]
        m.submodules.detector = detector = Detector(width, FAST)
        m.submodules.resizer = resizer = Resizer(*self._limits, marks_rows=True)
        # The second row covers the detector's longer pipeline.
        depth = 2 * max(stride_of(width) // WORD_BYTES, 32)
        m.submodules.rows = rows = fifo.SyncFIFOBuffered(width=RESIZED.size, depth=depth + 1)
        m.submodules.fetched = fetched = Slack(RESIZED)
        m.submodules.merger = merger = Merger()
        detects, resizes = Signal(name="detects"), Signal(name="resizes")
        m.d.sync += detects.eq(self.header.operation != Operation.RESIZE)
        m.d.sync += resizes.eq(self.header.operation != Operation.DETECT)
        m.d.comb += [merger.detects.eq(detects), merger.resizes.eq(resizes)]
        m.d.comb += self.i.ready.eq(detector.i.ready & resizer.i.ready)
        for engine, is_chosen in ((detector, detects), (resizer, resizes)):
            m.d.comb += [engine.header.eq(self.header), engine.entry.eq(self.entry)]
            m.d.comb += [
                engine.i.payload.eq(self.i.payload),
                engine.i.valid.eq(self.i.valid & self.i.ready & is_chosen),
            ]
        m.d.comb += [
            rows.w_data.eq(resizer.o.payload),
            rows.w_en.eq(resizer.o.valid),
            resizer.o.ready.eq(rows.w_rdy),
        ]
        m.d.comb += [
            fetched.i.payload.eq(rows.r_data),
            fetched.i.valid.eq(rows.r_rdy),
            rows.r_en.eq(fetched.i.ready),
        ]
        wiring.connect(m, fetched.o, merger.resized)
        wiring.connect(m, detector.o, merger.found)
        wiring.connect(m, merger.o, wiring.flipped(self.o))
        return m
