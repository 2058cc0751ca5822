"""Things that a user might document, with text that would do harm if it were not escaped."""

from typing import Annotated, Literal

import numpy as np
from amaranth.hdl import DomainRenamer, Elaboratable, Module, Signal, signed
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

print("This must not reach the JSON.")


class Pixel(data.Struct):
    """Colour.

    Attributes
    ----------
    red, green
        A level.
    """

    red: 5
    green: signed(6)


class Divider(wiring.Component):
    """Needs a platform."""

    tick: Out(1)

    def elaborate(self, platform):
        return platform.get_divider()


class Inner(wiring.Component):
    a: In(4)

    def elaborate(self, platform):
        return Module()


class Blinker(wiring.Component):
    """Blinks <script>alert(1)</script> & {{ 7 * 7 }} [link](javascript:x) ![a](b) ``` $x$ \x07.

    # No heading, and `<b>|`.

    Parameters
    ----------
    width
        Bits </td><img src=x onerror=alert(1)> | in all.

    Members
    -------
    led : Out
        The lamps.
    pixels : In(stream)
        What to show.
    bus.ack
        Done.

    Steps
    -----
    1. Count "up" & <i>$down$</i>"]; click s1: slowly.
    2. Done? If not, go to step 1.
    """

    def __init__(self, width: int):
        bus = wiring.Signature({"address": Out(16), "ack": In(1)})
        super().__init__({"led": Out(width), "pixels": In(stream.Signature(Pixel)), "bus": In(bus)})

    def elaborate(self, platform):
        m = Module()  # ``` </pre><script>
        m.submodules.inner = Inner()
        return m


def google(x: np.ndarray, decibels: Annotated[float, "The gain."] = 6.0) -> np.ndarray:
    """Scale a signal.

    Args:
        x: The samples.

    Returns:
        The scaled samples.
    """
    return x * 10 ** (decibels / 20)


def sphinx(x: np.ndarray, decibels: float = 6.0) -> np.ndarray:
    """Scale a signal.

    :param x: The samples.
    :param decibels: The gain.
    :returns: The scaled samples.
    """
    return google(x, decibels)


class Colour(enum.Enum, shape=2):
    RED = 0
    BLUE = 2


class Plain(Elaboratable):
    """Has no signature.

    Attributes
    ----------
    a : Signal(bits), in
        The input.
    """

    def __init__(self, bits=3):
        self.a = Signal(bits)
        #: The output.
        self.b = Signal(Colour)

    def elaborate(self, platform):
        m = Module()
        m.submodules.inner = DomainRenamer("fast")(Inner())
        return m


def mixed(mode: Literal["a.b", "v1.5"], *rest: Annotated[int, "More."] | None) -> tuple[int, float]:
    """Do things.

    Args:
        mode: Which.

    Note:
        First remark.

    .. warning:: Second remark.

    Timing
    ------
    Third remark.

    Returns
    -------
    int
        One.
    float
        Two.

    Steps
    -----
    1. Ready? If yes, stop.
    2. Lost? If not, go to step 9.
    """
    return len(mode), float(len(rest))
