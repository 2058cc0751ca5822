"""The numbers in ORB-SLAM3's pose optimisation, and the checks that Python and the C library share."""

import math
from typing import Any

#: The greatest cost of an inlier: chi-square's 95th percentile, with two and with three degrees of freedom.
MONO_LIMIT, STEREO_LIMIT = 5.991, 7.815
#: With fewer observations than the first nothing changes, and with fewer than the second there is one round.
LEAST_OBSERVATIONS, LEAST_FOR_ROUNDS = 3, 10
#: All rounds but the last use Huber's cost.
ROUNDS = 4
#: A round ends after this many steps, this many failures of one step, or this many small gains in a row.
MOST_STEPS, MOST_FAILURES, MOST_SMALL_GAINS = 10, 10, 3
SMALL_GAIN = 1e-3
#: The damping starts at this times the greatest diagonal entry of the normal equations.
FIRST_DAMPING = 1e-5
#: This is added to the fall in cost that a step predicts.
PREDICTION_FLOOR = 1e-3
#: A depth counts as zero up to this share of the point's coordinates, which rounding may leave of zero,
#: but never past the second, since a world's origin may be far away.
ZERO_DEPTH_SHARE, MOST_ZERO_DEPTH = 1e-5, 1e-3
_MOST_SKEW = 0.01  # This allows for a rotation that is written with three decimals.
MAX_OBSERVATIONS = 8_000_000


def is_camera(fx: float, fy: float, cx: float, cy: float, bf: float) -> bool:
    """Return whether a pinhole camera's numbers are possible."""
    return fx > 0 and fy > 0 and bf >= 0 and math.isfinite(fx + fy + cx + cy + bf)


def is_rigid(m: Any) -> bool:
    """Return whether the 16 entries of a 4x4 matrix, by rows, are those of a rotation and a translation."""
    # Two rows of unit length at right angles, and the third their cross product, make a rotation.
    error = (
        abs(m[0] * m[0] + m[1] * m[1] + m[2] * m[2] - 1)
        + abs(m[4] * m[4] + m[5] * m[5] + m[6] * m[6] - 1)
        + abs(m[0] * m[4] + m[1] * m[5] + m[2] * m[6])
        + abs(m[1] * m[6] - m[2] * m[5] - m[8])
        + abs(m[2] * m[4] - m[0] * m[6] - m[9])
        + abs(m[0] * m[5] - m[1] * m[4] - m[10])
        + (abs(m[12]) + abs(m[13]) + abs(m[14]) + abs(m[15] - 1))
    )
    return error <= _MOST_SKEW and math.isfinite(m[3] + m[7] + m[11])
