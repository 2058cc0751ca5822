"""A stand-in for a GPU, on which the cuda back end's compiled code runs at full size.

Numba's simulator runs the kernels' Python. This runs what NVVM makes of it: `ptx` translates the PTX to C++,
and `cupy` stands in for CuPy. So it checks types, shuffles, the calling convention, bounds, alignment and
barriers. It follows NVIDIA's PTX manual, and says nothing about ptxas, the driver or speed.
"""

import sys
from contextlib import contextmanager

from emulator import cupy


@contextmanager
def installed(patch, cache_folder):
    """Put the stand-in in CuPy's place. Kernels are still assembled, and their PTX is kept for it to run."""
    from senseline.gpu import compiler, require

    assemble = compiler.assemble

    def assemble_and_keep(ptx, capability):
        cubin = assemble(ptx, capability)
        cupy.sources[cubin] = ptx
        return cubin

    patch.setitem(sys.modules, "cupy", cupy)
    patch.setattr(compiler, "assemble", assemble_and_keep)
    patch.setenv("SENSELINE_CACHE_DIR", str(cache_folder))
    try:
        yield
    finally:
        require.cache_clear()
