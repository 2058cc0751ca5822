"""Compiling routines ahead of time, into an object file for any processor that the target's forms suit."""

import inspect
from collections.abc import Callable
from typing import Any, get_args

import llvmlite.binding as llvm
import numpy as np
from numba import from_dtype, types

from senseline.simd.current import TARGET
from senseline.simd.numba_internals import unoptimised_code
from senseline.simd.types import PointerType


def _argument_types(routine: Any) -> tuple[types.Type, ...]:
    scalars = {int: types.int64, float: types.float64}
    hints = (each.annotation for each in inspect.signature(routine.py_func).parameters.values())
    return tuple(scalars.get(hint) or PointerType(from_dtype(np.dtype(get_args(hint)[1]))) for hint in hints)


def object_code(exports: dict[str, Callable[..., int]], triple: str, processor: str) -> bytes:
    """Return position-independent code that has each routine as a C function of that name.

    Their parameters are annotated with ``int`` (int64_t), ``float`` (double), or an alias such as `Bytes`.
    The functions are hidden, so a shared library does not export them. This spends the process: nothing that
    it compiles afterwards can be run.
    """
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    features = ",".join(f"+{name}" for name in sorted(TARGET.extensions))
    machine = llvm.Target.from_triple(triple).create_target_machine(
        processor, features, opt=3, reloc="pic", codemodel="small"
    )
    module = llvm.parse_assembly(
        unoptimised_code({name: (routine, _argument_types(routine)) for name, routine in exports.items()})
    )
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
