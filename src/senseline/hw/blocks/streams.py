"""The words that travel on streams. A word moves in a clock in which both `valid` and `ready` are high."""

from typing import Any

from amaranth.hdl import Module, Signal
from amaranth.lib import data, wiring


class Word(data.StructLayout):
    """A layout whose fields are given, lowest first, as (shape, description). Datasheets show both."""

    def __init__(self, **fields: tuple[Any, str]) -> None:
        super().__init__({name: shape for name, (shape, _) in fields.items()})
        self.fields = fields


def beat(contents: Any, description: str = "The word's contents.") -> Word:
    """Return the layout of a word that enters or leaves a core.

    A `description` such as "3 × uint8" also gives its precision in the datasheet.
    """
    return Word(
        data=(contents, description),
        first=(1, "Starts a frame: AXI's tuser."),
        last=(1, "Ends a line: AXI's tlast."),
    )


def place(max_words: int) -> Word:
    """Return the layout of a word's position in a frame whose lines have up to `max_words` words."""
    column = range(max(max_words, 2))
    return Word(
        x=(column, "The word's number in its line."),
        last_x=(column, "The number of each line's last word."),
        first=(1, "Starts the frame."),
        last=(1, "Ends a line."),
        end=(1, "Ends the frame."),
    )


def placed(lanes: data.ArrayLayout, max_words: int, **more: tuple[Any, str]) -> Word:
    """Return the layout of a word inside a core: its pixels, their place in the frame, and `more` fields."""
    return Word(
        lanes=(lanes, "Neighbouring pixels, the leftmost lowest."),
        place=(place(max_words), "Where the pixels lie in the frame."),
        **more,
    )


def register_for(m: Module, output: Any, name: str) -> Any:
    """Return a register that drives `output` and has no reset, which data beside a `valid` does not need."""
    register = Signal(output.shape(), name=name, reset_less=True)
    m.d.comb += output.eq(register)
    return register


def chain(m: Module, source: Any, **blocks: Any) -> Any:
    """Add `blocks` to `m` by name, each fed by the stream before it, and return the last one's output."""
    for name, block in blocks.items():
        m.submodules[name] = block
        wiring.connect(m, source, block.i)
        source = block.o
    return source
