"""Changing the width of a stream of packets."""

import random

import pytest
from amaranth.sim import Simulator

from senseline.hw.system.packets import Gearbox

SIZES = [(8, 1), (1, 8), (32, 4), (4, 32), (16, 20), (32, 12), (12, 8), (8, 33), (33, 32), (4, 3)]


def pieces(packets, size):
    return [
        {
            "data": int.from_bytes(packet[at : at + size], "little"),
            "keep": 2 ** len(packet[at : at + size]) - 1,
            "last": at + size >= len(packet),
        }
        for packet in packets
        for at in range(0, len(packet), size)
    ]


def shifted(packets, size_in, size_out, pauses):
    """Return the pieces that come out of a gearbox, and the clock of the last."""
    box, chance, given, made = Gearbox(size_in, size_out), random.Random(0), pieces(packets, size_in), {}

    async def drive(sim):
        for clock in range(10 * len(pieces(packets, min(size_in, size_out)))):
            sim.set(box.i.valid, bool(given) and (sim.get(box.i.valid) or chance.random() >= pauses))
            sim.set(box.i.payload, given[0] if given else {})
            sim.set(box.o.ready, chance.random() >= pauses)
            takes = sim.get(box.i.valid & box.i.ready)
            if sim.get(box.o.valid & box.o.ready):
                made[clock] = {name: sim.get(box.o.payload[name]) for name in ("data", "keep", "last")}
            await sim.tick()
            if takes:
                given.pop(0)
                sim.set(box.i.valid, 0)

    simulator = Simulator(box)
    simulator.add_clock(1e-8)
    simulator.add_testbench(drive)
    simulator.run()
    return list(made.values()), max(made)


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_packets_of_any_length_keep_their_bytes_under_stalls(sizes):
    chance = random.Random(1)
    lengths = [1, *(count * size + more for size in sizes for count in (1, 3) for more in (0, 1, size - 1))]
    packets = [chance.randbytes(length) for length in lengths]
    assert shifted(packets, *sizes, pauses=0.4)[0] == pieces(packets, sizes[1])


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_the_narrower_side_moves_in_every_clock(sizes):
    packets = [random.Random(2).randbytes(sizes[0] * sizes[1])] * 2
    assert shifted(packets, *sizes, pauses=0) == (pieces(packets, sizes[1]), 2 * max(sizes))
