"""The table of back ends, each imported when it is first used."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

#: A back end's name is also the name of its package inside each subject.
BACKENDS = {
    "cpu": "vectors and threads, compiled for this processor",
    "reference": "plain NumPy, written to be read",
    "rtl": "the generated hardware, simulated clock by clock",
}
SOFTWARE = ("cpu", "reference")


@cache
def load(subject: str, backend: str, kernel: str) -> Callable[..., Any]:
    """Return the function that computes `kernel` on `backend`; never another back end's."""
    if backend not in BACKENDS:
        raise ValueError(f"there is no back end {backend!r}; choose from {', '.join(BACKENDS)}")
    module = import_module(f"senseline.{subject}.{backend}")
    if kernel not in module.__all__:
        raise ValueError(f"the {backend} back end has no {subject}.{kernel}; use {' or '.join(SOFTWARE)}")
    return getattr(module, kernel)
