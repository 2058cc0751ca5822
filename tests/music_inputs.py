"""Hard input for the music core."""

import numpy as np


def hard_snapshots(core, seed=0):
    """Noise at every scale, silence, full scale, equal eigenvalues, and one live channel."""
    rng, shape = np.random.default_rng(seed), (core.sensors, core.samples, 2)
    noises = [rng.integers(-(2**bits), 2**bits, shape) for bits in (0, 3, 9, 15)]
    equal, lone = np.zeros((2, *shape))
    equal[..., 0], lone[-1] = 1000 * np.eye(*shape[:2]), noises[-1][0]
    extremes = [np.full(shape, -32768), rng.choice([-32768, 32767], shape), np.zeros(shape)]
    return np.array([*noises, *extremes, equal, lone], np.int16)


def any_table(core, seed=0):
    return np.random.default_rng(seed).choice(
        np.int16([-32768, 32767, 9000, -77]), (core.points, core.sensors, 2)
    )
