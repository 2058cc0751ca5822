"""How much of a sound comes straight from one direction.

The *coherence* of two microphones is their covariance over the root of both their powers. A room's diffuse
noise, which comes from all sides, gives it a known real value that falls with distance and frequency. A
source adds a part with the phase of its direction. So fitting both to the coherences gives the source's
share.
"""

from typing import NamedTuple

import numpy as np

from senseline.doa.array import Array, unit_vectors

# A source is heard if its share and that share's standard score exceed the first two over the whole band, or
# the second two in a single bin, as a tone's do.
_OVER_THE_BAND, _IN_ONE_BIN = (0.06, 5.0), (0.5, 7.0)
_CHANCE = 1.2  # Unrelated channels have a coherence of about this over the root of the frames.
_COHERENT = 0.15  # This mean square coherence, beyond that of diffuse noise, calls for a bearing.
_LEAST_SHARE, _MOST_SHARE = 0.01, 1 - 1e-6  # These bound the SNR, from -20 to 60 dB.


def _exceeds(
    evidence: np.ndarray, weight: np.ndarray, variance: np.ndarray, least: tuple[float, float]
) -> np.ndarray:
    return (evidence > least[0] * weight) & (evidence**2 > least[1] ** 2 * variance)


class _Fitted(NamedTuple):
    """The terms of the fit, by block, direction and bin. The patterns and the sizes also go by pair."""

    patterns: np.ndarray
    evidence: np.ndarray
    agreement: np.ndarray
    sizes: np.ndarray
    energy: np.ndarray


class DirectSound:
    """Fits (blocks, most) directions to (blocks, bins, sensors, sensors) covariances."""

    def __init__(self, array: Array, gains: np.ndarray, wavelengths: np.ndarray) -> None:
        self._first, self._second = first, second = np.triu_indices(len(array), 1)
        self._baselines = array.positions[first] - array.positions[second]
        self._wavenumbers = (2 * np.pi / wavelengths[:, None]).astype(np.float32)
        self._correction = np.exp(-1j * np.angle(gains[first] / gains[second])).astype(np.complex64)
        # Each pair's real part is followed by its imaginary one, which is 0 for diffuse noise.
        diffuse = np.sinc(2 * np.linalg.norm(self._baselines, axis=1) / wavelengths[:, None])
        self._diffuse = diffuse.astype(np.complex64).view(np.float32)
        self._unit_diffuse = self._diffuse / (np.linalg.norm(self._diffuse, axis=1, keepdims=True) + 1e-5)

    def _coherences(self, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (blocks, 1, bins, pairs) coherences, and each bin's share of its block's energy."""
        powers = covariances.diagonal(axis1=2, axis2=3).real
        scales = 1 / (np.sqrt(powers) + 1e-18)
        coherence = covariances[..., self._first, self._second] * self._correction
        coherence = np.ascontiguousarray(coherence * scales[..., self._first] * scales[..., self._second])
        energy = powers.sum(axis=2, dtype=float) + 1e-300
        return coherence[:, None], (energy / energy.sum(axis=1, keepdims=True))[:, None]

    def is_coherent(self, covariances: np.ndarray, frames: int) -> np.ndarray:
        """Return the mask of the blocks that are far more coherent than diffuse noise or chance explains."""
        coherence, energy = self._coherences(covariances)
        parts = coherence.view(np.float32)
        share = np.vecdot(parts, self._diffuse) / (np.vecdot(self._diffuse, self._diffuse) + 1e-10)
        beyond = parts - share.clip(0, 1)[..., None] * self._diffuse
        return (
            np.vecdot(np.vecdot(beyond, beyond), energy)[:, 0] / len(self._first)
            > _COHERENT + _CHANCE**2 / frames
        )

    def fitted(self, covariances: np.ndarray, azimuth: np.ndarray, elevation: np.ndarray) -> _Fitted:
        """Compare each direction's pattern of coherences with those that were found."""
        coherence, energy = self._coherences(covariances)
        paths = (unit_vectors(azimuth, elevation) @ self._baselines.T).astype(np.float32)
        phases = paths[:, :, None] * self._wavenumbers
        patterns = np.empty((*phases.shape[:3], 2 * phases.shape[3]), np.float32)
        patterns[..., ::2], patterns[..., 1::2] = np.cos(phases), np.sin(phases)
        parts = coherence.view(np.float32)
        agreement = np.vecdot(parts, patterns)
        # Only the part of the source's pattern that diffuse noise of any level lacks can count as evidence.
        if len(self._first) > 1:
            patterns -= self._unit_diffuse * np.vecdot(patterns, self._unit_diffuse)[..., None]
        else:  # One pair cannot show that level, so the noise is taken to be wholly diffuse.
            patterns, parts = patterns - self._diffuse, parts - self._diffuse
        return _Fitted(patterns, np.vecdot(parts, patterns), agreement, abs(coherence), energy)


def fit_at_all(terms: _Fitted, frames: int, least_fit: float) -> np.ndarray:
    """Return the mask of the blocks in which some direction has the phases of what is coherent.

    Hiss that is common to all channels, or a microphone that is wired in reverse, has a best direction too.
    """
    beyond_chance = terms.sizes.mean(axis=3) - _CHANCE / frames**0.5
    least = least_fit * terms.sizes.shape[3] * np.vecdot(beyond_chance, terms.energy)
    return (np.vecdot(terms.agreement, terms.energy) > least).any(axis=1)


def heard(terms: _Fitted, frames: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of the directions whose source is heard over the whole band, and in one bin."""
    weight = np.vecdot(terms.patterns, terms.patterns) + 1e-9
    variance = weight * (1.001 - (terms.sizes**2).mean(axis=3)) / max(frames - 1, 0.5)
    broad = _exceeds(terms.evidence.sum(axis=2), weight.sum(axis=2), variance.sum(axis=2), _OVER_THE_BAND)
    return broad, _exceeds(terms.evidence, weight, variance, _IN_ONE_BIN).sum(axis=2) > 0


def measured(terms: _Fitted) -> tuple[np.ndarray, np.ndarray]:
    """Return each direction's SNR in decibels, and its fit. A bin counts by its energy."""
    blocks, most, bins, parts = terms.patterns.shape
    # The directions are fitted together, since each one's pattern also has a part of the others'.
    evidence = np.vecdot(terms.evidence, terms.energy)
    is_used = np.isfinite(evidence)
    patterns = (terms.patterns * np.sqrt(terms.energy)[..., None]).reshape(blocks, most, bins * parts)
    patterns[~is_used] = evidence[~is_used] = 0
    share = np.linalg.solve(patterns @ patterns.mT + 1e-12 * np.eye(most), evidence[..., None])[..., 0]
    share = np.where(is_used, share.clip(_LEAST_SHARE, _MOST_SHARE), np.nan)
    fit = np.vecdot(terms.agreement, terms.energy) / (
        np.vecdot(terms.sizes.sum(axis=3), terms.energy) + 1e-300
    )
    return 10 * np.log10(share / (1 - share)), fit.clip(0, 1)
