"""Motion-only bundle adjustment: the rounds and the steps of the reference, in one call of compiled code."""

import math
from typing import NamedTuple

import numpy as np

from senseline.orb.common import pose_rules as rules
from senseline.orb.cpu.motions import copy_values, move, solve, straighten
from senseline.orb.cpu.reprojection import (
    COST,
    GRADIENT,
    GROUP,
    IN_ROUND,
    LANES,
    SUMS,
    U_RIGHT,
    WEIGHT,
    U,
    V,
    X,
    Y,
    Z,
    costs_of,
    normal_equations,
    usable_in,
)
from senseline.orb.interface import Observations, Pinhole
from senseline.simd import (
    Array1,
    Array2,
    Doubles,
    Pointer,
    anywhere,
    bits,
    count_ones,
    equal,
    inline,
    kernel,
    load_short,
    pointer,
    recast,
    routine,
    scratch,
    select,
    stack,
    store,
)

_NO_VALUES = np.empty(0)
#: Once a step promises less than this share of the cost, more would fail by rounding, or barely move.
_SETTLED = 1e-12


class Given(NamedTuple):
    """The observations as the caller has them. Where `u_right` or `weight` is absent, its flag is false."""

    length: int
    points: Pointer
    xy: Pointer
    u_right: Pointer
    has_u_right: bool
    weight: Pointer
    has_weight: bool


class _Work(NamedTuple):
    groups: Doubles


@anywhere
def work_size(observations: int) -> int:
    """Return the float64 values of scratch memory that so many observations need."""
    return (observations // LANES + 1) * GROUP


@inline
def _slot(groups: Pointer, index: int) -> Pointer:
    return groups + index // LANES * GROUP + index % LANES


@routine
def _arrange(given: Given, pose: Pointer, camera: Pinhole, groups: Pointer) -> int:
    """Put the observations in groups, and count the usable ones. The rest get zeros and the weight NaN."""
    for index in range(given.length + -given.length % LANES):
        slot, row = _slot(groups, index), min(index, given.length - 1)
        slot[X], slot[Y], slot[Z] = (
            given.points[3 * row],
            given.points[3 * row + 1],
            given.points[3 * row + 2],
        )
        slot[U], slot[V] = given.xy[2 * row], given.xy[2 * row + 1]
        slot[U_RIGHT] = given.u_right[row] if given.has_u_right and given.u_right[row] >= 0 else -1.0
        slot[WEIGHT] = math.nan if index > row else given.weight[row] if given.has_weight else 1.0
    usable = 0
    for first in range(0, given.length, LANES):
        group = _slot(groups, first)
        is_usable = usable_in(group, pose, camera)
        weight = load_short(group + WEIGHT, LANES)
        for field in range(0, WEIGHT, LANES):
            store(group + field, select(is_usable, load_short(group + field, LANES), 0))
        store(group + WEIGHT, select(is_usable, weight, math.nan))
        store(group + IN_ROUND, select(is_usable, weight, 0))
        usable += count_ones(bits(is_usable))
    return usable


@routine
def _minimise(groups: Pointer, count: int, camera: Pinhole, robust: bool, pose: Pointer) -> None:
    """Move `pose` by one round of Levenberg-Marquardt steps."""
    sums, found = stack(np.float64, SUMS), stack(np.float64, SUMS)
    step, trial = stack(np.float64, 6), stack(np.float64, 12)
    normal_equations(groups, count, pose, camera, robust, sums)
    damping = rules.FIRST_DAMPING * max(sums[0], sums[2], sums[5], sums[9], sums[14], sums[20])
    steps = failures = small_gains = 0
    while (
        steps < rules.MOST_STEPS and failures < rules.MOST_FAILURES and small_gains < rules.MOST_SMALL_GAINS
    ):
        ratio = 0.0
        if solve(sums, sums + GRADIENT, damping, step):
            predicted = 0.0
            for index in range(6):
                predicted += step[index] * (damping * step[index] + sums[GRADIENT + index])
            if predicted < _SETTLED * sums[COST]:
                return
            move(pose, step, trial)
            # Most steps are taken, so the next one's equations are summed along with the cost.
            normal_equations(groups, count, trial, camera, robust, found)
            ratio = (sums[COST] - found[COST]) / (predicted + rules.PREDICTION_FLOOR)
        if ratio > 0:
            excess = 2 * ratio - 1
            damping *= max(1 / 3, min(1 - excess * excess * excess, 2 / 3))
            small_gains = small_gains + 1 if sums[COST] - found[COST] < rules.SMALL_GAIN * sums[COST] else 0
            steps, failures = steps + 1, 0
            copy_values(trial, 12, pose)
            copy_values(found, SUMS, sums)
        else:
            damping, failures = damping * (2 << failures), failures + 1


@routine
def _judge(groups: Pointer, length: int, pose: Pointer, camera: Pinhole, inliers: Pointer) -> bool:
    """Flag the inliers at `pose`, and give only those a weight. Return whether any weight has changed."""
    changed = 0
    for first in range(0, length, LANES):
        group = _slot(groups, first)
        cost, limit = costs_of(group, pose, camera)
        weight, flags = select(cost <= limit, load_short(group + WEIGHT, LANES), 0), bits(cost <= limit)
        changed |= bits(equal(weight, load_short(group + IN_ROUND, LANES))) ^ (1 << LANES) - 1
        store(group + IN_ROUND, weight)
        for lane in range(min(LANES, length - first)):
            inliers[first + lane] = flags >> lane & 1
    return changed != 0


@routine
def refine(
    given: Given, guess: Pointer, camera: Pinhole, groups: Pointer, pose: Pointer, inliers: Pointer
) -> None:
    """Write the 4x4 `pose`, which may be the `guess` itself, and a byte for each observation."""
    start = stack(np.float64, 12)
    straighten(guess, start)
    usable = _arrange(given, start, camera, groups)
    if usable < rules.LEAST_OBSERVATIONS:
        copy_values(guess, 16, pose)
        for index in range(given.length):
            inliers[index] = 0
        return
    pose[12], pose[13], pose[14], pose[15] = 0, 0, 0, 1
    changed = True
    for done in range(rules.ROUNDS if usable >= rules.LEAST_FOR_ROUNDS else 1):
        robust = done < rules.ROUNDS - 1
        if changed or not robust:  # With the same inliers and the same cost, a round would repeat the last.
            copy_values(start, 12, pose)
            _minimise(groups, -(-given.length // LANES), camera, robust, pose)
            changed = _judge(groups, given.length, pose, camera, inliers)


@kernel("pose refinement")
def _refine(
    points: Array2[np.float64],
    xy: Array2[np.float64],
    u_right: Array1[np.float64],
    weight: Array1[np.float64],
    guess: Array2[np.float64],
    camera: tuple[float, float, float, float, float],
    groups: Array1[np.float64],
    pose: Array2[np.float64],
    inliers: Array1[np.bool],
) -> None:
    given = Given(
        len(xy),
        pointer(points),
        pointer(xy),
        pointer(u_right),
        len(u_right) > 0,
        pointer(weight),
        len(weight) > 0,
    )
    flags = recast(pointer(inliers), np.uint8)
    refine(given, pointer(guess), Pinhole(*camera), pointer(groups), pointer(pose), flags)


def refine_pose(
    observations: Observations, guess: np.ndarray, camera: Pinhole
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pose that best projects the points, and which observations are its inliers."""
    points, xy, u_right, weight = observations
    pose, inliers = np.empty((4, 4)), np.empty(len(points), bool)
    # The counts differ from frame to frame, so sizes are rounded up to few values.
    groups = scratch.take(_Work(work_size(1 << len(points).bit_length())))[0].groups
    u_right, weight = _NO_VALUES if u_right is None else u_right, _NO_VALUES if weight is None else weight
    _refine(points, xy, u_right, weight, guess, (*camera,), groups, pose, inliers)
    return pose, inliers
