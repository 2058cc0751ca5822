# amaranth: UnusedElaboratable=no
"""Each use of another library's private parts. A failure here names the file to mend after an upgrade."""

import re
import subprocess
import sys

import numba
import numpy as np
import pytest


def test_simd_numba_internals_py_saves_and_restores_code():
    from senseline.simd import numba_internals

    def double(x):
        return 2 * x

    first, second = (numba.njit(double, **numba_internals.BARE) for _ in range(2))
    with numba_internals.compiler_lock:
        assert first(4) == 8
        numba_internals.restore(second, numba_internals.dump(first))
    second.disable_compile()
    assert second(5) == numba_internals.entry_point(second)(5) == 10
    assert "numba" in numba_internals.user_cache().parts
    assert re.fullmatch(r"([-+][\w.-]+,?)*", numba_internals.host_features())


def test_simd_numba_internals_py_finishes_a_stage_only_within_its_kernel():
    from senseline.simd import numba_internals

    options = {"pipeline_class": numba_internals.StageCompiler, "no_cpython_wrapper": True}
    double = numba.njit(lambda x: 2 * x, **options, **numba_internals.BARE)
    assert numba.njit(lambda x: double(x) + 1, **numba_internals.BARE)(4) == 9
    [stage] = double.overloads.values()
    assert stage.library.get_pointer_to_function(stage.fndesc.llvm_func_name) == 0


def test_simd_numba_internals_py_declares_a_rule_that_sees_literals():
    from senseline.simd import numba_internals

    def constant(value):
        raise NotImplementedError

    numba_internals.declare(constant, lambda kind: numba.int64 if hasattr(kind, "literal_value") else None)

    @numba.extending.lower_builtin(constant, numba.types.Any)
    def _(context, builder, call, values):
        return context.get_constant(numba.int64, call.args[0].literal_value + 1)

    assert numba.njit(lambda: constant(6))() == 7


def test_simd_numba_internals_py_gives_code_with_c_functions():
    """It spends the process, so this takes another."""
    script = """
import numba
from senseline.simd import numba_internals
double = numba.njit(lambda x: 2 * x, no_cpython_wrapper=True, **numba_internals.BARE)
print(numba_internals.unoptimised_code({"twice": (double, (numba.int64,))}))
"""
    code = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert re.search(r"define i64 @twice\(i64 ", code) and " mul " in code


@pytest.mark.gpu
def test_gpu_numba_cuda_internals_py_compiles_without_a_gpu_and_knows_the_calling_convention():
    pytest.importorskip("numba_cuda")
    from numba import cuda

    from senseline.gpu import numba_cuda_internals as internals

    inner = cuda.jit(lambda x: x + 1, device=True)

    def outer(array, scalar):
        array[0, 0] = inner(scalar)

    with internals.compiling_for((7, 5)):
        ptx, _ = cuda.compile_ptx(outer, (numba.int32[:, ::1], numba.int32), cc=(7, 5))
    declared = re.search(r"\.entry named\((.*?)\)", internals.with_entry_name(ptx, "named"), re.DOTALL)[1]
    given = internals.parameters((np.zeros((2, 3), np.int32), np.int32(1)))
    assert re.findall(r"\.param \.\w(\d+)", declared) == ["64"] * (len(given) - 1) + ["32"]


@pytest.mark.hardware
def test_datasheet_extract_amaranth_internals_py_finds_the_blocks_of_a_design():
    from amaranth.hdl import DomainRenamer, Elaboratable, Module

    from senseline.datasheet.extract import amaranth_internals

    class Block(Elaboratable):
        def __init__(self, inner=None):
            self.inner = inner

        def elaborate(self, platform):
            m = Module()
            if self.inner:
                m.submodules.inner = DomainRenamer("other")(self.inner)
            return m

    leaf = Block()
    top = Block(middle := Block(leaf))
    found = {block.path: block.component for block in amaranth_internals.hierarchy(top).walk()}
    assert found == {"": top, "inner": middle, "inner.inner": leaf}


@pytest.mark.hardware
def test_datasheet_extract_amaranth_internals_py_finds_what_drives_each_signal():
    from amaranth.hdl import Array, Cat, ClockSignal, Instance, Module, Signal
    from amaranth.lib.memory import Memory

    from senseline.datasheet.extract import amaranth_internals

    m, (a, b, c, d, e, f, g, h) = Module(), (Signal(2, name=name) for name in "abcdefgh")
    m.d.comb += [b.eq(a), Array([c, d])[a].eq(Cat(b[0], e.bit_select(f, 1)))]
    with m.If(a):
        m.d.sync += e.word_select(f, 1).eq(~b)
    m.submodules.table = table = Memory(shape=2, depth=4, init=[])
    read = table.read_port()
    m.submodules.cell = Instance("PRIMITIVE", i_clk=ClockSignal(), i_x=g, o_y=h, p_size=1)

    def found(block):
        return [
            (*("".join(sorted({each.name for each in side})) for side in driver[:2]), *driver[2:])
            for driver in block.drivers
        ]

    top = amaranth_internals.hierarchy(m)
    assert found(top) == [
        ("b", "a", False, True),
        ("cd", "abef", False, False),
        ("e", "abf", True, False),
        (read.data.name, read.addr.name + read.en.name, True, False),
    ]
    assert top.memories == {"table": (4, 2)}
    assert [(block.path, block.component.type, found(block)) for block in top.inside] == [
        ("cell", "PRIMITIVE", [("h", "g", False, False)])
    ]


@pytest.mark.hardware
def test_hw_amaranth_internals_py_names_states_and_purposes():
    from amaranth.hdl import Module
    from amaranth.lib import wiring

    from senseline.hw import amaranth_internals

    class Blinker(wiring.Component):
        lit: wiring.Out(1)

        def elaborate(self, platform):
            m = Module()
            with m.FSM():
                for state, following in (("dark", "bright"), ("bright", "dark")):
                    with m.State(state):
                        m.d.comb += self.lit.eq(state == "bright")
                        m.next = following
            return m

    text = amaranth_internals.to_rtlil(Blinker(), "blinker", "It blinks.")
    assert '"dark bright"' in text and re.search(r'"It blinks."\nmodule \\blinker', text)
