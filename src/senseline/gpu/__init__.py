"""The layer that CUDA kernels are written in and launched through. It knows nothing of any particular kernel.

All but the tensor cores has a plain form for Numba's simulator (``NUMBA_ENABLE_CUDASIM=1``), in which
NumPy arrays stand for device memory and a block is a single narrow warp.
"""

from senseline.gpu.batches import TALLEST_GRID, apply, each_portion
from senseline.gpu.language import (
    add_exactly,
    as_complex,
    byte_permute,
    cos_sin_turns,
    device,
    dot4,
    f32,
    f64,
    i32,
    i64,
    multiply_exactly,
    quick_cos_sin_turns,
    quick_exp2,
    quick_reciprocal,
    quick_reciprocal_sqrt,
    quick_sqrt,
    round_to_int,
    u32,
    u64,
    unfused,
)
from senseline.gpu.launch import Argument, Kernel, Replay, blocks_for, kernel
from senseline.gpu.memory import (
    aligned,
    current_gpu,
    download,
    empty,
    finish,
    is_aligned,
    upload,
    upload_into,
)
from senseline.gpu.runtime import SIMULATED, cuda, require
from senseline.gpu.teams import WARP, block_prefix, block_size, team_exchange, team_least, team_sum, team_sync
from senseline.gpu.tensor_cores import add_byte_products, count_shared_bits, has_tensor_cores
from senseline.gpu.wide_access import load_four, store_four

__all__ = [
    "SIMULATED",
    "TALLEST_GRID",
    "WARP",
    "Argument",
    "Kernel",
    "Replay",
    "add_byte_products",
    "add_exactly",
    "aligned",
    "apply",
    "as_complex",
    "block_prefix",
    "block_size",
    "blocks_for",
    "byte_permute",
    "cos_sin_turns",
    "count_shared_bits",
    "cuda",
    "current_gpu",
    "device",
    "dot4",
    "download",
    "each_portion",
    "empty",
    "f32",
    "f64",
    "finish",
    "has_tensor_cores",
    "i32",
    "i64",
    "is_aligned",
    "kernel",
    "load_four",
    "multiply_exactly",
    "quick_cos_sin_turns",
    "quick_exp2",
    "quick_reciprocal",
    "quick_reciprocal_sqrt",
    "quick_sqrt",
    "require",
    "round_to_int",
    "store_four",
    "team_exchange",
    "team_least",
    "team_sum",
    "team_sync",
    "u32",
    "u64",
    "unfused",
    "upload",
    "upload_into",
]  # fmt: skip
