"""The sheets of the cores ``fast``, ``moments`` and ``frontend``."""

import numpy as np

from senseline import orb, specimens
from senseline.datasheet.document import Table
from senseline.datasheet.extract.functions import Call
from senseline.datasheet.sheet import Sheet, Workload, logic, worked
from senseline.datasheet.sheets import stages
from senseline.datasheet.sheets.hardware import core_sheet
from senseline.hw.blocks.sums import over_words
from senseline.hw.blocks.window import line_buffer, window
from senseline.orb.reference.corners import scores
from senseline.orb.rtl.cores import FastCore, FrontendCore, MomentsCore
from senseline.orb.rtl.orientation import disc_moments
from senseline.orb.rtl.parameters import ImageCore
from senseline.orb.rtl.score import score, suppress

_FRAME = (752, 480)
_LISTED = 4


def _workload(core: ImageCore) -> Workload:
    frame = specimens.photograph(_FRAME)
    spare = max(_FRAME[0] - core.max_width, 0)
    frame = frame[:, spare // 2 :][:, : core.max_width]
    return Workload(core, core.trial(frame, stages.THRESHOLD), f"a {frame.shape[1]}x{len(frame)} photograph")


def fast(core: FastCore) -> Sheet:
    image = stages.photograph()
    call = Call(orb.fast, image, stages.THRESHOLD, core.arc, core.window, core.nms, backend="reference")
    first = np.column_stack([call.result.xy, call.result.score])[:_LISTED].astype(str).tolist()
    software = worked(call, Table(("x", "y", "Score"), first, f"The first of {len(call.result):,} corners."))
    modules = [
        *logic(line_buffer, window, score, *([suppress] if core.nms else [])),
        *stages.scoring(image, core.arc_length, core.window)[: 1 + core.nms],
    ]
    example = stages.ring(image, core.arc_length, core.window)
    return core_sheet("FAST corner detector", core, _workload(core), example, [software], modules)


def moments(core: MomentsCore) -> Sheet:
    image = stages.photograph()
    x, y = stages.best_corner(scores(image))
    call = Call(orb.moments, image, np.array([[x, y], [x + 1, y], [x, y + 1]]), backend="reference")
    rows = np.hstack([call.arguments["xy"], call.result]).astype(str).tolist()
    software = worked(call, Table(("x", "y", "m10", "m01"), rows, "At that corner, and beside it."))
    modules = logic(disc_moments, over_words)
    return core_sheet("Patch moments", core, _workload(core), stages.disc(image, x, y), [software], modules)


def frontend(core: FrontendCore) -> Sheet:
    image = stages.photograph()
    corner = stages.best_corner(scores(image, core.arc_length, core.window))
    example = [*stages.ring(image, core.arc_length, core.window), *stages.disc(image, *corner)]
    modules = logic(line_buffer, window, score, *([suppress] if core.nms else []), disc_moments, over_words)
    remark = (
        "The first word out is the first corner's record, so its time depends on the picture. The last is "
        "the mark."
    )
    return core_sheet(
        "Feature front end", core, _workload(core)._replace(remark=remark), example, (), modules
    )
