"""How public objects behave: settings are fixed and are printed, and results compare by value."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import devices

_MOST_SHOWN = 8  # A longer list among the settings is printed as its length.


def shown(value: Any) -> str:
    """Return a setting as it is printed."""
    if isinstance(value, np.ndarray | list | tuple) and np.ndim(value) and len(value) > _MOST_SHOWN:
        return f"<{len(value):,} values>"
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("senseline.")


def _our_class(settings: "Settings") -> type["Settings"]:
    """Return the class of `settings`, or for a user's subclass the nearest of ours."""
    return next(filter(_is_ours, type(settings).__mro__))


def _fixing(initialise: Callable[..., None]) -> Callable[..., None]:
    """Return a constructor that also fixes the settings, unless one of our subclasses has more to set."""

    @wraps(initialise)
    def fixing(self: "Settings", *given: Any, **named: Any) -> None:
        initialise(self, *given, **named)
        if _our_class(self).__init__ is not fixing:
            return
        self._fix()
        if type(self).__repr__ is Settings.__repr__:  # As text, since the caller may change what it gave.
            self._given = list(map(shown, given)), {name: shown(value) for name, value in named.items()}

    return fixing


class Settings:
    """An object that prepares itself from its settings when it is made, so that they cannot change after."""

    _fixed: frozenset[str] | None = None
    _given: tuple[list[str], dict[str, str]]

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls) and _is_ours(cls):
            cls.__init__ = _fixing(vars(cls)["__init__"])  # type: ignore[method-assign]

    def _fix(self) -> None:
        self._fixed = frozenset(name for name in vars(self) if not name.startswith("_"))
        self._lock_arrays(self._fixed)

    def _lock_arrays(self, names: Iterable[str]) -> None:
        for name in names:
            if isinstance(value := vars(self)[name], np.ndarray):
                vars(self)[name] = view = value.view()  # The array itself may be the caller's.
                view.flags.writeable = False

    def _refuse_change(self, name: str) -> None:
        # A user's subclass may add attributes. On one of our own classes, a new name is a misspelt one.
        if self._fixed is None or name.startswith("_"):
            return
        if name in self._fixed or _is_ours(type(self)):
            raise AttributeError(f"{name} cannot be changed; make a new {type(self).__name__}")

    if not TYPE_CHECKING:  # A type checker would take this as leave to set any name.

        def __setattr__(self, name: str, value: object) -> None:
            self._refuse_change(name)
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        self._refuse_change(name)
        super().__delattr__(name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lock_arrays(self._fixed or ())  # The copy of an array is writeable.

    def __repr__(self) -> str:
        signature = inspect.signature(_our_class(self))
        defaults = {name: shown(each.default) for name, each in signature.parameters.items()}
        settings = defaults | signature.bind(*self._given[0], **self._given[1]).arguments
        listed = (f"{name}={value}" for name, value in settings.items() if value != "None")
        return f"{type(self).__name__}({', '.join(listed)})"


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
        if isinstance(rows, tuple):
            raise IndexError("rows are picked along one axis; to pick along two, index one of the arrays")
        if not (isinstance(rows, slice) or devices.on_gpu(rows)):
            rows = np.atleast_1d(rows) if np.size(rows) else np.empty(0, int)
            if rows.ndim != 1:
                raise IndexError(f"rows are picked along one axis, not by an array of shape {rows.shape}")
        arrays = {name: value[rows] for name, value in vars(self).items() if getattr(value, "ndim", 0)}
        return replace(self, **arrays)  # type: ignore[type-var]
