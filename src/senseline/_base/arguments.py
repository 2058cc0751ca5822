"""Checks of scalar arguments, shared by every subject's public functions."""

from numbers import Integral, Real


def integer(name: str, value: object, low: int, high: int) -> int:
    """Return `value` as an int, if it is a whole number from `low` to `high`."""
    if type(value) is not int:
        if isinstance(value, bool) or not isinstance(value, Integral):
            raise TypeError(f"{name} must be an integer, not {value!r}")
        value = int(value)
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low} to {high}, not {value}")
    return value


def real(name: str, value: object, above: float, high: float) -> float:
    """Return `value` as a float, if it is a number above `above` and at most `high`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not above < float(value) <= high:
        raise ValueError(f"{name} must be above {above:g} and at most {high:g}, not {value}")
    return float(value)
