"""The FAST score and suppression of one pixel, as pipeline stages."""

from typing import Any

from amaranth.hdl import Cat, Const, Mux, Signal, Value

from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word
from senseline.orb.common import constants

VERDICT = Word(score=(8, "The score, or 0 for no corner."), corner=(1, "Whether the pixel is a corner."))


def _verdict(stages: Stages, corner: Value, score: Value) -> Any:
    corner, score = stages.register(corner=corner, score=score)
    [packed] = stages.register(verdict=Cat(Mux(corner, score, 0), corner))
    return VERDICT(packed)


def _has_arc(stages: Stages, ring: Value, arc: int) -> Value:
    """Return whether `ring` holds `arc` ones in a row, wrapping around."""
    span = 1
    while span < arc:
        step = min(span, arc - span)
        runs = Signal(len(ring))
        stages.m.d.comb += runs.eq(ring & ring.rotate_right(step))
        ring, span = runs, span + step
    return ring.any()


def _brightest_arc(stages: Stages, ring: list[Value], invert: Value, arc: int) -> Value:
    """Return the greatest, over all arcs, of the arc's least pixel.

    If `invert`, pixels are inverted first.
    """
    length = len(ring)
    planes = [stages.keep(Cat(pixel[bit] for pixel in ring), f"plane{bit}") for bit in range(8)]
    level, plane, settled = Const(0, 0), Const(0, length), Const(0, length)
    for fresh in reversed(planes):
        # Once a pixel's bit has differed from the level's, it is above or below for good, and keeps that bit.
        plane = (plane & settled) | ((fresh() ^ invert.replicate(length)) & ~settled)
        plane, settled, level, invert = stages.register(
            plane=plane, settled=settled, level=level, invert=invert
        )
        found = _has_arc(stages, plane, arc)
        level, settled = Cat(found, level), settled | (plane ^ found.replicate(length))
    [level] = stages.register(level=level)
    return level


def score(stages: Stages, patch: list[list[Value]], arc: int, threshold: Value, allowed: Value) -> Any:
    """Score one pixel, a bit at a time.

    An arc is longer than half the ring, so only one polarity can have one. That is chosen first,
    and a dark ring is inverted. What remains is the brightest level that a whole arc reaches, and
    it is found a bit at a time from the top. Each bit costs one test for an arc of ones, with no
    comparator or multiplexer of whole pixels.

    Parameters
    ----------
    stages
        The position in the pipeline.
    patch
        A square of columns, with the pixel at its centre.
    arc
        The pixels in an arc.
    threshold
        The least score of a corner.
    allowed
        Low where the ring does not fit the frame.

    Returns
    -------
    verdict : VERDICT
        The score, and whether it is a corner.

    Steps
    -----
    1. Choose the polarity: a bright arc holds one of every two opposite pixels.
    2. Find the level's next bit: it is 1 if a whole arc can have it.
    3. Eighth bit? If not, go to step 2.
    4. Subtract the centre: and 1, then compare with the threshold.
    """
    radius = len(patch) // 2
    ring, centre = (
        [patch[radius + x][radius + y] for x, y in constants.ring(len(patch))],
        patch[radius][radius],
    )
    later = stages.keep([threshold, allowed], "test")

    ring, centre, brighter = stages.register(ring=ring, centre=centre, brighter=Cat(p > centre for p in ring))
    # A bright arc holds one of every two opposite pixels. A dark one holds both of some two.
    half = len(ring) // 2
    ring, centre, dark = stages.register(
        ring=ring, centre=centre, dark=~(brighter[:half] | brighter[half:]).all()
    )

    base = stages.keep(centre ^ dark.replicate(8), "base")
    level = _brightest_arc(stages, ring, dark, arc)
    [margin] = stages.register(margin=(level + ~base())[:9])  # This is level - base - 1, plus 256.
    threshold, allowed = later()
    return _verdict(stages, allowed & margin[8] & (margin[:8] >= threshold), margin[:8])


def suppress(stages: Stages, scores: list[list[Value]]) -> Any:
    """Keep a corner only if it is strictly above its neighbours.

    Pixels that are no corners have a score of 0, so they need no flag.

    Parameters
    ----------
    stages
        The position in the pipeline.
    scores
        A 3x3 square of scores, with the pixel at the centre.

    Returns
    -------
    verdict : VERDICT
        The centre's score if it wins, else 0.

    Steps
    -----
    1. Compare: with all eight neighbours at once.
    2. Beats them all? If so, stop.
    3. Clear the score.
    """
    neighbours = [score for column in scores for score in column]
    centre = neighbours.pop(4)
    # Testing for zero changes no result, but keeps unwritten memory beyond the border out of simulations.
    centre, wins = stages.register(centre=centre, wins=Cat(centre.any(), *(centre > n for n in neighbours)))
    return _verdict(stages, wins.all(), centre)
