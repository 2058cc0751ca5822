"""How public objects behave: settings are fixed and are printed, and results compare by value."""

import inspect
from collections.abc import Callable
from dataclasses import fields, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import devices

_MOST_SHOWN = 8  # A longer list among the settings is printed as its length.


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray | list | tuple) and np.ndim(value) and len(value) > _MOST_SHOWN:
        return f"<{len(value):,} values>"
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)


def _fixing(initialise: Callable[..., None]) -> Callable[..., None]:
    """Return a constructor that also fixes the settings, unless a subclass's has more to set."""

    @wraps(initialise)
    def fixing(self: "Settings", *given: Any, **named: Any) -> None:
        initialise(self, *given, **named)
        if type(self).__init__ is fixing:
            # A class that prints itself may have been given large arrays, which are not to be kept twice.
            self._given = (given, named) if type(self).__repr__ is Settings.__repr__ else ((), {})

    return fixing


class Settings:
    """An object that prepares itself from its settings when it is made, so that they cannot change after."""

    _given: tuple[tuple[Any, ...], dict[str, Any]] | None = None

    def __init_subclass__(cls) -> None:
        # A user's subclass with its own constructor stays free to set attributes.
        if "__init__" in vars(cls) and cls.__module__.startswith("senseline."):
            cls.__init__ = _fixing(vars(cls)["__init__"])  # type: ignore[method-assign]

    if not TYPE_CHECKING:  # A type checker would take this as leave to set any name.

        def __setattr__(self, name: str, value: object) -> None:
            if self._given is not None and not name.startswith("_"):
                raise AttributeError(f"{name} cannot be changed; make a new {type(self).__name__}")
            super().__setattr__(name, value)

    def __repr__(self) -> str:
        if self._given is None:
            return super().__repr__()
        settings = inspect.signature(type(self)).bind(*self._given[0], **self._given[1])
        settings.apply_defaults()
        shown = (f"{name}={_shown(value)}" for name, value in settings.arguments.items() if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


def are_equal(ours: Any, theirs: Any) -> bool:
    """Return whether two fields of results are equal. NaN pads arrays, so it equals itself."""
    if not (hasattr(ours, "shape") and hasattr(theirs, "shape")):
        return type(ours) is type(theirs) and ours == theirs
    return np.array_equal(devices.to_host(ours), devices.to_host(theirs), equal_nan=True)


class Result:
    """The base of dataclasses that hold arrays. Two are equal if all their fields are."""

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        compared = (each.name for each in fields(self) if each.compare)  # type: ignore[arg-type]
        return all(are_equal(getattr(self, name), getattr(other, name)) for name in compared)


class Rows(Result):
    """A result whose arrays all have a row for each thing that was found."""

    def __getitem__(self, rows: ArrayLike | slice) -> Self:
        """Return the rows that a mask, a slice, indices or one index picks."""
        if not (isinstance(rows, slice) or devices.on_gpu(rows)):
            rows = np.atleast_1d(rows) if np.size(rows) else np.empty(0, int)
            if rows.ndim != 1:
                raise IndexError(f"rows are picked along one axis, not by an array of shape {rows.shape}")
        arrays = {name: value[rows] for name, value in vars(self).items() if getattr(value, "ndim", 0)}
        return replace(self, **arrays)  # type: ignore[type-var]
