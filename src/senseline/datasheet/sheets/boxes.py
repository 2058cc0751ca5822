"""The sheet of the box rule."""

import numpy as np

from senseline import boxes as rule
from senseline.datasheet.draw.flowcharts import picture
from senseline.datasheet.extract.functions import Call
from senseline.datasheet.sheet import Sheet, worked
from senseline.pictures.boxes import kept_and_dropped

# The example has six characters, and a false detection across each of two gaps.
_LEFTS = (0, 24, 36, 48, 72, 96, 108, 120)
_ACROSS = (2, 6)


def boxes(pitch: float | None = None, tolerance: float = rule.TOLERANCE, ratio: float = rule.RATIO) -> Sheet:
    xywh = np.array([(left, 3 * (index in _ACROSS), 20, 32) for index, left in enumerate(_LEFTS)])
    left, width = xywh[:, 0], xywh[:, 2]
    dropped = Call(rule.drop_straddlers, xywh, pitch, tolerance=tolerance, ratio=ratio)
    estimated = Call(rule.character_pitch, left, width)
    box, gap = _ACROSS[0], round(float(ratio * (pitch or estimated.result)), 3)
    edges = int(left[box]), int(left[box] + width[box])
    before, after = int(left[box - 1] + width[box - 1]), int(left[box + 1])
    tested = Call(rule.straddles, edges, before, after, tolerance, gap)
    caption = f"Made-up detections on a number plate. Boxes {', '.join(map(str, dropped.result))} are kept."
    modules = [
        worked(estimated, f"The mean width is {width.mean():g}, and the pitch is {estimated.result:.2f}."),
        worked(
            tested,
            f"Box {box} runs from {edges[0]} to {edges[1]}. The box before it ends at {before}, and the next "
            f"begins at {after}. Their gap of {after - before} is set against {gap:g}, and it is "
            f"{'dropped' if tested.result else 'kept'}.",
        ),
    ]
    return Sheet(
        "The box rule",
        rule,
        [worked(dropped, picture("boxes", kept_and_dropped(xywh, dropped.result), caption))],
        modules,
    )
