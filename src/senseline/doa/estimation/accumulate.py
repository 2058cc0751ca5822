"""Summing any number of samples in flat memory, as one long snapshot."""

import numpy as np

from senseline.doa.common import frequency_offset
from senseline.doa.common.dc_offset import offset_of
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import LEAST_ENERGY, MOST_ENERGY
from senseline.doa.estimation import samples
from senseline.doa.interface import Batch, Covariances, Moments


class Pool:
    """The `moments` of all the pieces so far, at some scale, and a share of their pairs of samples."""

    def __init__(self, sensors: int, kernels: Covariances, threads: int, keeps_pairs: bool = False) -> None:
        self.moments = Moments(0, np.zeros(sensors, complex), np.zeros((sensors, sensors), complex))
        self._kernels, self._threads, self._keeps_pairs = kernels, threads, keeps_pairs
        self._scale = 1.0  # Every sample is multiplied by this, which the first that are not silent set.
        self._pairs, self._pair_count, self._thinning = list[np.ndarray](), 0, 1

    def add(self, snapshots: np.ndarray) -> None:
        """Take in (batch, sensors, samples) more."""
        if not len(snapshots):
            return
        scale, part = 1.0, self._kernels.moments(samples.single(snapshots), self._threads)
        if not LEAST_ENERGY < part.energy < MOST_ENERGY:
            samples.require_finite(snapshots)
            scale = float(samples.scale_for(snapshots, axis=None).item())
            part = self._kernels.moments(samples.single(snapshots * np.float64(scale)), self._threads)
        if not self.moments.energy:
            self._scale = scale
        self._merge(part, self._scale / scale if part.energy else 0)
        if self._keeps_pairs:
            self._keep_pairs(snapshots)

    def _merge(self, part: Moments, factor: float) -> None:
        """Add sums that were taken about another mean, by the rule of Chan, Golub and LeVeque (1979)."""
        count, mean, sums = self.moments
        step, share = factor * part.mean - mean, part.samples / (count + part.samples)
        between = count * share * np.outer(step, step.conj())
        self.moments = Moments(
            count + part.samples, mean + share * step, sums + factor * factor * part.sums + between
        )

    def _keep_pairs(self, snapshots: np.ndarray) -> None:
        batch, _, length = snapshots.shape
        stride = frequency_offset.stride_for(batch * length) * self._thinning
        pairs = frequency_offset.pairs_of(snapshots[:: stride // length + 1], stride)
        self._pairs.append(np.concatenate(pairs, axis=2) * np.float64(self._scale))
        self._pair_count += self._pairs[-1].shape[2]
        while self._pair_count > frequency_offset.MOST_PAIRS:
            self._pairs = [np.concatenate(self._pairs, axis=2)[..., ::2].copy()]
            self._pair_count, self._thinning = self._pairs[0].shape[2], 2 * self._thinning

    def batch(self, plan: Plan) -> Batch:
        """Return the sums as a batch of one, with any offset of the receiver's removed."""
        moments = self.moments
        if not moments.samples:
            raise ValueError("there are no samples to pool")
        offset = offset_of(plan, moments.mean, moments.energy, moments.samples)
        sums, pairs = moments.about(offset), None
        if self._keeps_pairs:
            centred = np.concatenate(self._pairs, axis=2) - offset[:, None, None]
            pairs = np.ascontiguousarray(centred * samples.scale_for(centred, axis=None), np.complex64)[None]
        return Batch(sums[None], moments.samples, is_summed=True, pairs=pairs)
