"""The fastest peer for narrowband MUSIC, which is batched NumPy."""

import numpy as np

from senseline import doa


class NumpyMusic:
    """In complex64, with one product for the signal subspace. It is told the count, and does not refine."""

    def __init__(
        self, music: doa.Music, sources: int, forward_backward: bool = False, subarrays: int = 1
    ) -> None:
        elevations = np.zeros(1) if music.elevations is None else music.elevations
        steering = music.array.steering(music.azimuths, elevations[:, None], music.wavelength)
        steering = steering.reshape(-1, len(music.array))[:, : len(music.array) - subarrays + 1]
        self.conjugates = np.ascontiguousarray(steering.conj().T, np.complex64)
        self.azimuths, self.sources = np.tile(music.azimuths, len(elevations)), sources
        self.forward_backward, self.subarrays = forward_backward, subarrays

    def __call__(self, snapshots: np.ndarray) -> np.ndarray:
        """Return the grid points of the sources in each of a batch of snapshots."""
        return self.from_covariance(snapshots @ snapshots.conj().mT)

    def from_covariance(self, matrices: np.ndarray) -> np.ndarray:
        size = len(self.conjugates)
        if self.forward_backward:
            matrices = matrices + matrices[:, ::-1, ::-1].conj()
        if self.subarrays > 1:
            matrices = sum(matrices[:, i : i + size, i : i + size] for i in range(self.subarrays))
        signal = np.linalg.eigh(matrices)[1][..., -self.sources :]
        overlap = signal.mT.reshape(-1, size) @ self.conjugates
        captured = (overlap.real**2 + overlap.imag**2).reshape(len(matrices), self.sources, -1).sum(axis=1)
        if self.sources == 1:
            return captured.argmax(axis=1, keepdims=True)
        inner = captured[:, 1:-1]
        is_peak = (inner > captured[:, :-2]) & (inner > captured[:, 2:])
        return 1 + np.argpartition(-inner * is_peak, self.sources, axis=1)[:, : self.sources]
