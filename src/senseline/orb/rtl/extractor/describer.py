"""The engine that describes a level's chosen corners as the level streams past."""

from functools import partial
from typing import Any

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.hw.blocks import streams
from senseline.hw.blocks.memories import block_ram
from senseline.hw.blocks.resets import reset_late
from senseline.hw.blocks.sweep import Sweep
from senseline.hw.blocks.turns import in_turns
from senseline.orb.common.commands import MOST_KEYPOINTS, SMALL
from senseline.orb.common.constants import PATCH_RADIUS, PATCH_SIZE, PATTERN_REACH
from senseline.orb.rtl.extractor.angle import Angle
from senseline.orb.rtl.extractor.blur import BLUR_LAG, STORED_ROWS, Blur, stored
from senseline.orb.rtl.extractor.descriptor import TIMETABLE, Sampler
from senseline.orb.rtl.extractor.orientation import Disc, Divider, patch_words
from senseline.orb.rtl.extractor.words import ENTRY, HEADER, MOMENTS, POINT, REPLY, SCAN, SIDE_BITS, TURN

#: A keypoint needs the stores' rows from this far above it to this far below.
_ABOVE, _BELOW = PATCH_RADIUS, PATTERN_REACH + BLUR_LAG


class Keypoints(wiring.Component):
    """Lets each keypoint start once its rows are stored, and holds back rows that would overwrite them.

    Keypoints come in order of y, so the rows in use are one band that moves down the level. The next keypoint
    marks its bottom, and the oldest unfinished one its top.

    Members
    -------
    header, entry : In
        The number of keypoints, and each one's x and y. They are sorted by y.
    rows : In
        How many rows are stored.
    scanned : In
        Pulses when the whole level is.
    o : Out(stream)
        The keypoints.
    described : In
        Pulses when one has been described.
    last_row : Out
        The last row that may be stored now.
    done : Out
        High when the level has been scanned and every keypoint described.
    restart : In
        Forgets the level.

    Steps
    -----
    1. Are the next keypoint's rows in? If not, stop.
    2. Send it on.
    3. Free the rows: above the oldest keypoint that is not yet described.
    """

    def __init__(self) -> None:
        table = {"header": In(HEADER), "entry": In(ENTRY), "rows": In(SIDE_BITS), "scanned": In(1)}
        flow = {"described": In(1), "last_row": Out(SIDE_BITS + 1), "done": Out(1), "restart": In(1)}
        super().__init__({**table, "o": Out(stream.Signature(POINT)), **flow})

    def elaborate(self, platform: Any) -> Module:
        m, point = Module(), self.o.payload
        m.submodules.points = points = block_ram(POINT, MOST_KEYPOINTS)
        write, coming, oldest = points.write_port(), points.read_port(), points.read_port()
        fields = (field[:SIDE_BITS] for field in self.entry.fields[:2])
        m.d.comb += [
            write.addr.eq(self.entry.index),
            write.data.eq(Cat(fields)),
            write.en.eq(self.entry.kind.point),
        ]

        sent, finished = (Signal(range(MOST_KEYPOINTS + 1), name=name) for name in ("sent", "finished"))
        scanned, waiting, all_described, is_stored = (
            Signal(name=name) for name in ("all_scanned", "waiting", "all_described", "is_stored")
        )
        needed = Signal.like(self.last_row)
        top = Signal(SIDE_BITS)
        settled = Signal(4)
        m.d.comb += [coming.addr.eq(sent), oldest.addr.eq(finished)]
        m.d.sync += [point.eq(coming.data), needed.eq(point.y + _BELOW), top.eq(oldest.data.y)]
        m.d.sync += [
            waiting.eq(sent != self.header.entries),
            all_described.eq(finished == self.header.entries),
        ]
        m.d.sync += [is_stored.eq(self.rows > needed), settled.eq(Cat(1, settled))]
        # One row is spared, because the limit takes a few clocks to stop the scan.
        m.d.sync += self.last_row.eq(
            (top + STORED_ROWS - _ABOVE - 2) | all_described.replicate(len(self.last_row))
        )

        with m.If(settled.all() & waiting & (scanned | (is_stored & self.rows.any()))):
            m.d.sync += self.o.valid.eq(1)
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [self.o.valid.eq(0), sent.eq(sent + 1), settled.eq(0)]
        m.d.sync += [finished.eq(finished + self.described), scanned.eq(scanned | self.scanned)]
        m.d.comb += self.done.eq(scanned & all_described)
        with m.If(self.restart):
            m.d.sync += [sent.eq(0), finished.eq(0), scanned.eq(0), settled.eq(0)]
        return m


class Finisher(wiring.Component):
    """Takes a keypoint from its moments to its descriptor, with a store of blurred rows of its own.

    The angle and the samples each take nearly 400 clocks, which makes them the describer's slowest steps. So
    this is the part of which the faster core has two.

    Members
    -------
    i : In(stream)
        A keypoint with its moments.
    write : In
        Blurred pixels for the store.
    o : Out(stream)
        Five words for each keypoint.

    Steps
    -----
    1. Divider: gives the slope.
    2. Angle: gives the angle, its cosine and its sine.
    3. Sampler: makes the 256 tests.
    """

    def __init__(self, max_width: int, lanes: int) -> None:
        self._store = max_width, lanes
        super().__init__(
            {
                "i": In(stream.Signature(MOMENTS)),
                "write": In(stored(lanes)),
                "o": Out(stream.Signature(REPLY)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, steps = Module(), Sweep(TURN, 1, len(TIMETABLE))
        sampler = Sampler(steps.o.payload.shape(), *self._store)
        results = streams.chain(
            m, wiring.flipped(self.i), divider=Divider(), angle=Angle(), steps=steps, sampler=sampler
        )
        wiring.connect(m, results, wiring.flipped(self.o))
        m.d.comb += sampler.write.eq(self.write)
        return m


class Describer(wiring.Component):
    """Gives each keypoint its angle and its descriptor, as the level streams through stores of 64 rows.

    Its stages work on successive keypoints at once. The scan runs ahead of them until the stores are full.

    Members
    -------
    i : In(stream)
        The level.
    header, entry : In
        Its size, and the keypoints.
    resetting : In
        The core's reset, a clock before this block's own. Its large parts have their own registers for it.
    o : Out(stream)
        Five words for each keypoint.

    Steps
    -----
    1. Blur: and store the rows, plain and blurred.
    2. Keypoints: each starts when its rows are in.
    3. Disc: sums the moments.
    4. Finisher: gives the angle and the descriptor. The faster core has two, which take turns.
    """

    def __init__(self, max_width: int, lanes: int) -> None:
        self._max_width, self._lanes = max_width, lanes
        streams = {"i": In(stream.Signature(SCAN)), "o": Out(stream.Signature(REPLY))}
        super().__init__({**streams, "header": In(HEADER), "entry": In(ENTRY), "resetting": In(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.blur = blur = Blur(self._max_width, self._lanes)
        m.submodules.keypoints = keypoints = Keypoints()
        patch = Sweep(POINT, PATCH_SIZE, patch_words(self._lanes))
        disc = Disc(patch.o.payload.shape(), self._max_width, self._lanes)
        units = [Finisher(self._max_width, self._lanes) for _ in range(self._lanes // SMALL)]
        late = partial(reset_late, m, reset=self.resetting)
        moments = streams.chain(m, keypoints.o, patch=patch, disc=late("disc", disc))
        source = in_turns(m, moments, "finisher", units, late)
        m.d.comb += [blur.header.eq(self.header), disc.write.eq(blur.plain)]
        m.d.comb += [unit.write.eq(blur.blurred) for unit in units]
        m.d.comb += [keypoints.header.eq(self.header), keypoints.entry.eq(self.entry)]
        m.d.comb += [keypoints.rows.eq(blur.rows), keypoints.scanned.eq(blur.end)]

        m.d.sync += self.i.ready.eq(self.i.payload.y <= keypoints.last_row)
        m.d.comb += [blur.i.payload.eq(self.i.payload), blur.i.valid.eq(self.i.valid & self.i.ready)]
        m.d.comb += [self.o.payload.data.eq(source.payload.data), self.o.payload.last.eq(keypoints.done)]
        m.d.comb += [self.o.valid.eq(source.valid | keypoints.done), source.ready.eq(self.o.ready)]
        m.d.sync += keypoints.described.eq(source.valid & source.ready & source.payload.last)
        m.d.comb += keypoints.restart.eq(keypoints.done & self.o.ready)
        return m
