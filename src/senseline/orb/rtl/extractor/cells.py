"""The engine that finds a level's corners, with suppression inside each cell."""

from functools import partial
from typing import Any

from amaranth.hdl import Cat, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In
from amaranth.utils import exact_log2

from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word
from senseline.hw.blocks.window import line_buffer, window
from senseline.orb.common.commands import FAST, LEAST_SIDE, RECORD_LAG, RECORD_LANES, stride_of
from senseline.orb.common.constants import BORDER
from senseline.orb.rtl.extractor.words import ENTRY, HEADER, SCAN
from senseline.orb.rtl.score import score, suppress

_RING, _ARC = 7, 9
#: A pixel is scored this many rows and columns after it arrives, and suppressed one more.
_LAG = _RING // 2


def corners(lanes: int) -> Word:
    """Return the layout of the scores of one clock's pixels."""
    return Word(
        x=(16, "The first pixel's column."),
        y=(16, "Its row."),
        scores=(
            data.ArrayLayout(8 * RECORD_LANES, lanes // RECORD_LANES),
            "Four for each record; 0 for no corner.",
        ),
        last=(1, "Ends the level."),
        ends_row=(1, "Ends a row of the input, and holds no corner."),
        filled=(lanes // RECORD_LANES, "Whether each record holds a corner."),
    )


class Detector(Pipeline):
    """Scores four or eight pixels a clock, and sends their scores if they hold a corner.

    A record has all four scores, so however dense the corners, none waits for another and none is dropped.

    Parameters
    ----------
    max_width
        The widest level.
    lanes
        The pixels in a clock. With eight, a word is also sent at the end of every row.

    Members
    -------
    i : In(stream)
        The level.
    header, entry : In
        Its size, and the table's one entry: the least score, and a cell's width and height.
    o : Out(stream)
        The scores, in raster order.

    Steps
    -----
    1. Score the pixels: where they lie at least 19 inside the level.
    2. Suppress: against the neighbours that lie in the same cell.
    3. Any corner? If not, stop.
    4. Send the scores.
    """

    def __init__(self, max_width: int, lanes: int) -> None:
        self._lanes, self._words = lanes, stride_of(max_width) // lanes + 1
        super().__init__(SCAN, corners(lanes), header=In(HEADER), entry=In(ENTRY))

    def _squares(self, stages: Stages, lanes: list[Value], x: Value, size: int) -> list[Any]:
        columns = line_buffer(
            stages, lanes, x, rows=size, max_words=self._words, min_words=LEAST_SIDE // self._lanes
        )
        columns = window(stages, columns, self._lanes + size - 1)
        return [columns[lane : lane + size] for lane in range(self._lanes)]

    def _inside(self, stages: Stages, word: Any) -> list[Value]:
        """Return whether each pixel that this word lets be scored may be a corner."""
        right, bottom = Signal.like(word.y, name="right"), Signal.like(word.y, name="bottom")
        stages.m.d.sync += [
            right.eq(self.header.width - BORDER + _LAG),
            bottom.eq(self.header.height - BORDER + _LAG),
        ]
        columns = (word.x.shift_left(exact_log2(self._lanes)) | lane for lane in range(self._lanes))
        tests = [
            (word.y >= BORDER + _LAG) & (word.y < bottom),
            *((x >= BORDER + _LAG) & (x < right) for x in columns),
        ]
        row, *lanes = stages.delayed(tests, "inside")
        return [row & lane for lane in lanes]

    def _edges(self, stages: Stages, x: Value, y: Value, width: Value, height: Value) -> tuple[Value, Value]:
        """Return where cells begin: in the columns and the row that are suppressed, and the next of each."""
        m = stages.m
        columns = Signal(self._lanes + 1)
        rows = Signal(2)
        # These count the pixels from the second of those columns, and from the second row, to a cell's first.
        across = Signal(8)
        down = Signal(8)
        with m.If(stages.valid):
            begins = Cat(across == lane for lane in range(self._lanes))
            m.d.sync += [columns.eq(Cat(columns[-1], begins)), across.eq(across - self._lanes)]
            with m.If(x == 0):
                m.d.sync += across.eq(BORDER + _LAG - self._lanes)
                m.d.sync += [rows.eq(Cat(rows[1], down == 0)), down.eq(Mux(down == 0, height, down) - 1)]
                with m.If(y == 0):
                    m.d.sync += down.eq(BORDER + _LAG - 1)
            with m.Elif(across < self._lanes):
                m.d.sync += across.eq(across + width - self._lanes)
        return columns, rows

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        m, (threshold, width, height) = (
            stages.m,
            (Signal(8, name=name) for name in ("threshold", "cell_width", "cell_height")),
        )
        with m.If(self.entry.kind.setting):
            m.d.sync += [
                each.eq(field)
                for each, field in zip((threshold, width, height), self.entry.fields, strict=True)
            ]
        column, row = stages.keep(word.x, "x"), stages.keep(word.y, "y")
        ends = stages.keep([word.ends_row, word.end], "ends")
        inside, pixels = self._inside(stages, word), list(word.pixels)[: self._lanes]
        pixels, x = stages.register(pixels=pixels, x=word.x)
        allowed = stages.keep(inside, "allowed")
        squares = self._squares(stages, pixels, x, _RING)
        scorers = (
            partial(score, patch=patch, arc=_ARC, threshold=threshold, allowed=each)
            for patch, each in zip(squares, allowed(), strict=True)
        )
        scores = [verdict.score for verdict in stages.side_by_side(*scorers)]

        x, y = column(), row()
        columns, rows = self._edges(stages, x, y, width, height)
        scores, x, y = stages.register(scores=scores, x=x, y=y)
        edges, place = stages.keep([columns, rows], "edges"), stages.keep([x, y], "place")
        # The line buffer starts with the scores of an earlier level, so the first rows are not reported.
        reported = stages.keep(y >= BORDER, "reported")
        squares, (columns, rows) = self._squares(stages, scores, x, 3), edges()
        seen = [
            [
                [Mux(left | top, 0, pixel) for pixel, top in zip(pixels, (rows[0], 0, rows[1]), strict=True)]
                for pixels, left in zip(square, (columns[lane], 0, columns[lane + 1]), strict=True)
            ]
            for lane, square in enumerate(squares)
        ]
        [seen] = stages.register(seen=seen)
        verdicts = stages.side_by_side(*(partial(suppress, scores=square) for square in seen))

        (x, y), (ends_row, last), is_reported = place(), ends(), reported()
        found = Cat(each.corner & is_reported for each in verdicts)
        m.d.comb += [
            result.x.eq((x.shift_left(exact_log2(self._lanes)) - RECORD_LAG)[: len(y)]),
            result.y.eq((y - RECORD_LAG)[: len(y)]),
            result.scores.eq(Cat(each.score for each in verdicts)),
            result.filled.eq(
                Cat(found.word_select(n, RECORD_LANES).any() for n in range(len(result.filled)))
            ),
            result.ends_row.eq(ends_row),
            result.last.eq(last),
        ]
        return stages.valid & (found.any() | (ends_row if self._lanes == FAST else last))
