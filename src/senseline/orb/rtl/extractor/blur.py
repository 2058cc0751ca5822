"""Smoothing a level as it streams past, and the stores of rows that keypoints are read from."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2, exact_log2

from senseline.hw.blocks.memories import block_ram
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word
from senseline.hw.blocks.sums import Term, add_up
from senseline.hw.blocks.window import line_buffer, window
from senseline.orb.common.commands import LEAST_SIDE, stride_of
from senseline.orb.common.constants import BLUR_TAPS
from senseline.orb.rtl.extractor.words import HEADER, SCAN, SIDE_BITS

#: A store holds the latest rows. A blurred row is stored under the number of the last row that it needs.
STORED_ROWS, BLUR_LAG = 64, 3
_TAPS = [tap // 2 for tap in BLUR_TAPS[:4]]  # They are all even.


def stored(lanes: int) -> Word:
    """Return the layout of what goes into a store in one clock."""
    return Word(
        pixels=(data.ArrayLayout(8, lanes), "Neighbouring pixels."),
        x=(SIDE_BITS - 2, "Their word's number in its row."),
        y=(range(STORED_ROWS), "The row's number, modulo the rows in a store."),
        valid=(1, "Whether to store them."),
    )


def read_rows(stages: Stages, write: Any, max_width: int, x: Value, y: Value) -> list[Value]:
    """Keep the latest 64 rows, and read a word of them.

    A row's number, modulo 64, is the upper part of its address, so the newest row overwrites the oldest.

    Parameters
    ----------
    stages
        The position in the pipeline.
    write
        What to store in this clock.
    max_width
        The pixels in the longest row.
    x, y
        The word to read, and its row.

    Returns
    -------
    pixels : list
        The word's pixels.

    Steps
    -----
    1. Register the address: since it goes to many blocks of memory.
    2. Read the word: into a register.
    """
    bits = ceil_log2(stride_of(max_width) // len(write.pixels))
    rows = block_ram(write.pixels.shape(), STORED_ROWS << bits)
    stages.m.submodules.rows = rows
    into = rows.write_port()
    read = rows.read_port()
    stages.m.d.sync += [
        into.addr.eq(Cat(write.x[:bits], write.y)),
        into.data.eq(write.pixels),
        into.en.eq(write.valid),
    ]
    [address] = stages.register(address=Cat(x[:bits], y[: len(write.y)]))
    stages.m.d.comb += read.addr.eq(address)
    stages.register()
    return stages.register(pixels=list(read.data))[0]


def _weighted(stages: Stages, runs: list[list[Value]], most: int) -> list[Term]:
    """Return each run of seven values, weighted by the taps. Equal taps share their weighing."""
    terms = [[Term(value, 0, most) for value in run] for run in runs]
    folded = add_up(stages, [[run[k], run[6 - k]][: 1 + (k < 3)] for run in terms for k in range(4)])
    groups = (folded[first : first + 4] for first in range(0, len(folded), 4))
    return add_up(
        stages,
        [
            [copy for term, tap in zip(group, _TAPS, strict=True) for copy in term.times(tap)]
            for group in groups
        ],
    )


class Blur(wiring.Component):
    """Smooths a word of pixels a clock with the 7x7 Gaussian, mirroring the level at its edges.

    Samples come within one pixel of an edge, so two rows and columns are mirrored on each side.

    Members
    -------
    i : In(stream)
        The level. It is always taken.
    header : In
        Its size.
    plain, blurred : Out
        The pixels for the two stores.
    rows : Out
        How many rows are in both stores.
    end : Out
        Pulses once the level's last word is in them.

    Steps
    -----
    1. Mirror the right edge: into the pixels that follow each row.
    2. Sum down: seven rows, mirrored at the top and the bottom.
    3. Sum across: seven of those sums, mirrored at the left.
    4. Round to a pixel.
    """

    def __init__(self, max_width: int, lanes: int) -> None:
        self._lanes, self._words = lanes, stride_of(max_width) // lanes + 1
        members = {"i": In(stream.Signature(SCAN, always_ready=True)), "header": In(HEADER)}
        super().__init__(
            {
                **members,
                "plain": Out(stored(lanes)),
                "blurred": Out(stored(lanes)),
                "rows": Out(SIDE_BITS),
                "end": Out(1),
            }
        )

    def _mirror_right(self, stages: Stages, word: Any) -> list[Value]:
        width = Signal(SIDE_BITS)
        after = Signal(SIDE_BITS)
        stages.m.d.sync += [width.eq(self.header.width), after.eq(self.header.width + 1)]
        beyond = [
            [(word.x.shift_left(exact_log2(self._lanes)) | lane) == edge for edge in (width, after)]
            for lane in range(self._lanes)
        ]
        beyond = stages.delayed(beyond, "beyond")
        run = [
            column[0]
            for column in window(stages, [[pixel] for pixel in word.pixels[: self._lanes]], self._lanes + 4)
        ]
        lanes = [
            Mux(first, run[lane + 2], Mux(second, run[lane], run[lane + 4]))
            for lane, (first, second) in enumerate(beyond)
        ]
        return stages.register(pixels=lanes)[0]

    def _smooth(self, stages: Stages, word: Any) -> None:
        m = stages.m
        height = Signal(SIDE_BITS)
        after = Signal(SIDE_BITS)
        m.d.sync += [height.eq(self.header.height), after.eq(self.header.height + 1)]
        m.d.comb += self.plain.eq(
            Cat(word.pixels[: self._lanes], word.x, word.y[: len(self.plain.y)], stages.valid & word.real)
        )
        place, column = stages.keep([word.y, word.ends_row, word.end], "place"), stages.keep(word.x, "x")
        near_edge = stages.keep([word.y == row for row in (4, 5, height, after)], "edge")
        at_left = stages.keep(word.x == 1, "left")
        pixels = self._mirror_right(stages, word)
        columns = line_buffer(
            stages, pixels, column(), rows=7, max_words=self._words, min_words=LEAST_SIDE // self._lanes
        )

        first, second, before_last, last = (
            near_edge()
        )  # These name the blurred rows 1, 2, height - 3 and - 2.
        for c in columns:
            c[0], c[1] = Mux(first, c[4], Mux(second, c[2], c[0])), Mux(first, c[3], c[1])
            c[5], c[6] = Mux(last, c[3], c[5]), Mux(last, c[2], Mux(before_last, c[4], c[6]))
        sums = _weighted(stages, stages.register(columns=columns)[0], 255)
        # The window's fourth column is the first of the word before this one.
        run = [each[0] for each in window(stages, [[term.value] for term in sums], 2 * self._lanes + 3)][
            : self._lanes + 6
        ]
        is_left = at_left()
        run[1], run[2] = Mux(is_left, run[5], run[1]), Mux(is_left, run[4], run[2])
        [run] = stages.register(run=run)
        totals = _weighted(stages, [run[lane : lane + 7] for lane in range(self._lanes)], 255 * 128)
        [pixels] = stages.register(pixels=[(term.value[13:22] + 1)[1:9] for term in totals])

        x, (y, ends_row, end) = column(), place()
        m.d.comb += self.blurred.eq(
            Cat(*pixels, (x - 1)[: len(x)], y[: len(self.blurred.y)], stages.valid & x.any())
        )
        m.d.sync += self.end.eq(stages.valid & end)
        with m.If(stages.valid & ends_row):
            m.d.sync += self.rows.eq(Mux(end, 0, y + 1))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stages = Stages(m, self.i.valid)
        self._smooth(stages, *stages.register(word=self.i.payload))
        return m
