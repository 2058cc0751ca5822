"""Matching each feature among those near its expected position."""

import numpy as np

from senseline.orb.common.arrays import FeatureArrays
from senseline.orb.common.constants import TURN_WINDOW
from senseline.orb.interface import Search


def _choice(
    a: FeatureArrays, index: int, b: FeatureArrays, near: np.ndarray, search: Search
) -> tuple[int, int] | None:
    """Return the distance and the index of a feature's best candidate, if it passes the tests."""
    candidates = np.flatnonzero(near & (abs(b.octave - a.octave[index]) <= search.octaves))
    distances = np.bitwise_count(b.descriptors[candidates] ^ a.descriptors[index]).sum(axis=1, dtype=int)
    if distances.min(initial=257) > search.max_distance:
        return None
    best, distance = candidates[distances.argmin()], distances.min()
    # One corner is often found on two levels, so only a candidate on the best one's own level is a rival.
    rivals = distances[(b.octave[candidates] == b.octave[best]) & (candidates != best)]
    is_clear = search.ratio == np.inf or (distance < search.ratio * rivals).all()
    return (distance, best) if is_clear else None


def turns_alike(turns: np.ndarray, max_turn: float) -> np.ndarray:
    """Return the mask of the `turns`, in degrees, that lie within `max_turn` of the dominant one."""
    whole, degrees = np.rint(turns).astype(int) % 360, np.arange(360)
    apart = abs((degrees - degrees[:, None] + 180) % 360 - 180)
    # Nearer turns weigh more, so that the peak lies in the middle of a tight cluster.
    support = (TURN_WINDOW + 1 - apart).clip(0) @ np.bincount(whole, minlength=360)
    return apart[support.argmax(), whole] <= max_turn


def nearby(
    a: FeatureArrays, b: FeatureArrays, expected: np.ndarray, radii: np.ndarray, search: Search
) -> np.ndarray:
    """Return a row for each match: its index in `a`, its index in `b`, and their distance."""
    holders: dict[int, tuple[int, int]] = {}
    for index, (position, radius) in enumerate(zip(expected, radii, strict=True)):
        with np.errstate(over="ignore", invalid="ignore"):
            across, down = (b.xy - position).T
            near = across * across + down * down <= radius * radius
        if choice := _choice(a, index, b, near, search):
            holders[choice[1]] = min(holders.get(choice[1], (257, 0)), (choice[0], index))
    matches = sorted((index, partner, distance) for partner, (distance, index) in holders.items())
    rows = np.array(matches, np.int32).reshape(-1, 3)
    return rows[turns_alike(a.angle[rows[:, 0]] - b.angle[rows[:, 1]], search.max_turn)]
