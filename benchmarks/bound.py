"""The scene that errors are measured on, and the least error that any estimator can have there."""

import numpy as np

from senseline import doa

TRUTH = [-20, 35]


def cramer_rao(array: doa.Array, snr: float, samples: int) -> float:
    """The r.m.s. bound in degrees for uncorrelated Gaussian sources at TRUTH (Stoica and Nehorai, 1990)."""
    steering = array.steering(TRUTH).T
    slopes = (array.steering(np.add(TRUTH, 1e-4)) - array.steering(np.subtract(TRUTH, 1e-4))).T / 2e-4
    covariance = snr * steering @ steering.conj().T + np.eye(len(array))
    outside = slopes.conj().T @ (slopes - steering @ np.linalg.pinv(steering) @ slopes)
    inside = snr**2 * steering.conj().T @ np.linalg.solve(covariance, steering)
    return np.linalg.inv(2 * samples * (outside * inside.T).real).diagonal().mean() ** 0.5
