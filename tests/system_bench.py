"""Driving a core's system wrapper from cocotb, with cocotbext-axi as an independent client.

A *scenario* is a plain function at the top level of a test file. It gets a `Host`, whose calls block while
simulated time passes, so it can run a driver that knows nothing of cocotb. `run` starts the simulator, in
which this file is cocotb's test module. That calls the scenario in a thread of its own.
"""

import inspect
import os
import pickle
import random
import runpy
import shutil
import sys
from pathlib import Path

import pytest

from senseline import hw

cocotb = pytest.importorskip("cocotb", reason="needs the dev extra")
axi = pytest.importorskip("cocotbext.axi", reason="needs the dev extra")

from cocotb.clock import Clock  # noqa: E402
from cocotb.task import bridge, resume  # noqa: E402
from cocotb.triggers import ClockCycles, with_timeout  # noqa: E402
from cocotb_tools.check_results import get_results  # noqa: E402
from cocotb_tools.runner import get_runner  # noqa: E402

_PERIOD_NS = 10


def _pauses(seed, share):
    """Yield whether to pause in each clock. A few pauses are long enough to fill the queues."""
    chance = random.Random(seed)
    while True:
        yield from [chance.random() < share] * (40 if chance.random() < 0.01 else 1)


class Host:
    """A processor with a DMA engine. Channels pause at random, and a call fails if it takes too long."""

    def __init__(self, dut, registers, pauses, timeout_cycles):
        self.dut, self.offsets, self._timeout_ns = dut, registers, timeout_cycles * _PERIOD_NS
        timing = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        self.source = axi.AxiStreamSource(axi.AxiStreamBus.from_prefix(dut, "s_axis"), **timing)
        self.sink = axi.AxiStreamSink(axi.AxiStreamBus.from_prefix(dut, "m_axis"), **timing)
        self.lite = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axi"), **timing)
        writes, reads = self.lite.write_if, self.lite.read_if
        channels = [writes.aw_channel, writes.w_channel, writes.b_channel, reads.ar_channel, reads.r_channel]
        for seed, channel in enumerate([self.source, self.sink, *channels] if pauses else []):
            channel.set_pause_generator(_pauses(seed, pauses))
        for part in (self.source, self.sink, writes, reads):
            part.log.setLevel("WARNING")

    @resume
    async def _call(self, function, *arguments):
        return await with_timeout(function(*arguments), self._timeout_ns, "ns")

    def send(self, packet, keep=None):
        """Queue the bytes of a packet, and return at once. `keep` has a 0 or a 1 for each byte."""
        self._call(self.source.send, axi.AxiStreamFrame(bytes(packet), tkeep=keep))

    def receive(self):
        """Wait for the next packet, and return its bytes."""
        return bytes(self._call(self.sink.recv).tdata)

    def read(self, register):
        """Return a register, given its name or its offset."""
        return self._call(self.lite.read_dword, self.offsets.get(register, register))

    def write(self, register, value, size=4):
        """Write `size` bytes, from a register's name or from an offset."""
        self._call(self.lite.write, self.offsets.get(register, register), value.to_bytes(size, "little"))

    @resume
    async def wait(self, cycles):
        """Wait until all packets are sent, then for `cycles` more. Return the level of ``irq``."""
        await with_timeout(self.source.wait(), self._timeout_ns, "ns")
        await ClockCycles(self.dut.aclk, cycles)
        return bool(self.dut.irq.value)


@cocotb.test()
async def play(dut):
    file, name, arguments, options = pickle.loads(Path(os.environ["SCENARIO"]).read_bytes())
    scenario = runpy.run_path(file)[name]
    dut.aresetn.value = 0
    Clock(dut.aclk, _PERIOD_NS, "ns").start(start_high=False)
    await ClockCycles(dut.aclk, 1)
    host = Host(dut, **options)
    await ClockCycles(dut.aclk, 2)
    dut.aresetn.value = 1
    await ClockCycles(dut.aclk, 2)
    await bridge(scenario)(host, *arguments)


def run(core, bits, folder, scenario, *arguments, pauses=0.3, timeout_cycles=100_000):
    """Export `core` with streams of `bits`, and fail unless ``scenario(host, *arguments)`` returns.

    The arguments are pickled. `pauses` is the share of clocks in which each channel pauses.
    """
    if not shutil.which("iverilog"):  # Debian's Verilator is too old for cocotb.
        pytest.skip("Icarus Verilog is not installed")
    design, *_, wrapper, _ = hw.export(core, folder, system=bits)
    registers = {register.name: register.offset for register in hw.registers(core)}
    options = {"registers": registers, "pauses": pauses, "timeout_cycles": timeout_cycles}
    job = folder / "scenario.pickle"
    job.write_bytes(pickle.dumps((inspect.getfile(scenario), scenario.__name__, arguments, options)))
    runner = get_runner("icarus")
    runner.build(
        sources=[design, wrapper],
        hdl_toplevel=wrapper.stem,
        build_dir=folder / "build",
        build_args=["-g2005"],
    )
    results = runner.test(
        test_module=__name__,
        hdl_toplevel=wrapper.stem,
        extra_env={"SCENARIO": str(job), "PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert get_results(results) == (1, 0)
