"""The sheet of the box rule."""

import inspect
from typing import Any

import numpy as np

from senseline import boxes as rule
from senseline.datasheet.drawing import picture
from senseline.datasheet.functions import Call
from senseline.datasheet.sheet import Sheet, worked
from senseline.pictures.boxes import kept_and_dropped

# Six characters, and a detection across each of two gaps.
_LEFTS = (0, 24, 36, 48, 72, 96, 108, 120)
_ACROSS = (2, 6)


def boxes(**parameters: Any) -> Sheet:
    xywh = np.array([(left, 3 * (index in _ACROSS), 20, 32) for index, left in enumerate(_LEFTS)])
    left, width = xywh[:, 0], xywh[:, 2]
    dropped, pitch = Call(rule.drop_straddlers, xywh, **parameters), Call(rule.character_pitch, left, width)
    defaults = {
        name: each.default for name, each in inspect.signature(rule.drop_straddlers).parameters.items()
    }
    used, box = defaults | parameters, _ACROSS[0]
    gap = round(float(used["ratio"] * (used["pitch"] or pitch.result)), 3)
    edges = int(left[box]), int(left[box] + width[box])
    before, after = int(left[box - 1] + width[box - 1]), int(left[box + 1])
    tested = Call(rule.straddles, edges, before, after, used["tolerance"], gap)
    caption = f"Made-up detections on a number plate. Boxes {', '.join(map(str, dropped.result))} are kept."
    modules = [
        worked(pitch, f"The mean width is {width.mean():g}, and the pitch is {pitch.result:.2f}."),
        worked(
            tested,
            f"Box {box} runs from {edges[0]} to {edges[1]}. The box before it ends at {before}, and the next "
            "begins at "
            f"{after}. Their gap of {after - before} is set against {gap:g}, and it is "
            f"{'dropped' if tested.result else 'kept'}.",
        ),
    ]
    return Sheet(
        "The box rule",
        rule,
        [worked(dropped, picture("boxes", kept_and_dropped(xywh, dropped.result), caption))],
        modules,
    )
