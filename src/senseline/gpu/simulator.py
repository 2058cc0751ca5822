"""Running a kernel's Python under Numba's simulator."""

import sys
from collections.abc import Callable

import numpy as np
from numba import cuda

from senseline.gpu import runtime


def simulate(call: Callable[[], None], grid: tuple[int, ...], threads: int) -> None:
    """Run `call` on every simulated thread.

    It takes no arguments, since the simulator would copy and wrap any arrays that it was handed.
    """

    def thread() -> None:
        runtime.cuda.launched = cuda  # The simulator has replaced this file's `cuda` for this launch.
        with np.errstate(all="ignore"):
            call()

    # The simulator polls its barriers, and would hold the interpreter for a whole switch interval at each.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        cuda.jit(thread)[grid, threads]()
    finally:
        sys.setswitchinterval(interval)
