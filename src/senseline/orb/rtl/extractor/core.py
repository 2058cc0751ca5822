"""The ``orb`` core's parameters, and the transport that simulates it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senseline import hw
from senseline._base import arguments
from senseline.hw.core import Beats, Core, Trial, parameter
from senseline.hw.handover import Handover
from senseline.orb.common import checks
from senseline.orb.common.commands import FAST, LEAST_SIDE, MAX_SIDE, SMALL
from senseline.orb.common.parameters import Parameters
from senseline.orb.rtl.extractor import formats
from senseline.orb.rtl.extractor.driver import Driver
from senseline.orb.rtl.extractor.model import Model, packet


@dataclass(frozen=True, kw_only=True)
class OrbCore(Core):
    """ORB-SLAM3's extractor: pyramid levels, corners and descriptors, with its exact bits.

    The core does all that touches pixels, and leaves only the choice of corners to the host. That choice
    needs a whole level's corners, so each level passes through three times: to be searched, to have its
    chosen corners described, and to be shrunk into the next. The levels lie in the host's memory between
    passes, and the core holds only some rows. With 8 pixels a clock, one pass both searches and shrinks.

    Steps
    -----
    1. First level? If so, go to step 3.
    2. Resize: the level before.
    3. Detect: FAST corners that beat their neighbours in the same cell.
    4. Choose: the host's quadtree keeps the level's quota.
    5. Describe: moments, angle and 256 tests, for the chosen corners alone.
    6. Last level? If not, go to step 2.
    """

    name = "orb"
    takes_packets = True
    credits = (
        "The descriptor's test positions are from scikit-image: Copyright 2009-2022 the scikit-image",
        "team, under the BSD-3-Clause licence. senseline's NOTICE file has its terms.",
    )
    max_width: int = parameter(1024, "The widest image in pixels, which sizes the stores of rows.")
    max_height: int = parameter(2048, "The tallest image in pixels.")
    pixels_per_clock: int = parameter(SMALL, "4, or 8 for a core of twice the size and over twice the speed.")

    def __post_init__(self) -> None:
        if self.pixels_per_clock not in (SMALL, FAST):
            raise ValueError(
                f"pixels_per_clock for orb must be {SMALL} or {FAST}, not {self.pixels_per_clock!r}"
            )
        object.__setattr__(self, "pixels_per_clock", int(self.pixels_per_clock))
        for name in ("max_width", "max_height"):
            object.__setattr__(self, name, arguments.integer(name, getattr(self, name), LEAST_SIDE, MAX_SIDE))

    @property
    def goal_mhz(self) -> float:
        """The clock rate that its constraint and its frame rates assume by default."""
        return 110.0 if self.pixels_per_clock == FAST else 125.0

    @property
    def max_idle_cycles(self) -> int:
        """The most clocks without a word moving: a keypoint's way through, and the rows after the last."""
        return 2048 + self.max_width

    @property
    def handover(self) -> Handover:
        """What its host must do, and the formats of its commands."""
        return formats.handover(self.pixels_per_clock, self.max_width, self.max_height)

    def check_size(self, shape: tuple[int, ...]) -> None:
        """Raise ValueError if an image of `shape` is over the core's limits."""
        if shape[1] > self.max_width or shape[0] > self.max_height:
            raise ValueError(
                f"the image is {shape[1]}x{shape[0]}, over the core's max_width and max_height of "
                f"{self.max_width}x{self.max_height}"
            )

    def create(self) -> Any:
        from senseline.orb.rtl.extractor.top import Orb

        return Orb(self)

    def trial(self, image: ArrayLike, **settings: Any) -> Trial:
        """Return the commands that the driver sends for `image`, with the replies that the core must give.

        `settings` are those of `orb.Extractor`.
        """
        pixels, model = checks.image(image), Model(self.pixels_per_clock)
        self.check_size(pixels.shape)
        if min(pixels.shape) < LEAST_SIDE:
            raise ValueError(f"an image under {LEAST_SIDE} pixels on a side has no features, so no command")
        Driver(model, Parameters(**settings))(pixels)
        return model.trial()

    def examples(self) -> list[Trial]:
        """Return a small frame of blocky noise, with two levels."""
        noise = np.random.default_rng(0).integers(0, 256, (28, 31), np.uint8).repeat(3, 0).repeat(3, 1)
        return [self.trial(noise[: self.max_height, : self.max_width], n_features=8, n_levels=2)]


class Simulator:
    """The transport that runs a core's Verilog, clock by clock.

    Examples
    --------
    >>> from senseline.orb.rtl import OrbCore, Simulator
    >>> Simulator(OrbCore(max_width=2048)).core.max_width
    2048
    """

    def __init__(self, core: OrbCore) -> None:
        self.core, self.pixels_per_clock = core, core.pixels_per_clock

    def exchange(self, head: np.ndarray, pixels: np.ndarray, most_reply_bytes: int) -> np.ndarray:
        """Send one command, and return the bytes of its reply."""
        return hw.simulate(self.core, Beats.join([packet(head), packet(pixels)])).output.data.ravel()
