"""The short-time Fourier transform."""

import numpy as np


def stft(audio: np.ndarray, window: np.ndarray, bins: range, threads: int) -> np.ndarray:
    """Transform (batch, sensors, samples) to (batch, bins, sensors, frames). Frames overlap by half."""
    frames = np.lib.stride_tricks.sliding_window_view(audio, len(window), axis=2)[:, :, :: len(window) // 2]
    return np.fft.rfft(frames * window.astype(float))[..., bins].transpose(0, 3, 1, 2).astype(np.complex64)


def spectrogram(
    samples: np.ndarray, offsets: np.ndarray, window: np.ndarray, bins: range, threads: int
) -> np.ndarray:
    """Transform complex samples less their `offsets` to (bins, sensors, frames). A bin may be negative."""
    centred = samples - offsets[:, None].astype(complex)
    frames = np.lib.stride_tricks.sliding_window_view(centred, len(window), axis=1)[:, :: len(window) // 2]
    return np.ascontiguousarray(np.fft.fft(frames * window)[..., bins].transpose(2, 0, 1), np.complex64)
