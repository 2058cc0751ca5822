"""The step that resizes an image of bytes."""

import numpy as np

from senseline.conv.cpu.copies import copy_run
from senseline.conv.cpu.setup import LANES
from senseline.conv.cpu.steps import Step
from senseline.conv.network.ops import SHARE_BITS
from senseline.simd import Pointer, Vector, inline, load_widened, routine, stack, store_narrowed


@inline
def _between(near: Vector, far: Vector, share: int) -> Vector:
    return (near << SHARE_BITS) + (far - near) * share


@routine
def interpolate(source: Pointer, step: Step, taps: Pointer, target: Pointer) -> None:
    """Interpolate channels-last pixels. `taps` has two places and a share for each row, then each column."""
    channels, width, columns = step.depth, step.out_width, taps + 3 * step.out_height
    out = target + step.top * width * channels
    left, spare = step.rows * width * channels, stack(np.uint8, LANES)
    for y in range(step.top, step.top + step.rows):
        upper, lower = (
            source + taps[3 * y] * step.width * channels,
            source + taps[3 * y + 1] * step.width * channels,
        )
        for x in range(width):
            near, far, share = columns[3 * x] * channels, columns[3 * x + 1] * channels, columns[3 * x + 2]
            for at in range(0, channels, LANES):
                above = _between(load_widened(upper + near + at), load_widened(upper + far + at), share)
                below = _between(load_widened(lower + near + at), load_widened(lower + far + at), share)
                value = _between(above, below, taps[3 * y + 2]) + (1 << 2 * SHARE_BITS - 1) >> 2 * SHARE_BITS
                if left - at >= LANES:
                    store_narrowed(out + at, value)
                else:  # The rows that follow may be another thread's.
                    store_narrowed(spare, value)
                    copy_run(spare, out + at, left - at, 0)
            out, left = out + channels, left - channels
