"""The small floating-point processor that runs `program.turn`."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.hw.blocks import floats
from senseline.hw.blocks.floats import BIAS, DIGITS, NUMBER, SINGLE_DIGITS
from senseline.hw.blocks.memories import lut_ram
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word
from senseline.orb.rtl.extractor import program
from senseline.orb.rtl.extractor.program import Mode, Step
from senseline.orb.rtl.extractor.words import FRACTION_BITS, SLOPE, TURN

_PROGRAM = program.turn()
_STEPS = range(len(_PROGRAM.steps) + 1)
_INSTRUCTION = Word(
    constant=(NUMBER, "The first operand, unless `a` names one."),
    a=(_STEPS, "The first operand's step, counted from 1."),
    b=(_STEPS, "The second operand's step, or 0 for the number 0."),
    multiply=(1, "High for a product."),
    single=(1, "High to round to float32."),
    mode=(range(len(Mode)), "What is done to the operands first."),
)


class Angle(wiring.Component):
    """Turns a slope into an angle, a cosine and a sine, by the very roundings that ORB-SLAM3 makes.

    Fixed point would now and then move a sample to another pixel. There are hundreds of clocks for each
    keypoint, so one adder and multiplier runs all the steps, from a timetable that is fixed when it is built.

    Members
    -------
    i : In(stream)
        The slope and its octant.
    o : Out(stream)
        The angle, with its cosine and sine.

    Steps
    -----
    1. Start a step: at the clock that the timetable gives it.
    2. Keep its result: in a register of its own.
    3. Last step? If not, go to step 1.
    4. Unfold the quarter turns: which swap and negate the sine and the cosine.
    """

    def __init__(self) -> None:
        super().__init__({"i": In(stream.Signature(SLOPE)), "o": Out(stream.Signature(TURN))})

    def _operands(self, slope: Any, instruction: Any, first: Any, second: Any) -> tuple[Any, Any]:
        mode = instruction.mode
        # The quotient has one bit before its point.
        quotient = Cat(slope.quotient.shift_left(DIGITS - len(slope.quotient)), Const(BIAS, 11))
        reflects = Cat(slope.steep, slope.left, slope.up) & Cat(mode == each for each in list(Mode)[-3:])
        passes = (mode >= Mode.IF_STEEP) & ~reflects.any()
        a = Mux(
            instruction.a.any(),
            first,
            Mux(mode == Mode.SLOPE, quotient, Mux(passes, 0, instruction.constant)),
        )
        negative = (second.negative & (mode != Mode.MAGNITUDE)) ^ reflects.any()
        return NUMBER(a), NUMBER(Mux(instruction.b.any(), Cat(second.digits, second.exponent, negative), 0))

    def _unfold(self, m: Module, slope: Any, kept: dict[str, Any]) -> None:
        out, quarters, degrees = self.o.payload, kept["quarters"].digits, kept["degrees"]
        exponent = Mux(degrees.exponent.any(), degrees.exponent - BIAS + 127, 0)[:8]
        cos = Cat(kept["cos_size"].digits[: FRACTION_BITS + 1], quarters[1])
        sin = Cat(kept["sin_size"].digits[: FRACTION_BITS + 1], quarters[1] ^ kept["sin"].negative)
        swapped = Cat(sin[:-1], ~sin[-1]), cos
        m.d.comb += [
            out.point.eq(slope.point),
            out.degrees.eq(Cat(degrees.digits[-SINGLE_DIGITS:-1], exponent)),
        ]
        m.d.comb += Cat(out.cos, out.sin).eq(Mux(quarters[0], Cat(swapped), Cat(cos, sin)))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # With the slope held here, the next one is divided meanwhile.
        slope = Signal(SLOPE, reset_less=True)
        busy = Signal()
        m.d.comb += self.i.ready.eq(~busy)
        with m.If(~busy):
            m.d.sync += [slope.eq(self.i.payload), busy.eq(self.i.valid)]
        instruction = Signal(_INSTRUCTION)
        issued = Signal(_STEPS)
        stages = Stages(m, issued.any())
        m.submodules.results = results = lut_ram(NUMBER, len(_STEPS))
        write, first, second = (
            results.write_port(),
            results.read_port(domain="comb"),
            results.read_port(domain="comb"),
        )
        m.d.comb += [first.addr.eq(instruction.a), second.addr.eq(instruction.b)]
        finished = stages.keep(issued, "step")
        a, b = self._operands(slope, instruction, first.data, second.data)
        a, b, multiply, single = stages.register(
            a=a, b=b, multiply=instruction.multiply, single=instruction.single
        )
        result, step = floats.compute(stages, a, b, multiply, single), finished()
        m.d.comb += [write.addr.eq(step), write.data.eq(result), write.en.eq(1)]

        starts = _PROGRAM.schedule(stages.depth + 1)
        numbers: dict[Any, int] = {each: number for number, each in enumerate(_PROGRAM.steps, 1)}
        last = max(starts, key=starts.__getitem__)
        clock = Signal(range(starts[last] + 3))
        due = Signal(_STEPS)
        with m.If(busy & (clock <= starts[last] + 1)):
            m.d.sync += clock.eq(clock + 1)
        m.d.sync += [due.eq(0), issued.eq(due)]
        with m.Switch(clock):
            for each, start in starts.items():
                with m.Case(start + 1):
                    m.d.sync += due.eq(numbers[each])
        with m.Switch(due):
            for each in _PROGRAM.steps:
                constant = floats.number(0 if isinstance(each.a, Step) else each.a)
                fields = {"a": numbers.get(each.a, 0), "b": numbers.get(each.b, 0), "constant": constant}
                with m.Case(numbers[each]):
                    m.d.sync += instruction.eq(
                        _INSTRUCTION.const(
                            fields | {"multiply": each.multiply, "single": each.single, "mode": each.mode}
                        )
                    )

        kept = {name: Signal(NUMBER, name=name, reset_less=True) for name in _PROGRAM.results}
        for name, each in _PROGRAM.results.items():
            with m.If(step == numbers[each]):
                m.d.sync += kept[name].eq(result)
        self._unfold(m, slope, kept)
        with m.If(step == numbers[last]):
            m.d.sync += self.o.valid.eq(1)
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [self.o.valid.eq(0), busy.eq(0), clock.eq(0)]
        return m
