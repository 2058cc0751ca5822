"""Letting the onsets of speech vote for directions."""

import numpy as np

from senseline.doa.common.onsets import DELAY, EXPLAINED, LEAST_FIT, NEAR, ONE, RISE, SPREAD, Ballot


def _smoothed(values: np.ndarray) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(values, 2 * SPREAD + 1, axis=0).mean(axis=-1)


def vote(ballot: Ballot, bins: np.ndarray) -> np.ndarray:
    """Find the onsets in a spectrogram, and the directions that each of them fits.

    When a syllable begins, its direct sound arrives before its echoes. And since people seldom begin at the
    same frequency at the same instant, each onset belongs to one talker.

    Parameters
    ----------
    ballot
        The pairs of microphones, and the phases that each direction gives them.
    bins
        The (bins, sensors, frames) transform, with two more bins on either side than the ballot has.

    Returns
    -------
    votes : (onsets, 2, words) uint64
        Two masks of directions for each onset: those that it votes for, and those that would explain it.

    Steps
    -----
    1. Compare the pairs: multiply their unit phasors, and average over five bins.
    2. Keep the onsets: points whose energy has doubled within two frames.
    3. Fit each direction: by the mean cosine between the phases found and those expected.
    4. Is the best fit over 0.9? If not, stop.
    5. Mark the directions: those that are nearly as good as the best.
    """
    precise = bins.astype(complex)
    energy, units = _smoothed((abs(precise) ** 2).sum(axis=1)), precise / (abs(precise) + 1e-30)
    products = _smoothed(units[:, ballot.pairs[:, 0]] * units[:, ballot.pairs[:, 1]].conj())
    parts = np.rint(ONE * np.ascontiguousarray(products.mT[:, DELAY:]).view(float))
    tables = (ballot.table - 128.0).mT.reshape(len(parts), -1, ballot.table.shape[2])[:, : parts.shape[2]]
    is_onset = energy[:, DELAY:] > RISE * energy[:, :-DELAY]
    sums = [row[chosen] @ table for row, chosen, table in zip(parts, is_onset, tables, strict=True)]
    fits = np.concatenate(sums) / (ONE * ONE * len(ballot.pairs))
    fits = fits[fits.max(axis=1) > LEAST_FIT]
    shortfall = fits.max(axis=1, keepdims=True) - fits
    return np.packbits(np.stack([shortfall < NEAR, shortfall < EXPLAINED], axis=1), 2, "little").view("<u8")


def count_votes(votes: np.ndarray, removed: np.ndarray) -> np.ndarray:
    """Return each direction's votes, from the onsets that none of the `removed` directions explains.

    An onset shares its one vote among its choices. `removed` is a mask, like those in `votes`.
    """
    left = votes[~(votes[:, 1] & removed).any(axis=1), 0]
    choices = np.unpackbits(np.ascontiguousarray(left).view(np.uint8), axis=1, bitorder="little")
    return (1 / choices.sum(axis=1)) @ choices
