"""Any target can be given, whatever the processor is."""

import re

import llvmlite.binding as llvm
import pytest
from llvmlite import ir
from support import python

from senseline import targets
from senseline.simd import forms, host
from senseline.simd.emitter import Emitter


@pytest.mark.parametrize(
    ("name", "instruction"),
    [
        ("portable", "pmaddwd"),
        ("avx2", "vpmaddwd.*ymm"),
        ("avx2-vnni", "vpdpbusd.*ymm"),
        ("avx512", "vpmaddwd.*zmm"),
        ("avx512-vbmi", "vpdpbusd.*zmm"),
        ("neon", "smull"),
        ("neon-dotprod", "sdot"),
    ],
)
def test_each_target_has_its_own_form(name, instruction):
    target = targets.TARGETS[name]
    words, data = (ir.VectorType(ir.IntType(8 * size), target.instructions.width // size) for size in (4, 1))
    function = ir.Function(ir.Module(), ir.FunctionType(words, [words, data, data]), "probe")
    emit = Emitter(ir.IRBuilder(function.append_basic_block()))
    emit.builder.ret(forms.of(target).dot_quads(emit, *function.args))
    llvm.initialize_all_targets(), llvm.initialize_all_asmprinters()
    triple, processor = "x86_64-linux-gnu", {16: "x86-64", 32: "x86-64-v3", 64: "x86-64-v4"}[data.count]
    if target.instructions == targets.NEON:
        triple, processor = "aarch64-linux-gnu", "generic"
    features = ",".join(f"+{each}" for each in target.extensions)
    machine = llvm.Target.from_triple(triple).create_target_machine(processor, features)
    assert re.search(instruction, machine.emit_assembly(llvm.parse_assembly(str(function.module))))


@pytest.mark.parametrize(
    ("triple", "processor", "features", "name"),
    [
        ("aarch64-linux-gnu", "cortex-a72", "", "neon"),
        ("aarch64-linux-gnu", "cortex-a76", "", "neon-dotprod"),
        ("aarch64-linux-gnu", "cortex-a76", "-dotprod", "neon"),
        ("aarch64-linux-gnu", "generic", "+dotprod", "neon-dotprod"),
        ("arm64-apple-darwin", "apple-m1", "", "neon-dotprod"),
        ("x86_64-linux-gnu", "nehalem", "", "portable"),
        ("x86_64-linux-gnu", "haswell", "", "avx2"),
        ("x86_64-linux-gnu", "skylake-avx512", "", "avx512"),
        ("x86_64-linux-gnu", "cascadelake", "+avx512vnni", "avx512-vnni"),
        ("x86_64-linux-gnu", "cannonlake", "+avx512vbmi", "avx512"),
    ],
)
def test_a_processor_gets_its_best_target(triple, processor, features, name):
    llvm.initialize_all_targets(), llvm.initialize_all_asmprinters()
    assert host.target_of(triple, processor, features) == targets.TARGETS[name]


def test_a_target_is_given_once_before_the_kernels():
    script = """
from senseline import targets
targets.select("portable")
from senseline import simd
try:
    targets.select("avx2")
except RuntimeError as error:
    print(simd.WIDTH, error)
"""
    assert python("-c", script).stdout.startswith("16 this process compiles for portable already")


def test_a_target_that_the_processor_lacks_is_refused_before_it_runs():
    script = """
import numpy as np
from senseline import backends, orb
try:
    orb.fast(np.zeros((9, 9), np.uint8))
except backends.Unavailable as error:
    print(error)
"""
    done = python("-c", script, SENSELINE_TARGET="avx512", NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    assert done.stdout == "the target is AVX-512, and this processor has only portable\n"
