"""Finding the occupied channels of a band, from the covariance of each frequency bin.

A transmitter makes the sensors *coherent*: their covariances become a large share of their powers. Noise does
not, whatever its level. So no noise floor has to be estimated, and a receiver's uneven response does no harm.
"""

import numpy as np

_SMOOTHING = 1.5  # The sum of three neighbouring bins is worth this many independent ones.
# These are standard scores. A channel exceeds the first, and peaks over the second.
_EDGE_SCORE, _CORE_SCORE = 2.0, 5.5
_LEAST_FLOOR, _MOST_FLOOR, _MOST_THRESHOLD = 0.002, 0.1, 0.7  # These bound mean squared coherences.
# Where bins are that coherent but less alike than this, a new channel begins.
_CLEAR, _SAME_DIRECTION = 0.3, 0.7
_LEAST_BINS = 3
# A bearing this many degrees from a neighbouring channel's, and this many decibels weaker, is that one's
# skirt.
_SKIRT_DEGREES, _SKIRT_DB = 5, 10


def _runs(mask: np.ndarray) -> np.ndarray:
    """Return the (runs, 2) starts and stops of the runs of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _changes(pairs: np.ndarray, coherence: np.ndarray, runs: list[list[int]]) -> list[int]:
    """Return the bins within the `runs` at which the direction changes."""
    reach = 2 * _LEAST_BINS - 1
    powers = np.vecdot(pairs, pairs).real
    likeness = abs(np.vecdot(pairs[:-reach], pairs[reach:])) ** 2 / (powers[:-reach] * powers[reach:] + 1e-30)
    is_inside = np.zeros(len(likeness), bool)
    for start, stop in runs:
        is_inside[start : max(stop - reach, 0)] = True
    is_clear = np.minimum(coherence[:-reach], coherence[reach:]) >= _CLEAR
    dips = _runs(is_inside & is_clear & (likeness < _SAME_DIRECTION))
    return [int(start + _LEAST_BINS + likeness[start:stop].argmin()) for start, stop in dips]


def occupied(covariances: np.ndarray, frames: int) -> np.ndarray:
    """Return the channels in the (bins, sensors, sensors) covariances of that many `frames`.

    Each has a row: its first bin, and the one after its last.
    """
    smooth = covariances.copy()
    smooth[1:] += covariances[:-1]
    smooth[:-1] += covariances[1:]
    first, second = np.triu_indices(smooth.shape[1], 1)
    roots = np.sqrt(smooth.diagonal(axis1=1, axis2=2).real) + np.float32(1e-18)
    pairs = smooth[:, first, second] / roots[:, first] / roots[:, second]
    coherence = np.vecdot(pairs, pairs).real / len(first)
    # Antennas that are coupled give even noise some coherence, which the quietest quarter of the band shows.
    floor = max(
        1 / (_SMOOTHING * frames),
        min(1.3 * np.partition(coherence, len(pairs) // 4)[len(pairs) // 4], _MOST_FLOOR),
        _LEAST_FLOOR,
    )
    # The mean over the pairs has a gamma distribution, whose cube root is nearly normal.
    spread = 1 / (9 * len(first))
    edge, core = (
        min(floor * (1 - spread + score * spread**0.5) ** 3, _MOST_THRESHOLD)
        for score in (_EDGE_SCORE, _CORE_SCORE)
    )
    runs = [
        [start, stop]
        for start, stop in _runs(coherence > edge).tolist()
        if stop - start >= _LEAST_BINS and coherence[start:stop].max() > core
    ]
    changes = _changes(pairs, coherence, runs)
    starts, stops = (sorted([run[side] for run in runs] + changes) for side in (0, 1))
    return np.array([starts, stops], int).T


def is_own(azimuths: np.ndarray, powers_db: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Return the mask of the bearings that are not the skirts or sidelobes of a stronger channel's signal.

    `spans` has the first bin of each bearing's channel, and the one after its last.
    """
    gaps = np.maximum(spans[:, 0] - spans[:, 1:], spans[:, :1] - spans[:, 1])
    widths = spans[:, 1] - spans[:, 0]
    linked = (gaps >= 0) & (gaps <= np.maximum(np.minimum(widths, widths[:, None]), 2 * _LEAST_BINS))
    linked &= abs((azimuths - azimuths[:, None] + 180) % 360 - 180) < _SKIRT_DEGREES
    strongest = powers_db
    # Each turn passes the greatest power one link further along a row of lobes.
    for _ in range(len(azimuths)):
        before, strongest = strongest, np.where(linked, strongest, strongest[:, None]).max(axis=1)
        if ((strongest := np.maximum(strongest, before)) == before).all():
            break
    # Where two channels touch, the cut can leave part of one's signal as a lesser bearing in the other.
    is_weaker = powers_db[:, None] < powers_db
    is_spill = (is_weaker & (gaps < 0)).any(axis=1) & (is_weaker & linked & (gaps == 0)).any(axis=1)
    return (powers_db > strongest - _SKIRT_DB) & ~is_spill
