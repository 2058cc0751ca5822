"""Comparing two frames' features: which matches show one place, and which only travel with the camera."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from senseline.backends import Backend
from senseline.orb.common.constants import DESCRIPTOR_BYTES
from senseline.orb.features.result import Features
from senseline.orb.matching.brute_force import match
from senseline.orb.places import verification

#: A *view* is an array of these rows, one for each feature. `scale` is the size of a pixel on its level.
ROW = np.dtype([("descriptor", "u1", DESCRIPTOR_BYTES), ("xy", "f4", 2), ("angle", "f4"), ("scale", "f4")])

_MOST_DISTANCE, _MOST_TURN = 50, 25
_STILL, _EPIPOLAR = 2, 2  # These are tolerances, in pixels of a feature's own level.
_LEAST_SHARE = 0.5  # Look-alikes match many features, but one geometry joins under this share of them.
#: The frame is cut into this many cells each way: to see how much of it stands still, and to mask it.
_COARSE, _FINE = 8, 24
_UNMOVED = 0.5  # The camera has not moved if matches stand still in this share of the cells.
_SHAKING = 0.015  # A bonnet may shake by this share of the diagonal.
_BAND = 0.35  # A caption lies within this share of the height from the top or the bottom.
_MOST_OVERLAID = 0.75  # An *overlay* travels with the camera, and fills under this share of them.


def view_of(features: Features) -> np.ndarray:
    """Return what is needed of `features` to compare them."""
    host = features.to_host()
    scales = host.parameters.scale_factor**host.octave
    return np.rec.fromarrays([host.descriptors, host.xy, host.angle, scales], dtype=ROW)


def _alike_in_turn(turns: np.ndarray) -> np.ndarray:
    """Return the indices of the most `turns` that lie within `_MOST_TURN` degrees of one angle."""
    order = np.argsort(turns := turns % 360)
    starts = turns[order]
    reached = np.searchsorted(np.append(starts, starts + 360), starts + 2 * _MOST_TURN)
    first = (reached - np.arange(len(order))).argmax() if len(order) else None
    return order if first is None else order.take(np.arange(first, reached[first]), mode="wrap")


class Matched(NamedTuple):
    """The two ends of some matches, and the size of a pixel on the coarser level of each."""

    here: np.ndarray
    there: np.ndarray
    scale: np.ndarray

    def only(self, rows: np.ndarray) -> "Matched":
        """Return the matches that `rows` picks."""
        return Matched._make(each[rows] for each in self)

    def are_still(self, slack: float = 0) -> np.ndarray:
        """Return which have not moved in the frame, or by no more than `slack` pixels."""
        return np.hypot(*(self.here - self.there).T) <= _STILL * self.scale + slack


class Comparer:
    """Compares the views of one camera, whose features lie within `extent`, a width and a height."""

    def __init__(self, extent: np.ndarray, backend: Backend) -> None:
        self._extent, self._diagonal, self._backend = extent, float(np.hypot(*extent)), backend

    def _cell_of(self, xy: np.ndarray, side: int) -> np.ndarray:
        column, row = (xy * (side / (self._extent + 1))).astype(int).T
        return row * side + column

    def _occupied(self, xy: np.ndarray, side: int) -> np.ndarray:
        return np.bincount(self._cell_of(xy, side), minlength=side * side) > 0

    def _matched(self, ours: np.ndarray, theirs: np.ndarray) -> Matched:
        """Return the matches between two views that turn alike."""
        descriptors = ours["descriptor"], theirs["descriptor"]
        here, there = match(
            *descriptors, max_distance=_MOST_DISTANCE, backend=self._backend, threads=1
        ).pairs.T
        alike = _alike_in_turn(ours["angle"][here] - theirs["angle"][there])
        here, there = here[alike], there[alike]
        return Matched(
            ours["xy"][here], theirs["xy"][there], np.maximum(ours["scale"][here], theirs["scale"][there])
        )

    def _still_share(self, ours: np.ndarray, theirs: np.ndarray, still: np.ndarray) -> float:
        """Return the share of the cells with features in which some lie at the positions `still`."""
        occupied = self._occupied(ours["xy"], _COARSE) | self._occupied(theirs["xy"], _COARSE)
        return float(self._occupied(still, _COARSE).sum() / max(occupied.sum(), 1))

    def overlay(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """Return the cells that stand still while the scene changes, in `views` from all over a sequence."""
        votes, voters = np.zeros(_FINE * _FINE), 0
        for number, ours in enumerate(views):
            found = self._matched(ours, theirs := views[number - len(views) // 2])
            still = found.here[found.are_still(_SHAKING * self._diagonal)]
            if self._still_share(ours, theirs, still) < _MOST_OVERLAID:  # Else the camera itself stood still.
                votes, voters = votes + self._occupied(still, _FINE), voters + 1
        fixed = np.pad((votes >= max(voters / 2, 2)).reshape(_FINE, _FINE), 1)
        # The patches of features in the neighbouring cells reach into it.
        return np.lib.stride_tricks.sliding_window_view(fixed, (3, 3)).any(axis=(2, 3)).ravel()

    def without(self, view: np.ndarray, overlay: np.ndarray) -> np.ndarray:
        """Return the features of `view` that lie outside the cells of `overlay`."""
        return view.compress(~overlay[self._cell_of(view["xy"], _FINE)]) if overlay.any() else view

    def of_scene(self, ours: np.ndarray, theirs: np.ndarray) -> Matched:
        """Return two views' matches, without a band that stands still while the rest of the frame does not.

        That is an overlay which is there only for a while.
        """
        found = self._matched(ours, theirs)
        still = found.are_still()
        in_band = abs(found.here[still, 1] / self._extent[1] - 0.5) > 0.5 - _BAND
        is_overlay = 10 * in_band.sum() > 9 * still.sum()
        is_overlay = is_overlay and self._still_share(ours, theirs, found.here[still]) < _UNMOVED
        return found.only(~still) if is_overlay else found

    def _centred(self, found: Matched) -> Matched:
        here, there = ((xy - self._extent / 2) / self._diagonal for xy in found[:2])
        return Matched(here, there, found.scale / self._diagonal)

    def overlaps(self, found: Matched, least: int) -> bool:
        """Return whether at least `least` matches, and half of all, keep the frame's layout."""
        fewest = max(least, round(_LEAST_SHARE * len(found.scale)))
        return (
            len(found.scale) >= least
            and verification.coherent(*self._centred(found)[:2], fewest).sum() >= fewest
        )

    def verified(self, found: Matched, least: int) -> int:
        """Return how many matches fit one rigid scene, or 0 if that is under `least` or under half of all."""
        fewest, found = max(least, round(_LEAST_SHARE * len(found.scale))), self._centred(found)
        if len(found.scale) >= fewest:
            found = found.only(verification.coherent(found.here, found.there, fewest))
        if len(found.scale) >= fewest:
            found = found.only(
                verification.epipolar(found.here, found.there, _EPIPOLAR * found.scale, fewest)
            )
        return len(found.scale) if len(found.scale) >= fewest else 0
