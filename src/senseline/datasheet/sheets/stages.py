"""Worked examples of the stages that the extractor and the cores share."""

import numpy as np

from senseline import specimens
from senseline.datasheet.document import Block, Table, Text
from senseline.datasheet.draw.flowcharts import picture
from senseline.datasheet.extract.functions import Call
from senseline.datasheet.sheet import Module, worked
from senseline.orb.common import constants
from senseline.orb.reference import corners, orientation
from senseline.pictures import patches

THRESHOLD = 20


def photograph() -> np.ndarray:
    return specimens.photograph((512, 384))


def best_corner(scores: np.ndarray) -> tuple[int, int]:
    """Return the x and y of the highest score that is far enough from the border for any stage."""
    inner = scores[constants.BORDER : -constants.BORDER, constants.BORDER : -constants.BORDER]
    y, x = np.unravel_index(inner.argmax(), inner.shape)
    return int(x) + constants.BORDER, int(y) + constants.BORDER


def ring(image: np.ndarray, arc: int, window: int) -> list[Block]:
    """Show a real corner's ring, and how its score follows."""
    scores = corners.scores(image, arc, window)
    x, y = best_corner(scores)
    score = scores[y, x]
    contrast = np.array(
        [int(image[y + down, x + across]) - int(image[y, x]) for across, down in constants.ring(window)]
    )
    arcs = np.array([np.roll(contrast, -start)[:arc] for start in range(len(contrast))])
    weakest = np.maximum(arcs.min(axis=1), -arcs.max(axis=1))
    return [
        picture(
            "ring", patches.ring(image, x, y, window, THRESHOLD), f"The best corner in {specimens.CREDIT}."
        ),
        Text(
            f"The centre is {image[y, x]}. Clockwise from straight above, the ring differs from it by "
            f"{', '.join(f'{each:+}' for each in contrast)}. The best arc of {arc} starts at pixel "
            f"{weakest.argmax()}, counting from 0, and its weakest difference is {weakest.max()}. So the "
            f"score is {score}, and at a threshold of {THRESHOLD} this is "
            f"{'a' if score >= THRESHOLD else 'no'} corner."
        ),
    ]


def disc(image: np.ndarray, x: int, y: int) -> list[Block]:
    """Show a real corner's disc, and its moments."""
    moments = orientation.moments(image, np.array([[x, y]]))
    [angle], [[m10, m01]] = orientation.angles(moments), moments
    return [
        picture("disc", patches.disc(image, x, y, angle), f"A corner in {specimens.CREDIT}. y points down."),
        Text(f"The disc's {constants.disc().sum()} pixels give m10 = {m10:,} and m01 = {m01:,}."),
    ]


def scoring(image: np.ndarray, arc: int, window: int, *example: Block) -> list[Module]:
    """Return the modules of the reference's scoring and suppression."""
    scores = Call(corners.scores, image, arc, window)
    x, y = best_corner(scores.result)
    peaks, reaching = Call(corners.peaks, scores.result), scores.result >= THRESHOLD
    around = [[f"y = {row}", *map(str, scores.result[row, x - 1 : x + 2])] for row in range(y - 1, y + 2)]
    return [
        worked(
            scores, *example, f"{reaching.sum():,} of the {image.size:,} pixels score {THRESHOLD} or more."
        ),
        worked(
            peaks,
            Table(["Scores", *(f"x = {column}" for column in range(x - 1, x + 2))], around),
            f"The middle one {'survives' if peaks.result[y, x] else 'is suppressed'}. In all, "
            f"{(peaks.result & reaching).sum():,} of the {reaching.sum():,} corners survive.",
        ),
    ]
