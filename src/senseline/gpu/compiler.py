"""Compiling a Python function to GPU machine code, which needs no GPU. The code is cached on disk."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np

from senseline._base import cache
from senseline.backends import Unavailable
from senseline.gpu import numba_cuda_internals
from senseline.gpu.runtime import cuda

# Teams within a warp need its lanes to be scheduled independently, and CUDA 13 supports nothing older.
_OLDEST = 75
_REGISTERS = 65_536  # A multiprocessor has this many.
_log = logging.getLogger("senseline")


class Source(NamedTuple):
    """A kernel's function, the threads in its block, and what to call it while it compiles."""

    function: Callable[..., None]
    threads: int
    title: str
    constants: tuple[int, ...]  # The values that a closure was made with.
    registers: int = 0  # Each thread keeps to this many, so that more blocks run at once. 0 sets no limit.
    since: int = 0  # It needs this compute capability.


def describe(argument: Any) -> Any:
    """Return what the compiler needs to know of an array, a NumPy scalar, or a named tuple of those."""
    if isinstance(argument, tuple):
        return type(argument), tuple(map(describe, argument))
    if isinstance(argument, np.generic):
        return (argument.dtype,)
    return argument.dtype, argument.ndim, "C" if argument.flags.c_contiguous else "A"


def _numba_type(described: Any) -> Any:
    first, *rest = described
    if not isinstance(first, np.dtype):
        return numba.types.BaseTuple.from_types(list(map(_numba_type, rest[0])), first)
    return numba.types.Array(numba.from_dtype(first), *rest) if rest else numba.from_dtype(first)


def to_ptx(source: Source, signature: tuple[Any, ...], capability: int) -> str:
    """Return self-contained PTX for a compute `capability` such as 90. Its entry has the function's name."""
    types = tuple(map(_numba_type, signature))
    cc = divmod(capability, 10)
    blocks = (_REGISTERS // (source.registers * source.threads),) if source.registers else ()
    with numba_cuda_internals.compiling_for(cc):
        ptx, _ = cuda.compile_ptx(source.function, types, cc=cc, launch_bounds=(source.threads, *blocks))
    return numba_cuda_internals.with_entry_name(ptx, source.function.__name__)


def assemble(ptx: str, capability: int) -> bytes:
    """Assemble PTX to machine code, which unlike PTX loads with a driver a little older than the compiler."""
    from cuda.core import Program, ProgramOptions

    return bytes(Program(ptx, "ptx", ProgramOptions(arch=f"sm_{capability}")).compile("cubin").code)


def machine_code(source: Source, signature: tuple[Any, ...], capability: int) -> bytes:
    """Return the kernel's machine code for one kind of GPU, from the cache if it is there."""
    from cuda.bindings import nvjitlink
    from numba.cuda.cudadrv.error import CCSupportError

    if capability < _OLDEST:
        raise Unavailable(
            f"the cuda back end needs compute capability {_OLDEST / 10}, and this GPU has {capability / 10}"
        )
    function = source.function
    recipe = function.__module__, function.__qualname__, source.constants, signature, capability
    name = f"{function.__name__.strip('_')}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]}.cubin"
    path = cache.folder() / name
    versions = " ".join(map(metadata.version, ("numba", "numba-cuda", "cuda-bindings")))
    stamp = cache.source_digest(Path(function.__code__.co_filename), "gpu") + versions.encode()
    if (code := cache.read(path, stamp)) is None:
        _log.warning("senseline: compiling %s for this GPU (first use only)", source.title)
        try:
            code = assemble(to_ptx(source, signature, capability), capability)
        except (CCSupportError, nvjitlink.nvJitLinkError) as error:
            raise Unavailable(
                f"NVIDIA's compiler failed for compute capability {capability / 10}: "
                f"{' '.join(str(error).split())}. A new GPU needs a new CUDA. If another package has "
                "replaced nvidia-nvjitlink with an older one, install the two together, as in pip install "
                "'.[cuda13]' torch"
            ) from error
        with suppress(OSError):
            cache.write(path, code, stamp)
    return code
