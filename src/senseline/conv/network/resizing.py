"""Resizing along an axis, in terms of the layers that pick values and do arithmetic on floats."""

import numpy as np

from senseline.conv.network import ops
from senseline.conv.network.builder import FLOAT, Builder
from senseline.conv.network.ops import Tensor


def neighbours(positions: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the two places around each position, and the second's share. Beyond the ends, the ends hold."""
    inside = positions.clip(0, size - 1)
    lower = inside.astype(np.int64)
    return lower, np.minimum(lower + 1, size - 1), inside - lower


def interpolated(build: Builder, x: Tensor, axis: int, positions: np.ndarray) -> Tensor:
    """Emit the layers that interpolate floats linearly at `positions`."""
    lower, upper, share = neighbours(positions, x.shape[axis])
    share = share.astype(np.float32).reshape(-1, *[1] * (len(x.shape) - axis - 1))
    if not share.any():
        return build.selected(x, axis, lower)
    near, far = (
        build.adjusted(build.selected(x, axis, indices), "multiply", weights)
        for indices, weights in ((lower, 1 - share), (upper, share))
    )
    return build.combined(ops.Arithmetic, near, far, FLOAT, "add")
