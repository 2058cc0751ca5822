"""The types of a compiled function's arguments, which its annotations give. So it compiles without a call."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_args, get_origin

import numpy as np
from numba import from_dtype, types

from senseline.simd.types import PointerType

Element = TypeVar("Element", bound=np.generic)

#: Arrays of so many dimensions, as in ``Array2[np.uint8]``. Records are ``Annotated[np.ndarray, dtype]``.
Array1 = np.ndarray[tuple[int], np.dtype[Element]]
Array2 = np.ndarray[tuple[int, int], np.dtype[Element]]
Array3 = np.ndarray[tuple[int, int, int], np.dtype[Element]]
Array4 = np.ndarray[tuple[int, int, int, int], np.dtype[Element]]
#: What `addresses` returns.
Addresses = Array1[np.uintp]


def _type_of(hint: Any) -> types.Type:
    """Arrays count as read-only, which admits writable ones too. Kernels write through pointers."""
    origin, inner = get_origin(hint), get_args(hint)
    if origin is np.ndarray:
        return types.Array(_type_of(*get_args(inner[1])), len(get_args(inner[0])), "C", readonly=True)
    if origin is Annotated:
        element = _type_of(inner[1])
        return types.Array(element, 1, "C", readonly=True) if inner[0] is np.ndarray else PointerType(element)
    if origin is tuple:
        return types.BaseTuple.from_types([_type_of(each) for each in inner])
    if hasattr(hint, "_fields"):
        return types.BaseTuple.from_types([_type_of(each) for each in hint.__annotations__.values()], hint)
    return from_dtype(np.dtype(hint))


def argument_types(function: Callable[..., Any]) -> tuple[types.Type, ...]:
    """Return Numba's types for scalars, tuples, the arrays above, and pointers such as `Bytes`."""
    return tuple(_type_of(each.annotation) for each in inspect.signature(function).parameters.values())
