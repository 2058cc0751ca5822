"""Summing any number of samples in flat memory, and handing the sums to a back end."""

import numpy as np

from senseline.doa.offsets import offset_of
from senseline.doa.plan import Plan
from senseline.doa.retuning import Lags


def as_snapshots(covariances: np.ndarray) -> np.ndarray:
    """Return square snapshots that have the given (batch, sensors, sensors) covariances, for a back end."""
    powers, vectors = np.linalg.eigh(covariances)
    live = covariances.diagonal(axis1=1, axis2=2)[..., None] != 0  # A dead channel stays exactly so.
    return np.ascontiguousarray(vectors * np.sqrt(powers.clip(0))[:, None] * live)


class Pool:
    """The sums of (sensors, samples) pieces of one long snapshot."""

    def __init__(self, sensors: int) -> None:
        self.samples = 0
        # The first sample is taken off all the others, so that a large offset costs no precision.
        self._origin, self._total = np.zeros((2, sensors), complex)
        self._products, self._lagged = np.zeros((2, sensors, sensors), complex)

    def add(self, piece: np.ndarray) -> None:
        """Take in the next piece."""
        if not self.samples:
            self._origin = piece[:, 0].astype(complex)
        shifted = piece - self._origin[:, None]
        conjugate = shifted.conj().T
        self._total += shifted.sum(axis=1)
        self._products += shifted @ conjugate
        self._lagged += shifted[:, 1:] @ conjugate[:-1]
        self.samples += piece.shape[1]

    @property
    def mean(self) -> np.ndarray:
        """The mean of each channel."""
        if not self.samples:
            raise ValueError("there are no samples to pool")
        return self._origin + self._total / self.samples

    def about(self, centre: np.ndarray) -> Lags:
        """Return the sums of the products of the samples less `centre`, as a batch of one."""
        shift, rest = self.mean - centre, self._total / self.samples
        change = self.samples * (np.outer(shift, shift.conj()) - np.outer(rest, rest.conj()))
        return Lags((self._products + change)[None], (self._lagged + change)[None])

    def centred(self, plan: Plan) -> Lags:
        """Return the sums of the products of the samples, with any offset of the receiver's removed."""
        energy = np.trace(self.about(0 * self.mean).same[0]).real
        return self.about(offset_of(plan, self.mean, energy, self.samples))
