"""Compiling routines ahead of time, into an object file for any processor that the target's forms suit."""

import re
from typing import Any

import llvmlite.binding as llvm

from senseline.simd.current import TARGET
from senseline.simd.numba_internals import unoptimised_code
from senseline.simd.signatures import argument_types


def object_code(exports: dict[str, Any], triple: str, processor: str) -> bytes:
    """Return position-independent code that has each routine as a C function of that name.

    Their parameters are annotated with ``int`` (int64_t), ``float`` (double), or an alias such as `Bytes`.
    The functions are hidden, so a shared library does not export them. This spends the process: nothing that
    it compiles afterwards can be run.
    """
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    features = TARGET.least_processor()[1]
    machine = llvm.Target.from_triple(triple).create_target_machine(
        processor, features, opt=3, reloc="pic", codemodel="small"
    )
    code = unoptimised_code(
        {name: (routine, argument_types(routine.py_func)) for name, routine in exports.items()}
    )
    if "-p:32:" in str(machine.target_data):
        # The text was laid out for this processor, where whatever holds a pointer is aligned to 8 bytes.
        code = re.sub(r"(?m)^( +(?:%\S+ = load|store) (?!atomic).*), align 8\b", r"\1, align 4", code)
    module = llvm.parse_assembly(code)
    module.triple, module.data_layout = triple, str(machine.target_data)
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name in exports:
            symbol.visibility = "hidden"
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.slp_vectorization = False  # The vectors are explicit, and Numba leaves this off too.
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)
