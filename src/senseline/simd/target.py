"""The processor that Numba compiles for: the host, unless NUMBA_CPU_NAME or NUMBA_CPU_FEATURES say so."""

import llvmlite.binding as llvm
from numba import config
from numba.core.codegen import get_host_cpu_features

CPU_NAME: str = config.CPU_NAME or llvm.get_host_cpu_name()
FEATURE_LIST: str = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(name[1:] for name in FEATURE_LIST.split(",") if name.startswith("+"))

_BYTE_ADDITION = """
define void @probe(ptr %p) {
  %v = load <64 x i8>, ptr %p
  %sum = add <64 x i8> %v, %v
  store <64 x i8> %sum, ptr %p
  ret void
}
"""


def _vector_bytes() -> int:
    """Ask LLVM which registers it adds bytes in: a processor's name implies features that no list shows."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(cpu=CPU_NAME, features=FEATURE_LIST)
    assembly = machine.emit_assembly(llvm.parse_assembly(_BYTE_ADDITION))
    return 64 if "%zmm" in assembly else 32 if "%ymm" in assembly else 16


#: Bytes in a vector.
WIDTH = _vector_bytes()
#: Which forms of the operations are in use.
FORMS = {64: "AVX-512", 32: "AVX2", 16: "portable"}[WIDTH]
#: Bytes that one `lookup` index can reach.
WINDOW = 64 if WIDTH == 64 and "avx512vbmi" in FEATURES else 16
#: Whether one instruction squeezes chosen bytes together.
HAS_BYTE_COMPRESS = WIDTH == 64 and "avx512vbmi2" in FEATURES
#: Whether one instruction adds four products of bytes.
HAS_VNNI = {64: "avx512vnni", 32: "avxvnni", 16: ""}[WIDTH] in FEATURES
