# amaranth: UnusedElaboratable=no
"""The orb core's arithmetic against NumPy's, on the inputs that a picture rarely reaches."""

from dataclasses import dataclass

import numpy as np
from amaranth.hdl import Cat, Const, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator
from support import needs_compiler

from senseline import hw
from senseline.hw.blocks import streams
from senseline.hw.blocks.stages import Stages
from senseline.orb.reference.descriptor import cos_sin
from senseline.orb.reference.orientation import angles
from senseline.orb.rtl.extractor.angle import Angle
from senseline.orb.rtl.extractor.descriptor import multiples, nearest_pixel
from senseline.orb.rtl.extractor.orientation import Divider
from senseline.orb.rtl.extractor.words import FRACTION_BITS

ONE = 2**FRACTION_BITS


class Turner(wiring.Component):
    i: In(stream.Signature(streams.beat(64)))
    o: Out(stream.Signature(streams.beat(96)))

    def elaborate(self, platform):
        m = Module()
        m.submodules.divider, m.submodules.angle = divider, angle = Divider(), Angle()
        wiring.connect(m, divider.o, angle.i)
        given, turn = self.i.payload.data, angle.o.payload
        m.d.comb += [divider.i.payload.m10.eq(given[:32]), divider.i.payload.m01.eq(given[32:])]
        m.d.comb += [divider.i.valid.eq(self.i.valid), self.i.ready.eq(divider.i.ready)]
        m.d.comb += [self.o.valid.eq(angle.o.valid), angle.o.ready.eq(self.o.ready)]
        m.d.comb += self.o.payload.data.eq(Cat(turn.degrees, turn.cos, 0, turn.sin))
        return m


@dataclass(frozen=True, kw_only=True)
class TurnerCore(hw.Core):
    name, max_idle_cycles = "turner", 1000

    def create(self):
        return Turner()

    def examples(self):
        return []


@needs_compiler
def test_angles_sines_and_cosines():
    rng, extremes = np.random.default_rng(0), [0, 1, -1, 2, 3, -3, 2**19, 624239, 624240, -624240]
    scattered = rng.integers(-624240, 624241, (3000, 2)) >> rng.integers(0, 19, (3000, 2))
    moments = np.vstack([[(x, y) for x in extremes for y in extremes], scattered]).astype("<i4")
    words = hw.simulate(TurnerCore(), hw.Beats.frame(moments.view(np.uint8)[None])).output.data
    degrees, *factors = np.ascontiguousarray(words).view("<u4").T
    np.testing.assert_array_equal(degrees, angles(moments).view(np.uint32))
    for found, expected in zip(factors, cos_sin(angles(moments)), strict=True):
        signed = (found % (2 * ONE)) * np.where(found >> FRACTION_BITS + 1, -1, 1)
        np.testing.assert_array_equal(signed, np.rint(expected.astype(float) * ONE))


def through(build, widths, rows):
    """What the stages that `build` makes give for each row of inputs."""
    m, inputs, found = Module(), [Signal(width) for width in widths], []
    stages = Stages(m, Const(1))
    result = build(stages, *inputs)

    async def bench(context):
        for row in [*rows, *rows[: stages.depth]]:
            for signal, value in zip(inputs, row, strict=True):
                context.set(signal, int(value))
            found.append(context.get(result))
            await context.tick()

    simulator = Simulator(m)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    return found[stages.depth :]


def test_multiples_round_as_float32_products_do():
    factors = np.float32([1, 0.5, 2**-6, 0, *2 ** np.random.default_rng(0).uniform(-6, 0, 200)])
    rows = [(float(factor) * ONE, times == 0) for factor in factors for times in range(14)]
    expected = np.outer(factors, np.arange(14, dtype=np.float32)).astype(float) * ONE
    assert through(multiples, (30, 1), rows) == expected.ravel().tolist()


def test_a_sum_near_a_half_rounds_as_it_does_in_float32():
    rng = np.random.default_rng(0)
    half, b = rng.integers(-18, 18, 4000) + 0.5, (rng.choice([-1, 1], 4000) * 2 ** rng.uniform(-6, 3.7, 4000))
    a = (half - b).astype(np.float32)
    b = (half - a + rng.integers(-3, 4, 4000) * np.spacing(np.float32(half)) / 4).astype(np.float32)
    a, b = (each[(abs(a) < 13) & (abs(a) > 2**-6) & (abs(b) > 2**-6)] for each in (a, b))
    rows = list(zip(abs(a).astype(float) * ONE, abs(b).astype(float) * ONE, a < 0, b < 0, strict=True))
    assert (np.rint(a + b) != np.rint(a.astype(float) + b)).sum() > 50  # One rounding would not do.
    assert through(nearest_pixel, (33, 33, 1, 1), rows) == np.rint(a + b).tolist()
