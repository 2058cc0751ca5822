"""The engine that finds a level's corners, with suppression inside each cell."""

from functools import partial
from typing import Any

from amaranth.hdl import Cat, Mux, Signal, Value
from amaranth.lib.wiring import In

from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.window import line_buffer, window
from senseline.orb.common.constants import BORDER
from senseline.orb.rtl.extractor.commands import LEAST_SIDE, RECORD_LANES, stride_of
from senseline.orb.rtl.extractor.words import ENTRY, HEADER, REPLY, SCAN, halves
from senseline.orb.rtl.score import score, suppress

_LANES, _RING, _ARC = RECORD_LANES, 7, 9
#: A pixel is scored this many rows and columns after it arrives, and suppressed one more.
_LAG = _RING // 2


class Detector(Pipeline):
    """Scores four pixels a clock, and sends a record for each four that hold a corner.

    A record has all four scores, so however dense the corners, none waits for another and none is dropped.

    Members
    -------
    i : In(stream)
        The level.
    header, entry : In
        Its size, and the table's one entry: the least score, and a cell's width and height.
    o : Out(stream)
        Records in raster order: x, y, and four scores, which are 0 for no corner.

    Steps
    -----
    1. Score four pixels: where they lie at least 19 inside the level.
    2. Suppress: against the neighbours that lie in the same cell.
    3. Any corner? If not, stop.
    4. Send a record.
    """

    def __init__(self, max_width: int) -> None:
        self._words = stride_of(max_width) // _LANES + 1
        super().__init__(SCAN, REPLY, header=In(HEADER), entry=In(ENTRY))

    def _squares(self, stages: Stages, lanes: list[Value], x: Value, size: int) -> list[Any]:
        columns = line_buffer(
            stages, lanes, x, rows=size, max_words=self._words, min_words=LEAST_SIDE // _LANES
        )
        columns = window(stages, columns, _LANES + size - 1)
        return [columns[lane : lane + size] for lane in range(_LANES)]

    def _inside(self, stages: Stages, word: Any) -> list[Value]:
        """Return whether each pixel that this word lets be scored may be a corner."""
        right, bottom = Signal.like(word.y, name="right"), Signal.like(word.y, name="bottom")
        stages.m.d.sync += [
            right.eq(self.header.width - BORDER + _LAG),
            bottom.eq(self.header.height - BORDER + _LAG),
        ]
        columns = (word.x.shift_left(2) | lane for lane in range(_LANES))
        tests = [
            (word.y >= BORDER + _LAG) & (word.y < bottom),
            *((x >= BORDER + _LAG) & (x < right) for x in columns),
        ]
        row, *lanes = stages.delayed(tests, "inside")
        return [row & lane for lane in lanes]

    @staticmethod
    def _edges(stages: Stages, x: Value, y: Value, width: Value, height: Value) -> tuple[Value, Value]:
        """Return where cells begin: in the five columns and the two rows from the first pixel suppressed."""
        m = stages.m
        columns = Signal(_LANES + 1)
        rows = Signal(2)
        # These count the pixels from the second of those columns, and from the second row, to a cell's first.
        across = Signal(8)
        down = Signal(8)
        with m.If(stages.valid):
            begins = Cat(across == lane for lane in range(_LANES))
            m.d.sync += [columns.eq(Cat(columns[-1], begins)), across.eq(across - _LANES)]
            with m.If(x == 0):
                m.d.sync += across.eq(BORDER - 1)
                m.d.sync += [rows.eq(Cat(rows[1], down == 0)), down.eq(Mux(down == 0, height, down) - 1)]
                with m.If(y == 0):
                    m.d.sync += down.eq(BORDER + _LAG - 1)
            with m.Elif(across < _LANES):
                m.d.sync += across.eq(across + width - _LANES)
        return columns, rows

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        m, (threshold, width, height) = (
            stages.m,
            (Signal(8, name=name) for name in ("threshold", "cell_width", "cell_height")),
        )
        with m.If(self.entry.valid):
            m.d.sync += [
                each.eq(field)
                for each, field in zip((threshold, width, height), self.entry.fields, strict=True)
            ]
        column, row, end = stages.keep(word.x, "x"), stages.keep(word.y, "y"), stages.keep(word.end, "end")
        inside, pixels = self._inside(stages, word), list(word.pixels)[:_LANES]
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

        (x, y), last = place(), end()
        position = halves((x - 1)[: len(x)].shift_left(2), (y - _LAG - 1)[: len(y)])
        m.d.comb += [result.data.eq(Cat(position, *(each.score for each in verdicts))), result.last.eq(last)]
        return stages.valid & (last | (reported() & Cat(each.corner for each in verdicts).any()))
