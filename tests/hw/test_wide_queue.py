"""The queue for wide words behaves as the plain one, whose handshake is proved."""

import random

import pytest
from amaranth.hdl import Module
from amaranth.sim import Simulator

from senseline.hw.blocks.pipeline import Slack, WideQueue


@pytest.mark.parametrize("bits", [23, 24, 25, 100])
def test_it_equals_the_plain_queue_clock_for_clock(bits):
    m, chance, sent = Module(), random.Random(bits), []
    plain, wide = m.submodules.plain, m.submodules.wide = Slack(bits), Slack(bits, WideQueue)

    async def bench(context):
        for clock in range(400):
            word, offers = chance.getrandbits(bits), chance.random() < 0.7
            accepts = chance.random() < (0.9 if clock // 50 % 2 else 0.2)  # It fills and drains by turns.
            for block in (plain, wide):
                context.set(block.i.payload, word)
                context.set(block.i.valid, offers)
                context.set(block.o.ready, accepts)
            first, second = (
                [context.get(port) for port in (block.i.ready, block.o.valid, block.o.payload)]
                for block in (plain, wide)
            )
            assert first == second
            sent.append(first[1] and accepts)
            await context.tick()

    simulator = Simulator(m)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    assert sum(sent) > 100
