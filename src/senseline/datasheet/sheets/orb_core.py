"""The sheet of the core ``orb``."""

import numpy as np

from senseline import specimens
from senseline.datasheet.document import Table
from senseline.datasheet.sheet import Sheet, Workload, logic
from senseline.datasheet.sheets.hardware import core_sheet
from senseline.hw.blocks import floats
from senseline.hw.blocks.window import line_buffer, window
from senseline.orb.common.commands import Operation
from senseline.orb.rtl import OrbCore
from senseline.orb.rtl.extractor.blur import read_rows
from senseline.orb.rtl.extractor.descriptor import nearest_pixel
from senseline.orb.rtl.score import score, suppress

_FRAME = (752, 480)


def orb(core: OrbCore) -> Sheet:
    frame = specimens.photograph(_FRAME)[: core.max_height, : core.max_width]
    trial = core.trial(frame)
    starts = np.flatnonzero(np.roll(trial.stimulus.last, 1))[::2]
    replies = np.diff(np.flatnonzero(trial.expected.last), prepend=-1)
    rows = [
        [Operation(operation).name.lower(), f"{width}x{height}", f"{entries:,}", f"{words:,}"]
        for (operation, width, height, entries), words in zip(
            trial.stimulus.data[starts].view("<u2").tolist(), replies.tolist(), strict=True
        )
    ]
    example = [
        Table(
            ("Command", "Level", "Table's words", "Reply's words"),
            rows[:6],
            f"The first {len(rows[:6])} of the frame's {len(rows)} commands.",
        ),
    ]
    phrase = f"a {frame.shape[1]}x{len(frame)} photograph and 1000 features"
    remark = "The commands come back to back, so the host's time for the quadtree is not counted."
    modules = logic(line_buffer, window, score, suppress, read_rows, floats.compute, nearest_pixel)
    return core_sheet("ORB extractor", core, Workload(core, trial, phrase, remark), example, (), modules)
