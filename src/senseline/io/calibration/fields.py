"""The fields of a calibration file, whose keys may have any letter case."""

import re
from typing import Any

import numpy as np


class Fields:
    """A mapping from a file, whose errors name the key."""

    def __init__(self, values: object) -> None:
        if not isinstance(values, dict):
            raise ValueError("it is not a calibration of a known kind")
        self._values = {str(key).lower(): value for key, value in values.items()}

    def __contains__(self, key: str) -> bool:
        return key.lower() in self._values

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise ValueError(f"it has no {key}")
        return self._values[key.lower()]

    def __or__(self, other: "Fields") -> "Fields":
        if twice := next((key for key in self._values if key in other and other[key] != self[key]), None):
            raise ValueError(f"both files give {twice}, with different values")
        return Fields(self._values | other._values)

    def first_of(self, *keys: str) -> str:
        """Return the first of `keys` that is present, or else the first."""
        return next(filter(self.__contains__, keys), keys[0])

    def word(self, key: str, default: str | None = None) -> str:
        """Return a name in lower case."""
        return str(self[key] if key in self or default is None else default).strip().lower()

    def numbers(self, key: str, *counts: int) -> np.ndarray:
        """Return a list or a matrix as flat float64. If `counts` are given, it has one of those lengths."""
        value = Fields(self[key])["data"] if isinstance(self[key], dict) else self[key]
        try:
            numbers = np.array(value.split() if isinstance(value, str) else value, float).ravel()
        except (TypeError, ValueError):
            raise ValueError(
                f"{key} must hold numbers, with points for decimals, not {str(value)[:40]!r}"
            ) from None
        if not np.isfinite(numbers).all() or (counts and len(numbers) not in counts):
            raise ValueError(
                f"{key} must be {' or '.join(map(str, counts))} finite numbers".replace("  ", " ")
            )
        return numbers

    def number(self, key: str, default: float | None = None) -> float:
        """Return one number, or `default` if that is given and the key is absent."""
        return default if default is not None and key not in self else float(self.numbers(key, 1)[0])

    def whole(self, key: str, count: int = 1) -> list[int]:
        """Return `count` whole numbers."""
        if ((numbers := self.numbers(key, count)) % 1).any():
            raise ValueError(f"{key} must be whole")
        return list(map(int, numbers))

    def pose(self, key: str) -> np.ndarray:
        """Return a 4x4 pose, whose last row a file may leave out."""
        return np.append(self.numbers(key, 12, 16), [0, 0, 0, 1])[:16].reshape(4, 4)


def _from_xml(text: str) -> Fields:
    """Return the fields of OpenCV's XML, which has a tag for each key."""
    from xml.etree import ElementTree

    def value(element: ElementTree.Element) -> Any:
        return {each.tag: value(each) for each in element} or (element.text or "").strip().strip('"')

    try:
        return Fields(value(ElementTree.fromstring(text.lstrip())))
    except ElementTree.ParseError as error:
        raise ValueError(f"it is not valid XML near line {error.position[0]}") from error


def parse(text: str) -> Fields:
    """Return the fields of YAML, of OpenCV's YAML or XML, or of KITTI's lines of names and numbers."""
    if text.lstrip().startswith("<"):
        return _from_xml(text)
    import yaml

    class Loader(yaml.BaseLoader):  # type: ignore[misc]
        """This keeps every value as text and ignores tags, so a file can construct nothing."""

        def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
            found: dict[Any, Any] = {}
            for key, value in self.construct_pairs(node, deep=True):
                if found.setdefault(str(key).lower(), value) != value:
                    raise ValueError(f"it gives {key} twice, with different values")
            return found

    # Text that is copied from a web page has no-break spaces.
    text = "\n".join(text.splitlines()).replace("\N{NO-BREAK SPACE}", " ")
    # OpenCV's first line is no YAML, and it needs no space after a colon.
    text = re.sub(r"(?im)^\s*%YAML.*", "", text).expandtabs(2)
    text = re.sub(r"(?m)^( *[\w.]+) *:(?=\S)", r"\1: ", text)
    try:
        return Fields(next(filter(None, yaml.load_all(text, Loader)), None))
    except yaml.YAMLError as error:
        place = f" near line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise ValueError(f"it is not valid YAML{place}") from error
