"""The rules for a signal that is off the tuned frequency, which back ends share.

The phases across an array scale with frequency. So each bearing's signal is picked out by a beam, its
frequency is measured from *pairs* of successive samples, and the bearing is moved to the direction that gives
the same phases at the signal's own wavelength.
"""

import numpy as np

#: In a band under this share of the carrier, no bearing moves by a tenth of a degree.
NARROW_BAND = 1e-3
#: A signal that is less correlated from sample to sample fills most of the band, and has no centre.
LEAST_CORRELATION = 0.5
#: Up to this many samples, every pair is used. The second is as many as are spread over a longer snapshot.
ALL_PAIRS, SPREAD_PAIRS = 4096, 1024
#: A pool keeps at most this many.
MOST_PAIRS = 2**15
#: Off a line, a bearing moves in this many steps, each of at most so many degrees.
RETUNING_STEPS, LONGEST_STEP = 2, 5


def stride_for(length: int) -> int:
    """Return the distance between the pairs that are taken from `length` samples."""
    return 1 if length <= ALL_PAIRS else length // SPREAD_PAIRS + 1 | 1


def pairs_of(snapshots: np.ndarray, stride: int) -> np.ndarray:
    """Return (batch, sensors, 2, pairs): every `stride`-th sample, and the one after it."""
    return np.stack([snapshots[..., :-1:stride], snapshots[..., 1::stride]], axis=2)


def nulling_weights(steering: np.ndarray) -> np.ndarray:
    """Return (..., sources, sensors) weights, each of which passes one steering vector and nulls the rest."""
    overlaps = steering.conj() @ steering.mT + 1e-6 * np.eye(steering.shape[-2])
    return np.linalg.solve(overlaps, steering.conj())
