"""The directions that the onsets of speech vote for, and the rules of that vote, which back ends share."""

from dataclasses import dataclass

import numpy as np

from senseline.doa.common.array import Array
from senseline.doa.common.grid import Grid

#: Each point of the spectrogram is averaged with this many bins on either side.
SPREAD = 2
#: A point is an onset if its energy is this many times what it was `DELAY` frames before.
RISE, DELAY = 2.0, 2
#: An onset votes if its best fit is over this. One whose mean squared coherence is under the second cannot.
LEAST_FIT, LEAST_COHERENCE = 0.9, 0.8
#: It votes for the directions within the first of its best fit, and is explained by those within the second.
NEAR, EXPLAINED = 0.02, 0.12
#: Phasors are rounded to bytes, in which this is 1. That moves a fit by about 0.001.
ONE = 127
#: The directions are padded to a multiple of this, which is the number in one word of a mask.
WORD = 64

STEP = 4  # The degrees between the azimuths.
_LEVELS = (1, 0.87, 0.74, 0.6, 0.45, 0.25)  # The cosines of the elevations.
_LONGEST_PAIR, _MOST_PAIRS = 0.125, 24


@dataclass(frozen=True, eq=False)
class Ballot:
    """What a back end needs to let onsets vote.

    Attributes
    ----------
    pairs : (pairs, 2) int32
        The microphones that are compared.
    table : (bins, quads, directions, 4) uint8
        The real and imaginary parts of the phasors that each direction gives two pairs, times `ONE`, plus
        128.
    """

    pairs: np.ndarray
    table: np.ndarray


def directions(array: Array) -> Grid:
    """Return the directions to vote for. Talkers sit above an array, which matters unless it is a line."""
    if (broadside := array.broadside()) is not None:
        return Grid(broadside + np.arange(-90.0, 91, STEP), np.zeros(1), False)
    above = np.degrees(np.arccos(_LEVELS))
    is_flat = np.ptp(array.positions[:, 2]) < 0.1 * array.aperture
    return Grid(
        np.arange(0.0, 360, STEP), above if is_flat else np.union1d(np.arange(-30, 30, 10), above[1:]), True
    )


def near_pairs(array: Array) -> tuple[np.ndarray, float]:
    """Return the pairs to compare, and by how much to lower the band for them.

    The phases of a distant pair change too fast from one direction to the next, so short pairs are chosen.
    An array with none that are short enough works at lower frequencies.
    """
    pairs = np.transpose(np.triu_indices(len(array), 1))
    lengths = np.linalg.norm(np.subtract(*array.positions[pairs.T]), axis=1)
    nearest = [lengths[(pairs == sensor).any(axis=1)].min() for sensor in range(len(array))]
    longest = max(_LONGEST_PAIR, 1.5 * float(np.median(nearest)))
    chosen = np.argsort(-lengths, kind="stable")[np.count_nonzero(lengths > longest) :]
    chosen = chosen[np.unique(np.linspace(0, len(chosen) - 1, _MOST_PAIRS).round().astype(int))]
    return np.ascontiguousarray(pairs[chosen], np.int32), min(_LONGEST_PAIR / lengths[chosen].max(), 1)


def ballot(array: Array, gains: np.ndarray, pairs: np.ndarray, grid: Grid, wavelengths: np.ndarray) -> Ballot:
    """Work out the table for bins of the given `wavelengths`."""
    paths = np.subtract(*array.positions[pairs.T]) @ grid.directions().reshape(-1, 3).T
    phases = (
        2 * np.pi / wavelengths[:, None, None] * paths + np.angle(np.divide(*gains[pairs.T]))[:, None]
    ).astype(np.float32)
    parts = np.rint(ONE * np.stack([np.cos(phases), np.sin(phases)], axis=3)).astype(np.int16)
    parts = np.pad(parts, ((0, 0), (0, len(pairs) % 2), (0, -parts.shape[2] % WORD), (0, 0))) + 128
    quads = parts.astype(np.uint8).reshape(len(parts), -1, 2, parts.shape[2], 2).swapaxes(2, 3)
    return Ballot(pairs, np.ascontiguousarray(quads).reshape(*quads.shape[:3], 4))
