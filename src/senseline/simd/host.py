"""The processor that Numba compiles for: this one, unless NUMBA_CPU_NAME or NUMBA_CPU_FEATURES say so."""

from functools import cache

import llvmlite.binding as llvm
from numba import config

from senseline import targets
from senseline.simd.numba_internals import host_features

CPU_NAME: str = config.CPU_NAME or llvm.get_host_cpu_name()
FEATURE_LIST: str = host_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(name[1:] for name in FEATURE_LIST.split(",") if name.startswith("+"))

_BYTE_ADDITION = """
define void @probe(ptr %p) {
  %v = load <64 x i8>, ptr %p
  %sum = add <64 x i8> %v, %v
  store <64 x i8> %sum, ptr %p
  ret void
}
"""
_BY_REGISTER = {"%zmm": targets.AVX512, "%ymm": targets.AVX2}


@cache
def best_target() -> targets.Target:
    """Return the target that makes the most of this processor.

    LLVM is asked which registers it adds bytes in, since a processor's name implies unlisted features.
    """
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(CPU_NAME, FEATURE_LIST)
    assembly = machine.emit_assembly(llvm.parse_assembly(_BYTE_ADDITION))
    found = next((each for name, each in _BY_REGISTER.items() if name in assembly), targets.PORTABLE)
    useful = {
        name for each in targets.TARGETS.values() if each.instructions == found for name in each.extensions
    }
    return targets.Target(found, FEATURES & useful)
