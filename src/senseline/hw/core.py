"""What the tools need to know of a core. Nothing here needs the ``hw`` extra."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np


@dataclass(frozen=True, eq=False)
class Beats:
    """The words of a stream, in order.

    Attributes
    ----------
    data : (N, bytes) uint8
        tdata, low byte first.
    first, last : (N,) bool
        tuser and tlast.
    settings : dict of (N,) integers
        On the way in, the value of each run-time port while a word is offered.
    """

    data: np.ndarray
    first: np.ndarray
    last: np.ndarray
    settings: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def frames(cls, words: np.ndarray, **settings: int) -> "Beats":
        """From bytes of the shape (frames, lines, words in a line, bytes in a word)."""
        first, last = np.zeros((2, *words.shape[:3]), bool)
        first[:, :1, :1] = last[..., -1:] = True
        steady = {name: np.broadcast_to(value, first.size) for name, value in settings.items()}
        return cls(words.reshape(first.size, words.shape[3]), first.ravel(), last.ravel(), steady)

    @classmethod
    def frame(cls, words: np.ndarray, **settings: int) -> "Beats":
        """`frames` for just one."""
        return cls.frames(words[None], **settings)

    @classmethod
    def join(cls, parts: Iterable["Beats"]) -> "Beats":
        """`parts` back to back."""
        data, first, last, settings = zip(*(vars(part).values() for part in parts), strict=True)
        joined = {name: np.concatenate([each[name] for each in settings]) for name in settings[0]}
        return cls(np.concatenate(data), np.concatenate(first), np.concatenate(last), joined)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: slice | np.ndarray) -> "Beats":
        settings = {name: values[rows] for name, values in self.settings.items()}
        return Beats(self.data[rows], self.first[rows], self.last[rows], settings)

    def differences(self, other: "Beats") -> int:
        """How many words differ from those of `other`, or are missing from either."""
        a, b = self[: len(other)], other[: len(self)]
        unequal = (a.data != b.data).any(axis=1) | (a.first != b.first) | (a.last != b.last)
        return int(unequal.sum()) + abs(len(self) - len(other))


class Trial(NamedTuple):
    """An input, and the output that the reference back end says it must give."""

    stimulus: Beats
    expected: Beats


def parameter(default: Any, description: str, option: Any = None) -> Any:
    """A field of a `Core`. The command line makes an option of it, with its type or that of `option`."""
    return field(default=default, metadata={"description": description, "option": option})


@dataclass(frozen=True, kw_only=True)
class Core(ABC):
    """A core's build-time parameters, checked when it is made. The docstring's first line describes it.

    Designs are cached by these parameters, so they must be hashable.
    """

    name: ClassVar[str]

    @property
    def max_idle_cycles(self) -> int:
        """The most clocks that the core may work without moving a word. Simulation ends after that."""
        return 256

    @classmethod
    def summary(cls) -> str:
        """Return the first line of its docstring."""
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]

    @property
    def files(self) -> list[Path]:
        """The files that it is built from, which no output may replace."""
        return []

    def parameters(self) -> dict[str, Any]:
        """The fields, as JSON can hold them."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {
            name: value if isinstance(value, int | None) else str(value) for name, value in values.items()
        }

    def figures(self, cycles_per_frame: int) -> dict[str, float]:
        """Anything more that ``hw simulate`` should report."""
        return {}

    @abstractmethod
    def create(self) -> Any:
        """The Amaranth component: streams of beats `i` and `o`, and plain ports for anything else."""

    @abstractmethod
    def examples(self) -> list[Trial]:
        """A few small frames for the exported testbench."""
