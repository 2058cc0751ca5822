"""From the votes of onsets to talkers: each winner takes its voters away with it."""

import math
from typing import NamedTuple

import numpy as np

from senseline.doa.common.grid import Grid
from senseline.doa.common.onsets import STEP, WORD
from senseline.doa.interface import Wideband

_APART = 20  # Talkers are at least this many degrees from each other.
# A talker has this many times the mean vote, and this share of the first's.
_OVER_MEAN, _OF_FIRST = 2.5, 0.06
_OWN_SHARE = 0.3  # A talker keeps this share of its votes when the other talkers' voters are removed.
_SIDES = np.outer([-1, 1], np.arange(40 // STEP))  # These steps lead down a talker's two flanks.
_MOST_KEPT = 100_000  # Beyond this many onsets, only an even share of them is kept.


class Winner(NamedTuple):
    """A talker's direction in degrees, with its votes and the grid's directions that they went to."""

    azimuth: float
    elevation: float
    votes: float
    directions: np.ndarray


class Tally:
    """The votes of one block, as a back end's `vote` gives them, in flat memory however long it is."""

    def __init__(self, grid: Grid, kernels: Wideband) -> None:
        self._grid, self._kernels, self._stride = grid, kernels, 1
        self._votes = np.empty((0, 2, -(-math.prod(grid.shape) // WORD)), np.uint64)

    def add(self, votes: np.ndarray) -> None:
        """Take in more votes."""
        self._votes = np.concatenate([self._votes, votes[:: self._stride]]) if len(self._votes) else votes
        while len(self._votes) > _MOST_KEPT:
            self._votes, self._stride = self._votes[::2].copy(), 2 * self._stride

    def _count(self, removed: list[np.ndarray]) -> np.ndarray:
        """Return the (elevations, azimuths) votes of the onsets that no `removed` direction explains."""
        mask, (rows, columns) = np.zeros(WORD * self._votes.shape[2], bool), self._grid.shape
        for directions in removed:
            mask[directions] = True
        totals = self._kernels.count_votes(self._votes, np.packbits(mask, bitorder="little").view("<u8"))
        return self._stride * totals[: rows * columns].reshape(rows, columns)

    def _is_alias(self, winner: Winner, others: list[Winner]) -> bool:
        """Return whether the `others` explain nearly all of a winner's voters, as with an alias."""
        left = self._count([other.directions for other in others])
        return left[:, winner.directions % left.shape[1]].sum() < _OWN_SHARE * winner.votes

    def _flanks(self, sums: np.ndarray, winner: Winner) -> np.ndarray:
        """Return the azimuths beside a winner that have fewer votes left than some on the way to it."""
        sides = winner.directions[1] % len(sums) + _SIDES
        sides = sides % len(sums) if self._grid.closed else sides.clip(0, len(sums) - 1)
        return sides[sums[sides] < np.maximum.accumulate(sums[sides], axis=1)]

    def winners(self, most: int, least_votes: float, counting: bool) -> tuple[list[Winner], np.ndarray]:
        """Return up to `most` talkers, strongest first, and the votes for each azimuth before any is removed.

        Removing all the onsets that a winner explains also removes their votes for its aliases, which is what
        makes the high frequencies usable. Unless `counting`, a talker needs only `least_votes`.
        """
        grid, columns = self._grid, self._grid.shape[1]
        around = np.arange(columns)[:, None] + [-1, 0, 1]
        around = around % columns if grid.closed else around.clip(0, columns - 1)
        winners, free, heights = list[Winner](), np.ones(columns, bool), np.zeros(columns)
        while len(winners) < most:
            votes = self._count([winner.directions for winner in winners])
            sums = (shares := votes.sum(axis=0)[around]).sum(axis=1)
            peaks = sums * (free & (sums >= sums[around].max(axis=1)))
            for winner in winners:
                peaks[self._flanks(sums, winner)] = 0
            heights, best = heights if winners else sums, peaks.argmax()
            needed = max(_OVER_MEAN * sums.mean(), _OF_FIRST * heights.max()) if counting else 0
            if peaks[best] <= max(least_votes, needed):
                break
            row = votes[:, around[best]].sum(axis=1).argmax()
            azimuth = grid.azimuths[best] + STEP * (shares[best, 2] - shares[best, 0]) / sums[best]
            winners.append(Winner(azimuth, grid.elevations[row], sums[best], row * columns + around[best]))
            free &= abs((grid.azimuths - azimuth + 180) % 360 - 180) >= _APART
        if counting and winners[1:] and self._is_alias(winners[0], winners[1:]):
            del winners[0]  # An alias can beat its talker to the first place, if few frequencies vote.
        return winners, heights
