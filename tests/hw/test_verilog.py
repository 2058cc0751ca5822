"""The Verilog writer: its modules and names, lint, and its meaning against Amaranth's own simulator."""

import operator
import re
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest
from amaranth.hdl import Array, Cat, ClockDomain, ClockSignal, Module, Mux, ResetSignal, Signal, signed
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator
from hardware import check, lint, needs_verilator
from support import needs_compiler, noise

from senseline import hw
from senseline.catalogue import CORES
from senseline.datasheet.extract import amaranth_internals
from senseline.hw.blocks import streams
from senseline.hw.design import block_module, elaborate
from senseline.orb.rtl import FastCore, OrbCore

BINARY = "add sub mul floordiv mod and_ or_ xor eq ne lt le gt ge"
RESULT_BYTES = 160


class Everything(wiring.Component):
    """Each of Amaranth's operators, statements and kinds of memory port, on the bytes of a word."""

    i: In(stream.Signature(streams.beat(32)))
    o: Out(stream.Signature(streams.beat(8 * RESULT_BYTES)))

    def operators(self, a, b, c):
        for x in (a, a.as_signed()):
            for y in (b[:5], b[:5].as_signed()):
                yield from (getattr(operator, name)(x, y) for name in BINARY.split())
                yield from (Mux(c[0], x, y), ((x + y) >> 1) - c, (x * y + c)[3:7], (x - y)[:4] < c)
            yield from (-x, ~x, abs(x), x << c[:2], x >> c[:4], (x >> c[:3]) + c, x.any(), x.all(), x.xor())
            yield from (x >= 0, x <= 255, x < -3, x * -5, x // 3, x % 7)
        yield from (Cat(a, b).bit_select(c[:4], 3), Cat(a, b).word_select(c[:2], 5), a.matches("1--0--1-", 3))
        yield Array([a, b, 7, a + b, -1])[c[:3]]

    def memories(self, m, a, b, c, moves):
        m.submodules.ram = ram = memory.Memory(shape=16, depth=8, init=[1, 2, 3])
        m.submodules.rom_squares = rom = memory.Memory(shape=signed(9), depth=4, init=[0, -1, 4, -9])
        write = ram.write_port(granularity=8)
        m.d.comb += [write.addr.eq(a), write.data.eq(Cat(b, c)), write.en.eq(Mux(moves, a[6:], 0))]
        ports = [ram.read_port(), ram.read_port(transparent_for=[write]), rom.read_port()]
        for port in ports:
            m.d.comb += [port.addr.eq(b + c), port.en.eq(moves)]
        direct = ram.read_port(domain="comb")
        m.d.comb += direct.addr.eq(c)
        # What a port has before its first read is not defined.
        read = Signal()
        m.d.sync += read.eq(read | moves)
        return [direct.data, *(Mux(read, port.data, 0) for port in ports)]

    def statements(self, m, a, b, c, moves):
        table = Signal(signed(7))
        with m.Switch(a[:4]):
            for case in range(9):
                with m.Case(case):
                    m.d.comb += table.eq(case * case - 20)
            with m.Case(10, 12):
                m.d.comb += table.eq(b)
        masked = Signal(8, init=9)
        with m.Switch(b[:3]):
            for pattern, value in (("1-0", a), ("01-", c), ("001", a ^ c)):
                with m.Case(pattern):
                    m.d.comb += masked.eq(value)
        logic = Signal(8, init=5)  # The name is a keyword.
        with m.If(moves), m.FSM():
            with m.State("one"), m.If(a[0]):
                m.d.sync += logic[2:5].eq(b)
                m.next = "two"
            with m.State("two"):
                m.d.sync += logic.eq(logic + c)
                with m.If(b[0]):
                    m.next = "one"
                with m.Elif(b[1]):
                    m.d.sync += logic.bit_select(c[:3], 1).eq(0)
                    m.next = "three"
            with m.State("three"):
                m.next = "one"
        m.domains.cleared = cleared = ClockDomain(async_reset=True, local=True)
        m.d.comb += [cleared.clk.eq(ClockSignal()), cleared.rst.eq(ResetSignal())]
        count = Signal(4, init=3)
        m.d.cleared += count.eq(count + moves)
        return [table, masked, logic, count]

    def elaborate(self, platform):
        m = Module()
        a, b, c = (self.i.payload.data.word_select(index, 8) for index in range(3))
        moves = self.i.valid & self.i.ready
        results = Cat(
            *self.operators(a, b, c), self.memories(m, a, b, c, moves), self.statements(m, a, b, c, moves)
        )
        assert len(results) <= 8 * RESULT_BYTES
        m.d.comb += self.i.ready.eq(~self.o.valid | self.o.ready)
        with m.If(self.i.ready):
            m.d.sync += [self.o.valid.eq(self.i.valid), self.o.payload.data.eq(results)]
        return m


@dataclass(frozen=True, kw_only=True)
class EverythingCore(hw.Core):
    name = "everything"

    def create(self):
        return Everything()

    def examples(self):
        words, results, component = noise(400, 4), [], Everything()
        words[::5] = np.random.default_rng(0).choice([0, 1, 16, 127, 128, 255], (80, 4))

        async def bench(context):
            context.set(component.i.valid, 1)
            context.set(component.o.ready, 1)
            for word in [*words, *words]:
                context.set(component.i.payload.data, int.from_bytes(word, "little"))
                await context.tick()
                results.append(list(context.get(component.o.payload.data).to_bytes(RESULT_BYTES, "little")))

        simulator = Simulator(component)
        simulator.add_clock(1e-6)
        simulator.add_testbench(bench)
        simulator.run()
        never = np.zeros(len(results), bool)
        return [
            hw.Trial(
                hw.Beats(np.vstack([words, words]), never, never), hw.Beats(np.uint8(results), never, never)
            )
        ]


@needs_compiler
def test_the_verilog_means_what_amaranth_does():
    check(EverythingCore(), EverythingCore().examples(), accept=[1, 1, 0])


@pytest.mark.skipif(not shutil.which("iverilog"), reason="Icarus Verilog is not installed")
def test_it_means_the_same_to_icarus(tmp_path):
    design, bench, *_ = hw.export(EverythingCore(), tmp_path)
    # This core remembers, so a second round would give other results.
    bench.write_text(bench.read_text().replace("ROUNDS = 2", "ROUNDS = 1"))
    subprocess.run(["iverilog", "-g2005", "-o", "bench", design, bench], cwd=tmp_path, check=True)
    assert subprocess.check_output(["vvp", "bench"], cwd=tmp_path, text=True).startswith("PASS")


@needs_verilator
@pytest.mark.parametrize("kind", [*(entry.kind for entry in CORES.values()), EverythingCore])
def test_plain_lint_passes_with_no_waivers(kind, tmp_path):
    text = elaborate(kind()).verilog
    (tmp_path / "design.v").write_text(text)
    assert lint(tmp_path / "design.v") == ""
    assert not re.search(r"verilator|lint_off|\b_\d+_\b|\\", text)


@pytest.mark.parametrize("name", CORES)
def test_each_block_is_a_module(name):
    core = CORES[name].kind()
    modules = re.findall(r"^module (\w+)", elaborate(core).verilog, re.M)
    paths = [block.path for block in amaranth_internals.hierarchy(core.create()).walk()]
    assert modules[0] == f"senseline_{name}"
    assert set(modules) >= {block_module(modules[0], path) for path in paths}


def test_signals_keep_their_names():
    text = elaborate(FastCore()).verilog
    assert "senseline_fast_scores_queue queue (" in text
    assert re.search(r"if \(write\) written <= written \+ \d'd1;", text)
    assert "reg [10:0] o_payload_place_x = 11'd0;" in text


def test_states_have_names_and_every_module_a_comment(tmp_path):
    text = hw.export(OrbCore(max_width=96, max_height=96), tmp_path)[0].read_text()
    assert "under the MIT licence" in text[:500]
    assert "PHASE_DIVIDE" in text and not re.search(r"phase_state (<=|==) \d", text)
    assert all(line.startswith("//") for line in re.findall(r"^(.*)\nmodule ", text, re.M))
