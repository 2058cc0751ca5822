"""Running a kernel's Python under Numba's simulator."""

import sys
from collections.abc import Callable

import numpy as np
from numba import cuda

from senseline.gpu import runtime


def simulate(call: Callable[[], None], grid: tuple[int, ...], threads: int) -> None:
    """Make `call` on every thread. Arrays that the simulator was handed would be copied and wrapped."""

    def thread() -> None:
        runtime.cuda.launched = cuda  # which the simulator has replaced, in this file, for this launch
        with np.errstate(all="ignore"):
            call()

    # It polls its barriers, and would hold the interpreter for a whole interval at each.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        cuda.jit(thread)[grid, threads]()
    finally:
        sys.setswitchinterval(interval)
