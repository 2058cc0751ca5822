"""Geometric verification: whether the matches between two frames can come from one rigid scene.

Both stages are RANSAC with a fixed seed, so a result is the same on every run. They take (N, 2) positions
that have been centred, and divided by the size of the frame.
"""

from collections.abc import Callable

import numpy as np

_SEED = 0
_TRIES_AT_A_TIME, _MOST_TRIES = 16, 256
_MISS = 0.01  # The search stops when it is this unlikely that every sample so far held an outlier.
_PARALLAX = 0.08  # Near things may shift by this share of the frame's diagonal against the rest.
_RIDGE = 1e-9  # This keeps a sample solvable whose points lie in a line, or in the scene on a plane.

#: A function from (models, points) weights to the inliers of the model that each row fits by least squares.
Fit = Callable[[np.ndarray], np.ndarray]


def _ransac(fit: Fit, count: int, needed: int, fewest: int) -> np.ndarray:
    """Return the largest consensus among `count` matches, where `needed` of them determine a model.

    One of under `fewest` is of no use, so no more samples are tried than would find that many.
    """
    random, best, tries = np.random.default_rng(_SEED), np.zeros(count, bool), 0
    while tries < _MOST_TRIES and (1 - min(max(best.sum(), fewest) / count, 1) ** needed) ** tries > _MISS:
        samples = np.zeros((_TRIES_AT_A_TIME, count))
        np.put_along_axis(samples, random.integers(count, size=(_TRIES_AT_A_TIME, needed)), 1, axis=1)
        inliers = fit(samples)
        leader = inliers[inliers.sum(axis=1).argmax()]
        # A minimal sample is noisy, so the model is fitted again to all that agree with it.
        best = max(best, leader, fit(leader[None].astype(float))[0], key=np.count_nonzero)
        tries += _TRIES_AT_A_TIME
    return best


def _homogeneous(xy: np.ndarray) -> np.ndarray:
    return np.column_stack([xy, np.ones(len(xy))])


def _products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return each row's outer product, flattened."""
    return (a[:, :, None] * b[:, None, :]).reshape(len(a), -1)


def coherent(here: np.ndarray, there: np.ndarray, fewest: int) -> np.ndarray:
    """Return which matches keep the frame's layout: they follow one affine map, but for parallax.

    Rows of letters or of windows can fit an epipolar geometry in any order along the rows, and not this.
    """
    points = _homogeneous(here)
    moments, targets = _products(points, points), _products(points, there)

    def fit(weights: np.ndarray) -> np.ndarray:
        normal = (weights @ moments).reshape(-1, 3, 3) + _RIDGE * np.eye(3)
        maps = np.linalg.solve(normal, (weights @ targets).reshape(-1, 3, 2))
        misses = maps.mT @ points.T - there.T
        is_mirrored = maps[:, 0, 0] * maps[:, 1, 1] <= maps[:, 0, 1] * maps[:, 1, 0]
        return (misses[:, 0] ** 2 + misses[:, 1] ** 2 < _PARALLAX**2) & ~is_mirrored[:, None]

    return _ransac(fit, len(here), 3, fewest)


def epipolar(here: np.ndarray, there: np.ndarray, tolerances: np.ndarray, fewest: int) -> np.ndarray:
    """Return which matches lie within their `tolerances` of one fundamental matrix, by Sampson's distance.

    For a plane, or a camera that only turns, the eight-point method gives one of the many matrices that agree
    with their homography. Any of those fits the same true matches, so such scenes need no model of their own.
    """
    ours, theirs = _homogeneous(here), _homogeneous(there)
    constraints = _products(theirs, ours)
    moments = _products(constraints, constraints)

    def fit(weights: np.ndarray) -> np.ndarray:
        # One step of inverse iteration finds the null vector, in a fraction of an eigensolver's time.
        normal = (weights @ moments).reshape(-1, 9, 9) + _RIDGE * np.eye(9)
        inverse = np.linalg.inv(normal)
        entries = inverse[np.arange(len(inverse)), inverse.diagonal(axis1=1, axis2=2).argmax(axis=1)]
        matrices = entries.reshape(-1, 3, 3)
        slopes = ((matrices[:, :2] @ ours.T) ** 2 + (matrices.mT[:, :2] @ theirs.T) ** 2).sum(axis=1)
        return (entries @ constraints.T) ** 2 < tolerances**2 * slopes

    return _ransac(fit, len(here), 8, fewest)
