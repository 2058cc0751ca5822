"""The costs of observations at a pose, and the normal equations for a better one.

Vectors have eight lanes on every target, and no multiply-add is fused, so all processors give the same bits.
"""

import math
from typing import NamedTuple

import numpy as np

from senseline.orb.common.pose_rules import MONO_LIMIT, MOST_ZERO_DEPTH, STEREO_LIMIT, ZERO_DEPTH_SHARE
from senseline.orb.interface import Pinhole
from senseline.simd import (
    EIGHT_DOUBLES,
    Pointer,
    Vector,
    absolute,
    inline,
    load_short,
    maximum,
    minimum,
    routine,
    select,
    splat,
    sqrt,
    stack,
    store,
)

LANES = 8
#: A *group* of eight observations is a vector of each of these. The last is the weight in this round.
X, Y, Z, U, V, U_RIGHT, WEIGHT, IN_ROUND, GROUP = range(0, 9 * LANES, LANES)
#: The *sums* are the lower triangle of H by rows, with the rotation first, and then g and the total cost.
GRADIENT, COST, SUMS = 21, 27, 28


class _Seen(NamedTuple):
    """A group in the camera's frame."""

    x: Vector
    y: Vector
    z: Vector
    inverse: Vector  # This is 1 / z.
    across: Vector  # The residuals of u, v and u_right. A mono observation's last is 0.
    down: Vector
    right: Vector
    is_stereo: Vector


@inline
def _field(group: Pointer, field: int) -> Vector:
    return load_short(group + field, LANES)


@inline
def _project(group: Pointer, pose: Pointer, camera: Pinhole, counts: Vector) -> _Seen:
    """Project a group. Lanes outside the mask `counts` get finite values, even at depth zero."""
    a, b, c = _field(group, X), _field(group, Y), _field(group, Z)
    x = a * pose[0] + b * pose[1] + (c * pose[2] + pose[3])
    y = a * pose[4] + b * pose[5] + (c * pose[6] + pose[7])
    z = a * pose[8] + b * pose[9] + (c * pose[10] + pose[11])
    inverse, u_right = select(counts, splat(EIGHT_DOUBLES, 1) / z, 0), _field(group, U_RIGHT)
    u, v, is_stereo = x * inverse * camera.fx + camera.cx, y * inverse * camera.fy + camera.cy, u_right > -0.5
    right = select(is_stereo, u_right - u + inverse * camera.bf, 0)
    return _Seen(x, y, z, inverse, _field(group, U) - u, _field(group, V) - v, right, is_stereo)


@inline
def _cost_and_limit(seen: _Seen, weight: Vector) -> tuple[Vector, Vector]:
    cost = (seen.across * seen.across + seen.down * seen.down + seen.right * seen.right) * weight
    return cost, select(seen.is_stereo, splat(EIGHT_DOUBLES, STEREO_LIMIT), MONO_LIMIT)


@inline
def costs_of(group: Pointer, pose: Pointer, camera: Pinhole) -> tuple[Vector, Vector]:
    """Return a group's costs, whether or not they are inliers now, and their limits."""
    return _cost_and_limit(_project(group, pose, camera, splat(EIGHT_DOUBLES, 1) > 0), _field(group, WEIGHT))


@inline
def usable_in(group: Pointer, pose: Pointer, camera: Pinhole) -> Vector:
    """Return the mask of a group's observations that have a weight, a depth and a finite cost."""
    seen, weight = _project(group, pose, camera, splat(EIGHT_DOUBLES, 1) > 0), _field(group, WEIGHT)
    size = absolute(_field(group, X)) + absolute(_field(group, Y)) + absolute(_field(group, Z))
    has_depth = absolute(seen.z) > minimum(size * ZERO_DEPTH_SHARE, MOST_ZERO_DEPTH)
    return has_depth & (weight > 0) & (_cost_and_limit(seen, weight)[0] < math.inf)


@inline
def _add_group(seen: _Seen, weight: Vector, camera: Pinhole, sums: Pointer) -> None:
    """Add a group's terms: first those of a shift of its points, and from them those of a turn."""
    x, y, z, inverse = seen.x, seen.y, seen.z, seen.inverse
    # These are the derivatives of u, v and u_right by x, y and z. That of u_right by x is that of u.
    u_x, v_y = inverse * camera.fx, inverse * camera.fy
    u_z, v_z = -(u_x * inverse * x), -(v_y * inverse * y)
    right_z, right_weight = u_z + inverse * inverse * camera.bf, select(seen.is_stereo, weight, 0)

    weighted_u, weighted_v, weighted_right = u_z * weight, v_z * weight, right_z * right_weight
    xx, yy = u_x * u_x * (weight + right_weight), v_y * v_y * weight
    xz, yz = u_x * (weighted_u + weighted_right), v_y * weighted_v
    zz = u_z * weighted_u + v_z * weighted_v + right_z * weighted_right
    g_x, g_y = u_x * weight * (seen.across + seen.right), v_y * weight * seen.down
    g_z = weighted_u * seen.across + weighted_v * seen.down + weighted_right * seen.right

    # A turn moves a point by a cross product. So these are the point's with each column of the shift's terms.
    x0, x1, x2 = y * xz, z * xx - x * xz, -(y * xx)
    y0, y1, y2 = y * yz - z * yy, -(x * yz), x * yy
    z0, z1, z2 = y * zz - z * yz, z * xz - x * zz, x * yz - y * xz
    turn = (
        y * z0 - z * y0,
        y * z1 - z * y1,
        z * x1 - x * z1,
        y * z2 - z * y2,
        z * x2 - x * z2,
        x * y2 - y * x2,
    )
    shift = x0, x1, x2, xx, y0, y1, y2, splat(EIGHT_DOUBLES, 0), yy, z0, z1, z2, xz, yz, zz
    terms = (*turn, *shift, y * g_z - z * g_y, z * g_x - x * g_z, x * g_y - y * g_x, g_x, g_y, g_z)
    for index in range(COST):
        sums[index] += terms[index]


@routine
def normal_equations(
    groups: Pointer, count: int, pose: Pointer, camera: Pinhole, robust: bool, out: Pointer
) -> None:
    """Write the sums of `count` groups at a `pose`, with Huber's cost if it is `robust`."""
    sums, lanes = stack(EIGHT_DOUBLES, SUMS), stack(np.float64, LANES)
    for index in range(SUMS):
        sums[index] = splat(EIGHT_DOUBLES, 0)
    for index in range(count):
        weight = _field(groups + index * GROUP, IN_ROUND)
        seen = _project(groups + index * GROUP, pose, camera, weight > 0)
        cost, limit = _cost_and_limit(seen, weight)
        if robust:
            factor = sqrt(limit / maximum(limit, cost))
            weight, cost = weight * factor, select(cost > limit, (cost + cost) * factor - limit, cost)
        sums[COST] += cost
        _add_group(seen, weight, camera, sums)
    for index in range(SUMS):
        store(lanes, sums[index])
        out[index] = ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + (
            (lanes[1] + lanes[5]) + (lanes[3] + lanes[7])
        )
