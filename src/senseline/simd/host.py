"""The processor that Numba compiles for: this one, unless NUMBA_CPU_NAME or NUMBA_CPU_FEATURES say so."""

import re
from functools import cache

import llvmlite.binding as llvm
from numba import config

from senseline import targets
from senseline.simd.numba_internals import host_features


def _enabled(features: str) -> frozenset[str]:
    return frozenset(name[1:] for name in features.split(",") if name.startswith("+"))


CPU_NAME: str = config.CPU_NAME or llvm.get_host_cpu_name()
FEATURE_LIST: str = host_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = _enabled(FEATURE_LIST)

_PROBES = """
define void @add_bytes(ptr %p) {
  %v = load <64 x i8>, ptr %p
  %sum = add <64 x i8> %v, %v
  store <64 x i8> %sum, ptr %p
  ret void
}
define i32 @dot_bytes(<16 x i8> %a, <16 x i8> %b) {
  %wide_a = sext <16 x i8> %a to <16 x i32>
  %wide_b = sext <16 x i8> %b to <16 x i32>
  %products = mul <16 x i32> %wide_a, %wide_b
  %total = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %products)
  ret i32 %total
}
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
"""
_BY_REGISTER = {r"paddb.*%zmm": targets.AVX512, r"paddb.*%ymm": targets.AVX2, r"\.16b": targets.NEON}


def target_of(triple: str, processor: str, features: str) -> targets.Target:
    """Return the target that makes the most of a processor, which is given by LLVM's names.

    LLVM is asked which instructions it would use, since a processor's name implies unlisted features.
    """
    machine = llvm.Target.from_triple(triple).create_target_machine(processor, features)
    assembly = machine.emit_assembly(llvm.parse_assembly(_PROBES))
    found = next((each for line, each in _BY_REGISTER.items() if re.search(line, assembly)), targets.PORTABLE)
    present = _enabled(features) | ({"dotprod"} if "sdot" in assembly else set())
    return [each for each in targets.TARGETS.values() if each.runs_on(targets.Target(found, present))][-1]


@cache
def best_target() -> targets.Target:
    """Return the target that makes the most of this processor."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return target_of(llvm.get_process_triple(), CPU_NAME, FEATURE_LIST)
