"""All that the vector layer takes from Numba beyond its documented interface for extensions.

``tests/test_internals.py`` tries each of these, so that an upgrade of Numba which breaks one says so.
"""

import pickle
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba.core import codegen, serialize
from numba.core.codegen import get_host_cpu_features as host_features
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock as compiler_lock
from numba.core.registry import cpu_target
from numba.core.types import Function
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.misc.appdirs import AppDirs

__all__ = [
    "BARE",
    "StageCompiler",
    "compiler_lock",
    "declare",
    "dump",
    "entry_point",
    "host_features",
    "restore",
    "unoptimised_code",
    "user_cache",
]

#: A function with these options uses no runtime, so it can neither allocate nor count references.
BARE = {"_nrt": False, "no_cfunc_wrapper": True}


def declare(function: Any, rule: Callable[..., Any]) -> None:
    """Give `function` the result type that `rule` gives its argument types, with constants as literals."""

    class Template(AbstractTemplate):
        key = function
        prefer_literal = True

        def generic(self, args: tuple[Any, ...], keywords: Any) -> Any:
            result = None if keywords else rule(*args)
            return None if result is None else signature(result, *args)

    infer_global(function, Function(Template))


def entry_point(dispatcher: Any) -> Callable[..., Any]:
    """Return the code of a function that has one signature, without the check of its arguments' types."""
    [result] = dispatcher.overloads.values()
    return result.entry_point


def dump(dispatcher: Any) -> bytes:
    """Return the machine code of a Numba function that has been compiled for one signature."""
    [result] = dispatcher.overloads.values()
    return serialize.dumps(result._reduce())


def restore(dispatcher: Any, code: bytes) -> None:
    """Give a Numba function the code that `dump` returned."""
    dispatcher.add_overload(CompileResult._rebuild(dispatcher.targetctx, *pickle.loads(code)))


def user_cache() -> Path:
    """Return Numba's folder in the user's cache."""
    return Path(AppDirs(appname="numba", appauthor=False).user_cache_dir)


class _Unfinished(codegen.JITCodeLibrary):
    """A library that stays as LLVM code, to be linked into others. It cannot be run itself."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def add_ir_module(self, module: ir.Module) -> None:
        for function in module.functions:
            # Stages that are merged into one function compete for registers, which costs up to a third.
            is_stage = function.name.startswith("_ZN9senseline") and not function.is_declaration
            if is_stage and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class StageCompiler(Compiler):
    """Compiles a function that only compiled code calls, and leaves the finishing to its kernel.

    Numba would optimise it and make machine code, and then again within each caller and caller's caller.
    """

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def unoptimised_code(exports: dict[str, tuple[Any, tuple[Any, ...]]]) -> str:
    """Return LLVM code, for no processor yet, with a C function for each name's routine and argument types.

    Nothing that this process compiles afterwards can be run.
    """
    context = cpu_target.target_context
    with compiler_lock:
        context.refresh()
        context.codegen()._library_class = _Unfinished  # This reaches Numba's own functions too.
        _Unfinished._optimize_functions = lambda self, module: setattr(
            module, "data_layout", self._codegen._data_layout
        )
        library, module = context.codegen().create_library("exports"), context.create_module("exports")
        for name, (dispatcher, kinds) in exports.items():
            dispatcher.compile(kinds)
            compiled = dispatcher.overloads[kinds]
            library.add_linking_library(compiled.library)
            result = compiled.signature.return_type
            declared = ir.FunctionType(context.get_value_type(result), map(context.get_value_type, kinds))
            outer, inner = (
                ir.Function(module, declared, name),
                context.declare_function(module, compiled.fndesc),
            )
            builder = ir.IRBuilder(outer.append_basic_block())
            # Routines raise nothing, so the status that comes with the result is dropped.
            builder.ret(context.call_conv.call_function(builder, inner, result, kinds, outer.args)[1])
        library.add_ir_module(module)
        library.finalize()
        return library.get_llvm_str()
