"""The words that travel on streams. A word moves in a clock in which both `valid` and `ready` are high."""

from typing import Any

from amaranth.lib import data


def beat(contents: Any) -> data.StructLayout:
    """A word at a core's edge. `first` starts a frame and `last` ends a line: AXI's tuser and tlast."""
    return data.StructLayout({"data": contents, "first": 1, "last": 1})


def place(max_words: int) -> data.StructLayout:
    """Where a word lies in a rectangular frame whose lines have up to `max_words` words.

    `x` counts words, and `last_x` is that of each line's last. `end` marks the frame's last word.
    """
    column = range(max(max_words, 2))
    return data.StructLayout({"x": column, "last_x": column, "first": 1, "last": 1, "end": 1})


def placed(lanes: data.ArrayLayout, max_words: int, **more: Any) -> data.StructLayout:
    """A word inside a core: neighbouring pixels, the leftmost in lane 0, and their `place`."""
    return data.StructLayout({"lanes": lanes, "place": place(max_words), **more})
