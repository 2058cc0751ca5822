"""Resizing along an axis, in terms of the layers that pick values and do arithmetic on floats."""

import numpy as np

from senseline.conv.network import ops
from senseline.conv.network.builder import FLOAT, Builder
from senseline.conv.network.ops import Tensor


def interpolated(build: Builder, x: Tensor, axis: int, positions: np.ndarray) -> Tensor:
    """Emit the layers that interpolate floats linearly at `positions`. Beyond the ends, the ends hold."""
    inside = positions.clip(0, x.shape[axis] - 1)
    lower = inside.astype(np.int64)
    share = (inside - lower).astype(np.float32).reshape(-1, *[1] * (len(x.shape) - axis - 1))
    if not share.any():
        return build.selected(x, axis, lower)
    near, far = (
        build.adjusted(build.selected(x, axis, indices), "multiply", weights)
        for indices, weights in ((lower, 1 - share), (np.minimum(lower + 1, x.shape[axis] - 1), share))
    )
    return build.combined(ops.Arithmetic, near, far, FLOAT, "add")
