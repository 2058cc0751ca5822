"""All that the GPU layer takes from numba-cuda beyond its documented interface.

``tests/test_internals.py`` tries each of these, so that an upgrade of numba-cuda which breaks one says so.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
from numba.core.compiler_lock import global_compiler_lock


@contextmanager
def compiling_for(capability: tuple[int, int]) -> Iterator[None]:
    """Let device functions be compiled with no GPU, and with any NumPy.

    `compile_ptx` takes a compute capability, but for the functions that a kernel calls it asks the driver.
    It also looks up `numpy.row_stack`, which NumPy 2.5 removed.
    """
    gpu = SimpleNamespace(compute_capability=capability)
    with (
        global_compiler_lock,
        patch.object(import_module("numba.cuda.dispatcher"), "get_current_device", lambda: gpu),
        patch.object(np, "row_stack", getattr(np, "row_stack", np.vstack), create=True),
    ):
        yield


def with_entry_name(ptx: str, name: str) -> str:
    """Return a kernel's PTX with its mangled name replaced. Only device functions can be given a name."""
    [entry] = re.findall(r"\.entry (\w+)", ptx)
    return ptx.replace(entry, name)


def parameters(argument: Any) -> list[Any]:
    """Return an argument as the values that its kernel takes, by Numba's calling convention."""
    if isinstance(argument, tuple):
        return [value for member in argument for value in parameters(member)]
    if isinstance(argument, np.generic):
        return [argument]
    numbers = list(
        np.array([0, 0, argument.size, argument.itemsize, *argument.shape, *argument.strides], "q")
    )
    return [*numbers[:4], argument, *numbers[4:]]  # CuPy passes an array as its address.
