"""How much of a sound comes straight from one direction.

The *coherence* of two microphones is their covariance over the root of both their powers. A room's diffuse
noise, which comes from all sides, gives it a known real value that falls with distance and frequency. A
source adds a part with the phase of its direction. So fitting both to the coherences gives the source's
share.
"""

from typing import NamedTuple

import numpy as np

from senseline.doa.common.array import Array, unit_vectors

# A source is heard if its share and that share's standard score exceed the first two over the whole band, or
# the second two in a single bin, as a tone's do.
_OVER_THE_BAND, _IN_ONE_BIN = (0.06, 5.0), (0.5, 7.0)
_CHANCE_COHERENCE = 1.2  # Unrelated channels have a coherence of about this over the root of the frames.
_COHERENT = 0.15  # This mean square coherence, beyond that of diffuse noise, calls for a bearing.
_LEAST_SHARE, _MOST_SHARE = 0.01, 1 - 1e-6  # These bound the SNR, from -20 to 60 dB.
_LEAST_FIT = 0.45  # One reversed microphone of six leaves a fit of a third.
#: The loudest sound is sought on this grid, in degrees. The microphones' plane hides the lower half.
_AZIMUTHS, _ELEVATIONS = (each.ravel() for each in np.meshgrid(np.arange(0, 360, 5), np.arange(0, 91, 10)))
_SAME_AZIMUTH, _OVERHEAD = 8, 75  # Above this elevation a sound has no azimuth, like hiss in every channel.
_SEARCHED_BINS, _LOUDEST_FIT = 16, 0.6  # With every direction to choose from, it must fit better.


def _exceeds(
    evidence: np.ndarray, weight: np.ndarray, variance: np.ndarray, least: tuple[float, float]
) -> np.ndarray:
    return (evidence > least[0] * weight) & (evidence**2 > least[1] ** 2 * variance)


class _Fitted(NamedTuple):
    """The terms of the fit, by block, direction and bin. The patterns and the sizes also go by pair."""

    azimuth: np.ndarray
    elevation: np.ndarray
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
            > _COHERENT + _CHANCE_COHERENCE**2 / frames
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
        return _Fitted(
            azimuth, elevation, patterns, np.vecdot(parts, patterns), agreement, abs(coherence), energy
        )

    def _loudest(self, covariances: np.ndarray, frames: int) -> tuple[float, float] | None:
        """Return the direction, from all around, that has the phases of one block's sound, if any has."""
        coherence, energy = (each[0, 0] for each in self._coherences(covariances[None]))
        # The bins are drawn by their energy, so that each counts alike.
        bins = np.searchsorted(energy.cumsum(), (np.arange(_SEARCHED_BINS) + 0.5) / _SEARCHED_BINS)
        paths = (unit_vectors(_AZIMUTHS, _ELEVATIONS) @ self._baselines.T).astype(np.float32)
        phases = np.angle(coherence)
        agreement = sum(
            np.cos(paths * self._wavenumbers[each] - phases[each]) @ abs(coherence[each]) for each in bins
        )
        best = int(np.argmax(agreement))
        terms = self.fitted(covariances[None], _AZIMUTHS[None, [best]], _ELEVATIONS[None, [best]])
        return (_AZIMUTHS[best], _ELEVATIONS[best]) if _fits(terms, frames, _LOUDEST_FIT).any() else None

    def has_direction(self, covariances: np.ndarray, frames: int) -> np.ndarray:
        """Return the mask of the blocks whose sound comes from some azimuth, searched or not."""
        found = (self._loudest(each, frames) for each in covariances)
        return np.array([each is not None and each[1] < _OVERHEAD for each in found], bool)

    def believed(
        self, covariances: np.ndarray, terms: _Fitted, frames: int, least_fit: float = _LEAST_FIT
    ) -> np.ndarray:
        """Return the mask of the directions that are those of real sources.

        Hiss that is common to all channels, or a microphone that is wired in reverse, has a best direction
        too, but not the phases of what is coherent. Nor has a true source under a louder sound from above, or
        from outside the search. That is believed if it has the sound's azimuth, or a share of its own.
        """
        is_given = np.isfinite(terms.azimuth)
        believed = is_given & _fits(terms, frames, least_fit).any(axis=1, keepdims=True)
        for block in np.flatnonzero(is_given.any(axis=1) & ~believed.any(axis=1)):
            if not (loudest := self._loudest(covariances[block], frames)):
                continue
            azimuth, elevation = (
                np.append(terms.azimuth[block], loudest[0]),
                np.append(terms.elevation[block], loudest[1]),
            )
            both = self.fitted(covariances[[block]], azimuth[None], elevation[None])
            # A tone may have most of the energy, so every bin counts alike.
            shares = _shares(both._replace(energy=np.ones_like(both.energy) / both.energy.size))[0, :-1]
            is_under = abs((azimuth[:-1] - loudest[0] + 180) % 360 - 180) <= _SAME_AZIMUTH
            believed[block] = (shares > _OVER_THE_BAND[0]) | is_under & (loudest[1] < _OVERHEAD)
        return believed


def _fits(terms: _Fitted, frames: int, least_fit: float) -> np.ndarray:
    """Return the mask of the directions that have the phases of what is coherent."""
    beyond_chance = terms.sizes.mean(axis=3) - _CHANCE_COHERENCE / frames**0.5
    least = least_fit * terms.sizes.shape[3] * np.vecdot(beyond_chance, terms.energy)
    return np.vecdot(terms.agreement, terms.energy) > least


def heard(terms: _Fitted, frames: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of the directions whose source is heard over the whole band, and in one bin."""
    weight = np.vecdot(terms.patterns, terms.patterns) + 1e-9
    variance = weight * (1.001 - (terms.sizes**2).mean(axis=3)) / max(frames - 1, 0.5)
    broad = _exceeds(terms.evidence.sum(axis=2), weight.sum(axis=2), variance.sum(axis=2), _OVER_THE_BAND)
    return broad, _exceeds(terms.evidence, weight, variance, _IN_ONE_BIN).sum(axis=2) > 0


def _shares(terms: _Fitted) -> np.ndarray:
    """Return each direction's share of the sound. A bin counts by its energy."""
    blocks, most, bins, parts = terms.patterns.shape
    # The directions are fitted together, since each one's pattern also has a part of the others'.
    evidence = np.vecdot(terms.evidence, terms.energy)
    is_used = np.isfinite(evidence)
    patterns = (terms.patterns * np.sqrt(terms.energy)[..., None]).reshape(blocks, most, bins * parts)
    patterns[~is_used] = evidence[~is_used] = 0
    share = np.linalg.solve(patterns @ patterns.mT + 1e-12 * np.eye(most), evidence[..., None])[..., 0]
    return np.where(is_used, share.clip(_LEAST_SHARE, _MOST_SHARE), np.nan)


def measured(terms: _Fitted) -> tuple[np.ndarray, np.ndarray]:
    """Return each direction's SNR in decibels, and its fit."""
    share = _shares(terms)
    fit = np.vecdot(terms.agreement, terms.energy) / (
        np.vecdot(terms.sizes.sum(axis=3), terms.energy) + 1e-300
    )
    return 10 * np.log10(share / (1 - share)), fit.clip(0, 1)
