"""The sums and products that lead from a slope to an angle, its sine and its cosine, in ORB-SLAM3's order."""

from dataclasses import dataclass, field
from enum import IntEnum

from senseline.orb.common.constants import (
    ARCTAN,
    COSINE_SERIES,
    QUARTER_TURN,
    QUARTERS_PER_RADIAN,
    RADIANS_PER_DEGREE,
    SINE_SERIES,
)
from senseline.orb.rtl.extractor.words import FRACTION_BITS

# Float64 values near this are one apart, so a sum with it has the nearest integer in its low bits.
_ROUNDER = 1.5 * 2**52


class Mode(IntEnum):
    """What is done to the operands of a step first."""

    PLAIN = 0
    SLOPE = 1  # The first is the slope.
    MAGNITUDE = 2  # The second loses its sign.
    # Each of these subtracts the second from the first if the octant has that flag, or else passes it on.
    IF_STEEP = 3
    IF_LEFT = 4
    IF_UP = 5


@dataclass(frozen=True, eq=False)
class Step:
    """One rounded sum or product. `a` is a constant or an earlier step, and `b` is one, or None for 0."""

    a: "Step | float"
    b: "Step | None"
    multiply: bool = False
    single: bool = False
    mode: Mode = Mode.PLAIN


@dataclass
class Program:
    """Steps in an order in which each follows its operands, and the steps whose results are kept, by name."""

    steps: list[Step] = field(default_factory=list)
    results: dict[str, Step] = field(default_factory=dict)

    def add(self, a: Step | float, b: Step | None, single: bool = False, mode: Mode = Mode.PLAIN) -> Step:
        self.steps.append(Step(a if isinstance(a, Step) else float(a), b, False, single, mode))
        return self.steps[-1]

    def multiply(self, a: Step | float, b: Step, single: bool = False) -> Step:
        self.steps.append(Step(a if isinstance(a, Step) else float(a), b, True, single))
        return self.steps[-1]

    def schedule(self, latency: int) -> dict[Step, int]:
        """Return the clock in which each step starts, in order, if a result takes `latency` clocks."""
        starts: dict[Step, int] = {}
        for step in self.steps:
            clock = max(
                (starts[each] + latency for each in (step.a, step.b) if isinstance(each, Step)), default=0
            )
            while clock in starts.values():
                clock += 1
            starts[step] = clock
        return dict(sorted(starts.items(), key=lambda item: item[1]))


def _degrees(p: Program) -> Step:
    """Add OpenCV's arctangent, in float32."""
    slope = p.add(0, None, True, Mode.SLOPE)
    square = p.multiply(slope, slope, True)
    series: Step | float = float(ARCTAN[3])
    for coefficient in ARCTAN[2::-1]:
        series = p.add(float(coefficient), p.multiply(series, square, True), True)
    angle = p.multiply(series, slope, True)
    for whole, mode in ((90, Mode.IF_STEEP), (180, Mode.IF_LEFT), (360, Mode.IF_UP)):
        angle = p.add(whole, angle, True, mode)
    return angle


def turn() -> Program:
    """Return the program. Its sine and cosine are glibc's, of the angle less its whole quarter turns."""
    p, (s1, s2, s3), (c1, c2, c3, c4) = Program(), SINE_SERIES, COSINE_SERIES
    degrees = _degrees(p)
    radians = p.multiply(float(RADIANS_PER_DEGREE), degrees, True)
    quarters = p.add(_ROUNDER, p.multiply(QUARTERS_PER_RADIAN, radians))
    rest = p.add(radians, p.multiply(-QUARTER_TURN, p.add(-_ROUNDER, quarters)))
    square = p.multiply(rest, rest)
    cube, fourth = p.multiply(square, rest), p.multiply(square, square)
    near, far = p.add(rest, p.multiply(s1, cube)), p.add(s2, p.multiply(s3, square))
    sin = p.add(0, p.add(near, p.multiply(p.multiply(cube, square), far)), True)
    near, far = (
        p.add(p.add(1, p.multiply(c1, square)), p.multiply(c2, fourth)),
        p.add(c3, p.multiply(c4, square)),
    )
    cos = p.add(0, p.add(near, p.multiply(p.multiply(fourth, square), far)), True)
    sin_size, cos_size = (
        p.add(_ROUNDER / 2**FRACTION_BITS, each, mode=Mode.MAGNITUDE) for each in (sin, cos)
    )
    p.results = {
        "degrees": degrees,
        "quarters": quarters,
        "sin": sin,
        "sin_size": sin_size,
        "cos_size": cos_size,
    }
    return p
