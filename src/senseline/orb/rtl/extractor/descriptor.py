"""A keypoint's descriptor: turning the pattern with float32's roundings, sampling, and comparing."""

from functools import partial
from typing import Any

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Signal, Value
from amaranth.lib import data, memory
from amaranth.lib.wiring import In
from amaranth.utils import exact_log2

from senseline.hw.blocks.floats import SINGLE_DIGITS
from senseline.hw.blocks.memories import block_ram, lut_ram
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word
from senseline.orb.common.commands import FAST, FEATURE, WORD_BYTES
from senseline.orb.common.constants import PATTERN
from senseline.orb.rtl.extractor.blur import BLUR_LAG, read_rows, stored
from senseline.orb.rtl.extractor.words import FRACTION_BITS, REPLY, halves

#: The pattern's coordinates have magnitudes below this, so a keypoint has this many distinct multiples.
_MULTIPLES = int(np.abs(PATTERN).max()) + 1
_MULTIPLE_BITS = FRACTION_BITS + 4
_COORDINATE = Word(size=(4, "The magnitude."), negative=(1, "The sign."))
_STEP = Word(
    x=(_COORDINATE, "The point to sample."),
    y=(_COORDINATE, "Likewise."),
    tests=(1, "Whether this step also makes the next test."),
    pair=(data.ArrayLayout(9, 2), "The steps that sampled that test's points."),
)


def _timetable() -> list[dict[str, Any]]:
    """Return a keypoint's steps. The first fill the multiples; then each distinct point is sampled once."""
    pairs = [[tuple(point) for point in pair] for pair in PATTERN.tolist()]
    points = list(dict.fromkeys(point for pair in pairs for point in pair))
    steps: list[dict[str, Any]] = [{} for _ in range(_MULTIPLES)]
    for point in points:
        steps.append(
            {axis: {"size": abs(each), "negative": each < 0} for axis, each in zip("xy", point, strict=True)}
        )
    now = 0
    for pair in pairs:
        sampled = [_MULTIPLES + points.index(point) for point in pair]
        now = max(now + 1, *sampled)
        if now == len(steps):
            steps.append({})
        steps[now] = steps[now] | {"tests": 1, "pair": sampled}
    return steps


TIMETABLE = _timetable()


def multiples(stages: Stages, size: Value, first: Value) -> Value:
    """Return 0, `size`, twice that and so on, from the word that is `first`, each rounded to 24 bits."""
    exact = Signal(_MULTIPLE_BITS)
    with stages.m.If(stages.valid):
        stages.m.d.sync += exact.eq(Mux(first, 0, exact + size))
    stages.register()
    dropped = Cat(exact[bit:].any() for bit in range(SINGLE_DIGITS, _MULTIPLE_BITS))
    exact, dropped = stages.register(exact=exact, dropped=dropped)
    # Adding just under half a step, or half if the last kept bit is odd, rounds ties to even.
    odd = (exact[1 : len(dropped) + 1] & dropped & ~Cat(dropped[1:], Const(0, 1))).any()
    exact, dropped, odd = stages.register(exact=exact, dropped=dropped, odd=odd)
    rounded, dropped = stages.register(
        rounded=(Cat(odd, exact) + Cat(odd, dropped[1:]))[1:-1], dropped=dropped
    )
    return stages.register(rounded=Cat(rounded[: len(dropped)] & ~dropped, rounded[len(dropped) :]))[0]


def nearest_pixel(stages: Stages, a: Value, b: Value, a_negative: Value, b_negative: Value) -> Value:
    """Add two signed multiples, round the sum to float32, and round that to the nearest whole pixel.

    The first rounding matters only where it lands on a half. So a sum within half a float32 step of a half
    counts as a tie, which goes to the even pixel.

    Parameters
    ----------
    stages
        The position in the pipeline.
    a, b
        The magnitudes.
    a_negative, b_negative
        Their signs.

    Returns
    -------
    offset : signed
        The whole number of pixels.

    Steps
    -----
    1. Add or subtract: exactly.
    2. Find the limit: just above a half if the whole part is even, and just below it if odd.
    3. Round up: if the fraction reaches the limit.
    """
    differ = a_negative ^ b_negative
    a, b, differ, negative = stages.register(
        a=a, b=b ^ differ.replicate(len(b) + 1), differ=differ, negative=a_negative
    )
    total, differ, negative = stages.register(
        total=(Cat(differ, a) + Cat(differ, b))[1 : len(b) + 1], differ=differ, negative=negative
    )
    below = differ & total[-1]
    size, negative = stages.register(
        size=((total ^ below.replicate(len(total))) + below)[: len(total)], negative=negative ^ below
    )
    whole = size[FRACTION_BITS:]
    limit = Signal(FRACTION_BITS)
    half = 1 << FRACTION_BITS - 1
    with stages.m.Switch(whole):
        for pixels in range(2 ** len(whole)):
            slack = 1 << FRACTION_BITS + pixels.bit_length() - 1 - SINGLE_DIGITS
            with stages.m.Case(pixels):
                stages.m.d.sync += limit.eq(half - slack if pixels % 2 else half + slack + 1)
    whole, fraction, negative = stages.register(whole=whole, fraction=size[:FRACTION_BITS], negative=negative)
    whole, up, negative = stages.register(whole=whole, up=fraction >= limit, negative=negative)
    offset = (Cat(whole, Const(0, 1)) ^ negative.replicate(6)) + (up ^ negative)
    return stages.register(offset=offset[:6].as_signed())[0]


class Sampler(Pipeline):
    """Makes a keypoint's descriptor from the store of blurred rows, at one sample a clock.

    The pattern's coordinates are small integers, so its rotation needs only 14 multiples each of the cosine
    and the sine. Its 512 samples lie on 375 distinct points, and a test is made once both of its own are in.

    Members
    -------
    i : In(stream)
        A keypoint with its angle, for each step of the timetable.
    write : In
        Pixels for the store.
    o : Out(stream)
        Five words: x, y and the angle, and then the descriptor.
    o.last
        High with the fifth.

    Steps
    -----
    1. Tabulate the multiples: rounded as float32 rounds a product.
    2. Turn a point: from four of them.
    3. Sample it: and keep the pixel.
    4. Make the next test: if both its pixels are in.
    5. Last step? If not, go to step 2.
    """

    def __init__(self, step: Any, max_width: int, lanes: int) -> None:
        self._max_width, self._shift = max_width, exact_log2(lanes)
        # Where samplers take turns, a whole result waits here for the one before it.
        self.reserve = FEATURE.itemsize // WORD_BYTES if lanes == FAST else 0
        super().__init__(step, REPLY, write=In(stored(lanes)))

    def _turned(self, stages: Stages, word: Any) -> tuple[Any, list[Value]]:
        """Return this step of the timetable, and its point's offsets once turned."""
        m, turn = stages.m, word.word
        signs, index = (
            stages.keep([turn.cos.negative, turn.sin.negative], "signs"),
            stages.keep(word.column, "index"),
        )
        tabulating = stages.keep(word.column < _MULTIPLES, "tabulating")
        m.submodules.rom_steps = steps = memory.Memory(shape=_STEP, depth=len(TIMETABLE), init=TIMETABLE)
        read = steps.read_port()
        m.d.comb += read.addr.eq(word.column)
        cos, sin, first = stages.register(cos=turn.cos.size, sin=turn.sin.size, first=word.column == 0)
        planned = stages.keep(read.data, "step")
        factors = stages.side_by_side(*(partial(multiples, size=size, first=first) for size in (cos, sin)))

        step, place, writes, found = planned(), index(), stages.valid & tabulating(), {}
        for name, multiple in zip(("cos", "sin"), factors, strict=True):
            table = lut_ram(_MULTIPLE_BITS, 16)
            m.submodules[f"{name}_multiples"], write = table, table.write_port()
            m.d.comb += [write.addr.eq(place), write.data.eq(multiple), write.en.eq(writes)]
            for axis in "xy":
                read = table.read_port(domain="comb")
                m.d.comb += read.addr.eq(step[axis].size)
                found[axis + name] = read.data
        (cos, sin), x, y = signs(), step.x.negative, step.y.negative
        later = stages.keep(step, "tests")
        [sums] = stages.register(
            terms=[
                [found["xcos"], found["ysin"], x ^ cos, ~(y ^ sin)],
                [found["xsin"], found["ycos"], x ^ sin, y ^ cos],
            ]
        )
        return later, stages.side_by_side(
            *(lambda stages, terms=terms: nearest_pixel(stages, *terms) for terms in sums)
        )

    def _test(self, stages: Stages, pixel: Value, index: Value, step: Any) -> tuple[Value, Value]:
        """Keep this step's pixel. Return whether the step makes a test, and that test's bit."""
        m = stages.m
        m.submodules.samples = samples = block_ram(8, len(TIMETABLE))
        write, reads = samples.write_port(), [samples.read_port(), samples.read_port()]
        m.d.comb += [write.addr.eq(index), write.data.eq(pixel), write.en.eq(stages.valid)]
        tests = stages.keep(step.tests, "tests")
        [pair] = stages.register(pair=list(step.pair))
        m.d.comb += [read.addr.eq(each) for read, each in zip(reads, pair, strict=True)]
        stages.register()
        first, second = stages.register(first=reads[0].data, second=reads[1].data)
        [darker] = stages.register(darker=first < second)
        return tests(), darker

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        m, turn = stages.m, word.word
        # A keypoint's steps outlast the pipeline, so its head is held here and not passed along.
        head = Signal(Word(point=(turn.point.shape(), ""), degrees=(32, "")), reset_less=True)
        index, ends = stages.keep(word.column, "index"), stages.keep(word.last, "last")
        begins = stages.keep(word.column == _MULTIPLES, "begins")
        centre = stages.keep([turn.point.x, (turn.point.y + BLUR_LAG)[:6]], "centre")
        with m.If(stages.valid & (word.column == _MULTIPLES)):
            m.d.sync += [head.point.eq(turn.point), head.degrees.eq(turn.degrees)]

        step, (across, down) = self._turned(stages, word)
        x, y = centre()
        x, y = stages.register(x=(x + across)[: len(x)], y=(y + down)[:6])
        lane = stages.keep(x[: self._shift], "lane")
        pixels = read_rows(stages, self.write, self._max_width, x[self._shift :], y)
        [pixel] = stages.register(pixel=Cat(pixels).word_select(lane(), 8))
        tests, darker = self._test(stages, pixel, index(), step())

        bits = Signal(63, reset_less=True)
        count = Signal(6)
        is_head = begins()
        with m.If(stages.valid & tests):
            m.d.sync += [bits.eq(Cat(bits[1:], darker)), count.eq(count + 1)]
        m.d.comb += result.data.eq(
            Mux(is_head, Cat(halves(head.point.x, head.point.y), head.degrees), Cat(bits, darker))
        )
        m.d.comb += result.last.eq(ends())
        return stages.valid & (is_head | (tests & count.all()))
