"""The Verilog writer as a compiler, against Amaranth's simulator and against Yosys's own writer."""

import operator
import random
import re
import shutil
import subprocess
from functools import cache

import pytest
from amaranth.hdl import Array, Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator
from hardware import lint, needs_verilator

from senseline import hw
from senseline.catalogue import CORES
from senseline.doa.rtl import MusicCore
from senseline.hw import tools
from senseline.hw.design import elaborate, from_component, to_verilog
from senseline.orb.rtl import FastCore, OrbCore

pytestmark = pytest.mark.skipif(not shutil.which("iverilog"), reason="Icarus Verilog is not installed")
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.xor]
BINARY = [*ARITHMETIC, operator.and_, operator.or_, operator.eq, operator.ne, operator.lt, operator.ge]
NAMES = ["x", "x", "reg", "table", "config", "9lives", "a.b", "wire", "état", "x_1", "PHASE_A", "_"]
BLOCKS, CLOCKS = 8, 150


class Block(wiring.Component):
    """Random logic, registers, a memory, a state machine and perhaps another such block. */ `define"""

    given: In(24)
    result: Out(96)

    def __init__(self, seed, depth=1):
        self.seed, self.depth = seed, depth
        super().__init__()

    def value(self, depth=2):
        rng = self.rng
        if not depth or rng.random() < 0.15:
            return Const(rng.randint(-9, 40)) if rng.random() < 0.1 else rng.choice(self.values)
        a, b, c = (self.value(depth - 1) for _ in range(3))
        low, few = rng.randrange(len(a)), b[: rng.randint(1, 3)]
        forms = [
            *[lambda: rng.choice(BINARY)(a, b)] * 6,
            lambda: rng.choice(
                [operator.neg, operator.invert, abs, Value.any, Value.all, Value.xor, Value.as_signed]
            )(a),
            lambda: rng.choice([operator.lshift, operator.rshift])(a, few),
            lambda: rng.choice([Value.rotate_left, Value.shift_left, Value.replicate])(a, rng.randint(1, 3)),
            # Amaranth's simulator leaves stray bits above some values, and a sum clears them.
            lambda: rng.choice([Value.bit_select, Value.word_select])(a + 0, few, rng.randint(1, 4)),
            lambda: a[low : rng.randint(low + 1, len(a))],
            lambda: Mux(c[:2], a, b),
            lambda: Cat(a, c[0], b),
            lambda: Value.cast(Array([a, c, 5])[few]),
        ]
        return made if len(made := rng.choice(forms)()) <= 40 else made[:40]

    def signal(self, **options):
        rng = self.rng
        if rng.random() < 0.3:
            layout = data.StructLayout({"a": rng.randint(1, 6), "b": Shape(4, signed=True), "c": 3})
            whole = Signal(layout, name=rng.choice(NAMES), init={"b": rng.randint(-8, 7)}, **options)
            return [whole.a, whole.b, whole.c, whole.as_value()]
        shape = Shape(rng.randint(2, 12), rng.random() < 0.4)
        return [Signal(shape, name=rng.choice(NAMES), init=rng.randint(0, 1), **options)]

    def statements(self, m, domain, targets, depth=2):
        rng = self.rng
        for _ in range(rng.randint(1, 2)):
            kind = rng.randrange(4) if depth else 3
            if kind == 0:
                for branch in [m.If, m.Elif][: rng.randint(1, 2)]:
                    with branch(self.value(1)[0]):
                        self.statements(m, domain, targets, depth - 1)
            elif kind == 1:
                with m.Switch(Cat(self.value(1), 0, 0)[:3]):
                    for patterns in rng.sample([(0,), (3, 5), ("1-0",), ("-1-",), (7,), ("---",)], 3):
                        with m.Case(*patterns):
                            self.statements(m, domain, targets, depth - 1)
            else:
                target = rng.choice(targets)
                parts = [
                    target,
                    target,
                    target[rng.randrange(len(target)) :],
                    target.bit_select(self.value(0)[:2], 2),
                ]
                m.d[domain] += rng.choice(parts).eq(self.value())

    def ram(self, m):
        rng, depth = self.rng, self.rng.choice([1, 2, 4, 8])
        contents = rng.choice([[], [0] * depth, [rng.randrange(256) for _ in range(depth)]])
        m.submodules[rng.choice(NAMES)] = ram = memory.Memory(shape=8, depth=depth, init=contents)
        writes = [ram.write_port(granularity=rng.choice([None, 4]))] * (rng.random() < 0.8)
        late, direct = (
            ram.read_port(transparent_for=writes[: rng.randint(0, 1)]),
            ram.read_port(domain="comb"),
        )
        for port in [*writes, late, direct]:
            m.d.comb += port.addr.eq(self.value(1))
        m.d.comb += [each.eq(self.value(1)) for port in [*writes] for each in (port.data, port.en)]
        m.d.comb += late.en.eq(self.value(1))
        # What a port has before its first read is not defined.
        has_read = Signal(reset_less=True)
        m.d.sync += has_read.eq(has_read | late.en)
        return [direct.data, Mux(has_read, late.data, 0)]

    def elaborate(self, platform):
        m, self.rng = Module(), (rng := random.Random(self.seed))
        registers = [part for _ in range(4) for part in self.signal(reset_less=rng.random() < 0.4)]
        self.values = [
            self.given[:8],
            self.given[8:15].as_signed(),
            self.given[15],
            self.given[16:],
            *registers,
        ]
        for _ in range(3):
            self.statements(m, "comb", wires := self.signal())
            self.values += wires
        self.values += self.ram(m)
        if self.depth:
            m.submodules.inner = inner = Block(self.seed + 0.5, 0)
            m.d.comb += inner.given.eq(Cat(self.value(), self.given))
            self.values.append(inner.result[:12] ^ inner.result[48:60])
        self.statements(m, "sync", registers)
        states = ["a", "b b", "default"][: rng.randint(1, 3)]
        with m.FSM(name="phase", init=rng.choice(states)) as machine:
            for state in states:
                with m.State(state), m.If(self.value(1)[0]):
                    self.statements(m, "sync", registers, 1)
                    m.next = rng.choice(states)
        seen = Cat(machine.ongoing("a"), *self.values[4:], self.value(3), self.value(3))
        for low in range(0, len(seen), 96):
            seen = Cat(seen[:96] ^ seen[96:192], seen[192:]) if low else seen
        m.d.comb += self.result.eq(seen)
        return m


class Blocks(wiring.Component):
    config: In(24)
    output: Out(96 * BLOCKS)

    def __init__(self, seed):
        self.seed = seed
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        for number in range(BLOCKS):
            m.submodules[f"block_{number}"] = block = Block(BLOCKS * self.seed + number)
            m.d.comb += [block.given.eq(self.config), self.output.word_select(number, 96).eq(block.result)]
        return m


def icarus(folder, *files):
    subprocess.run(["iverilog", "-g2005", "-o", "bench", *files], cwd=folder, check=True)
    return subprocess.check_output(["vvp", "-n", "bench"], cwd=folder, text=True)


def in_amaranth(seed, words):
    top, results = Blocks(seed), []

    async def bench(context):
        for word in words:
            context.set(top.config, word)
            results.append(f"{context.get(top.output):0{24 * BLOCKS}x}")
            await context.tick()

    simulator = Simulator(top)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return results


@cache
def verilog_of(seed):
    rtlil = from_component(FastCore(), "blocks", Blocks(seed), "Random blocks.").rtlil
    return to_verilog("blocks", rtlil, ["clk", "rst", "config", "output"])


@pytest.mark.parametrize("seed", range(4))
def test_random_designs_do_in_icarus_what_they_do_in_amaranth(seed, tmp_path):
    rng = random.Random(seed)
    words = [rng.getrandbits(24) & rng.choice([-1, -1, 0x0F0F0F, 0]) for _ in range(CLOCKS)]
    steps = " ".join(f'x = {word}; #1 $display("%h", y); c = 1; #1 c = 0;' for word in words)
    (tmp_path / "blocks.v").write_text(verilog_of(seed))
    (tmp_path / "bench.v").write_text(
        f"module bench; reg c = 0; reg [23:0] x; wire [{96 * BLOCKS - 1}:0] y; blocks u(c, 1'b0, x, y);\n"
        f"initial begin {steps} end endmodule"
    )
    found, expected = icarus(tmp_path, "blocks.v", "bench.v").split(), in_amaranth(seed, words)
    assert len(set(expected)) > CLOCKS // 2
    for clock, rows in enumerate(zip(found, expected, strict=True)):
        ours, theirs = (re.findall(".{24}", row)[::-1] for row in rows)
        assert ours == theirs, f"at clock {clock}"


SMALL_BUILDS = {name: entry.kind for name, entry in CORES.items()} | {
    "orb": lambda: OrbCore(max_width=96, max_height=96),
    "orb-8": lambda: OrbCore(max_width=96, max_height=96, pixels_per_clock=8),
    "music": lambda: MusicCore(sensors=3, samples=5, points=6, region=2),
    "music-paced": lambda: MusicCore(sensors=3, samples=5, points=16, region=2, clocks=200, bearings=True),
}


@needs_verilator
@pytest.mark.parametrize("name", SMALL_BUILDS)
def test_a_core_is_clock_for_clock_what_yosys_itself_writes(name, tmp_path):
    """Both run in the exported testbench, which stalls at random. All outputs are compared in each clock."""
    design, (ours, bench, *_) = elaborate(core := SMALL_BUILDS[name]()), hw.export(core, tmp_path)
    (tmp_path / "theirs.il").write_text(elaborate(core, "theirs").rtlil)
    tools.yosys(
        tmp_path, "read_rtlil theirs.il", "proc -norom", "memory_collect", "write_verilog -noattr theirs.v"
    )
    pins = ", ".join(f".{port}({port}{'_2' * (port in design.outputs)})" for port in design.ports)
    wires = " ".join(f"wire [{bits - 1}:0] {port}_2;" for port, bits in design.outputs.items())
    differs = " || ".join(f"{port} != {port}_2" for port in design.outputs)
    twin = (
        f'{wires} theirs twin({pins}); always @(posedge aclk) if ({differs}) $fatal(1, "DIFFERS");\nendmodule'
    )
    bench.write_text(bench.read_text().replace("endmodule", twin))
    options = [
        "--binary",
        "--timing",
        "-Wno-fatal",
        "-Wno-lint",
        "--x-assign",
        "0",
        "--x-initial",
        "0",
        "-o",
        "bench",
    ]
    quickly = ["-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0"]
    subprocess.run(
        ["verilator", *options, *quickly, ours, "theirs.v", bench],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    assert subprocess.check_output(["obj_dir/bench"], cwd=tmp_path, text=True).startswith("PASS")


@needs_verilator
def test_random_designs_pass_lint(tmp_path):
    (tmp_path / "blocks.v").write_text(verilog_of(0))
    pointless = (
        "-Wno-CMPCONST",
        "-Wno-UNSIGNED",
        "-Wno-CASEOVERLAP",
    )  # Random logic has tests that never pass.
    assert lint(*pointless, "-Wno-UNOPTFLAT", tmp_path / "blocks.v") == ""
