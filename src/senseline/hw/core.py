"""What the tools need to know of a core. Nothing here needs the ``hw`` extra."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from senseline._base import arguments
from senseline._base.objects import Result
from senseline.hw.handover import Handover

#: The pixel clock of 1080p60.
VIDEO_MHZ = 148.5


@dataclass(frozen=True, eq=False)
class Beats(Result):
    """The words of a stream, in order. A *beat* is one word with its framing bits.

    Attributes
    ----------
    data : (N, bytes) uint8
        Each word's ``tdata``, low byte first.
    first, last : (N,) bool
        Its ``tuser``, which starts a frame, and its ``tlast``, which ends a line.
    settings : dict of (N,) integers
        For an input stream, the value of each run-time port while a word is offered.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import hw
    >>> beats = hw.Beats.frame(np.zeros((2, 2, 1), np.uint8))
    >>> beats.first.tolist(), beats.last.tolist()
    ([True, False, False, False], [False, True, False, True])
    """

    data: np.ndarray
    first: np.ndarray
    last: np.ndarray
    settings: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def frames(cls, words: np.ndarray, **settings: int) -> "Beats":
        """Make a stream from bytes of the shape (frames, lines, words in a line, bytes in a word)."""
        first, last = np.zeros((2, *words.shape[:3]), bool)
        first[:, :1, :1] = last[..., -1:] = True
        steady = {name: np.broadcast_to(value, first.size) for name, value in settings.items()}
        return cls(words.reshape(first.size, words.shape[3]), first.ravel(), last.ravel(), steady)

    @classmethod
    def frame(cls, words: np.ndarray, **settings: int) -> "Beats":
        """Make a stream of one frame, from bytes of the shape (lines, words in a line, bytes in a word)."""
        return cls.frames(words[None], **settings)

    @classmethod
    def join(cls, parts: Iterable["Beats"]) -> "Beats":
        """Return the streams in `parts` as one, back to back."""
        data, first, last, settings = zip(*(vars(part).values() for part in parts), strict=True)
        joined = {name: np.concatenate([each[name] for each in settings]) for name in settings[0]}
        return cls(np.concatenate(data), np.concatenate(first), np.concatenate(last), joined)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: slice | np.ndarray) -> "Beats":
        settings = {name: values[rows] for name, values in self.settings.items()}
        return Beats(self.data[rows], self.first[rows], self.last[rows], settings)

    def differences(self, other: "Beats") -> int:
        """Return how many words differ from those of `other`, or are missing from either."""
        a, b = self[: len(other)], other[: len(self)]
        unequal = (a.data != b.data).any(axis=1) | (a.first != b.first) | (a.last != b.last)
        return int(unequal.sum()) + abs(len(self) - len(other))


class Trial(NamedTuple):
    """An input stream for a core, and the output that the reference back end says it must give.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline.orb.rtl import FastCore
    >>> stimulus, expected = FastCore().trial(np.zeros((8, 10), np.uint8))
    >>> len(stimulus), len(expected)
    (80, 80)
    """

    stimulus: Beats
    expected: Beats


class Framing(NamedTuple):
    """The shape of a core's frames, from which the system wrapper finds the lines in a packet.

    Attributes
    ----------
    size
        The height and width of a frame in pixels, or None if the ports ``height`` and ``width`` set them.
    lanes
        How many pixels a word has, which is a power of two.
    max_width
        The width above which the core gives no output.
    lines_out
        How many words of a frame's output have ``tlast``, or None for one for each line of the input.

    Examples
    --------
    >>> from senseline.orb.rtl import FastCore
    >>> FastCore(pixels_per_clock=4).framing
    Framing(size=None, lanes=4, max_width=1920, lines_out=None)
    """

    size: tuple[int, int] | None = None
    lanes: int = 1
    max_width: int = 2**16
    lines_out: int | None = None


class Grouping(NamedTuple):
    """How a core counts a packet into groups of `words`, or of `loaded_words` while its `port` is high.

    The system wrapper flags a packet that ends within a group. Unless `port` is high, it adds zeros too.
    """

    words: int
    port: str
    loaded_words: int


class Pace(NamedTuple):
    """A rate that a core is built for: a frame every `clocks`, with `size` bytes on the busier stream."""

    clocks: int
    size: int


def parameter(default: Any, description: str, option: Any = None) -> Any:
    """Declare a field of a `Core`.

    The command line makes it an option, whose type is `option` if that is given, and otherwise the field's.
    """
    return field(default=default, metadata={"description": description, "option": option})


@dataclass(frozen=True, kw_only=True)
class Core(ABC):
    """A core's build-time parameters, checked when it is made. The docstring's first line describes it.

    Designs are cached by these parameters, so they must be hashable.

    Raises
    ------
    TypeError, ValueError
        If a subclass is given a parameter of the wrong type, or one that it cannot be built with.

    Examples
    --------
    >>> from senseline.orb.rtl import FastCore
    >>> FastCore(pixels_per_clock=4).parameters()["pixels_per_clock"]
    4
    """

    name: ClassVar[str]
    #: Whether both streams are packets of 64-bit words, framed by ``tlast`` alone, and not video lines.
    takes_packets: ClassVar[bool] = False
    #: Lines for the head of its Verilog, about anything in it that others hold rights to.
    credits: ClassVar[tuple[str, ...]] = ()

    @property
    def goal_mhz(self) -> float:
        """The clock rate that its constraint and its frame rates assume by default."""
        return VIDEO_MHZ

    def checked_mhz(self, mhz: float | None) -> float:
        """Check and return a clock rate. None stands for `goal_mhz`."""
        return self.goal_mhz if mhz is None else arguments.real("clock_mhz", mhz, 0.001, 100_000)

    @property
    def max_idle_cycles(self) -> int:
        """The most clocks that the core may work without moving a word. Simulation ends after that."""
        return 256

    @property
    def frames_under_way(self) -> int:
        """How many frames it takes to reach its steady rate."""
        return 1

    @property
    def pace(self) -> Pace | None:
        """The rate that it was asked for, if any, which the system wrapper must then keep."""
        return None

    @property
    def framing(self) -> Framing | None:
        """The shape of its frames. With None, the system wrapper takes a packet of any length as one line."""
        return None

    @property
    def grouping(self) -> Grouping | None:
        """How it counts its input, if it has no `framing` and yet takes only whole groups of words."""
        return None

    @property
    def handover(self) -> Handover:
        """What its host must do, and the formats of any commands."""
        return Handover(("Set any run-time ports, send whole frames, and take the results as they come.",))

    @classmethod
    def summary(cls) -> str:
        """Return the first line of the core's docstring."""
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]

    @property
    def files(self) -> list[Path]:
        """The files that it is built from, which no output may replace."""
        return []

    def parameters(self) -> dict[str, Any]:
        """Return the parameters by name, as values that JSON can hold."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {
            name: value if isinstance(value, int | None) else str(value) for name, value in values.items()
        }

    def figures(self, cycles_per_frame: int) -> dict[str, float]:
        """Return any further figures, by name, that ``hw simulate`` should report for this core."""
        return {}

    @abstractmethod
    def create(self) -> Any:
        """Return the Amaranth component.

        It has streams of beats `i` and `o`, and plain ports for the rest.
        """

    @abstractmethod
    def examples(self) -> list[Trial]:
        """Return a few small trials for the exported testbench."""
