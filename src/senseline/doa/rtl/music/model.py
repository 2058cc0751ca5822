"""The specification of the ``music`` core, in NumPy's integers. The Verilog equals it bit for bit.

A complex number is a last axis of two integers: the real part, and then the imaginary. A *unit* is the
integer that stands for 1.
"""

from typing import NamedTuple

import numpy as np

#: The covariance and the eigenvectors have this many bits. A trace is scaled to just under their unit, which
#: leaves a bit of headroom.
DATA_BITS, DATA_UNIT = 25, 23
#: A rotation's cosine and sine, and an eigenvector as it is projected on, fit a multiplier's 18 bits.
FACTOR_BITS, FACTOR_UNIT = 18, 16
STEERING_UNIT, PROJECTION_UNIT = 14, 13
#: A bearing's position has this many bits after the point, so that it fits a float32 on any grid.
POSITION_BITS = 10

_CENTRES = (np.arange(64) + 0.5) / 64
#: By the top six bits of a gap d and of a squared size u, which is under 2, this is 1 / (d + sqrt(d^2 + u)).
RECIPROCALS = (
    np.rint(256 / (_CENTRES[:, None] + np.sqrt(_CENTRES[:, None] ** 2 + 2 * _CENTRES)))
    .clip(0, 511)
    .astype(int)
)
#: At each 256th of a squared tangent w, this is the cosine 1 / sqrt(1 + w), with two more bits than a factor.
COSINES = np.rint(2 ** (FACTOR_UNIT + 2) / np.sqrt(1 + np.arange(513) / 256)).astype(int)


class Result(NamedTuple):
    """Each snapshot's float32 eigenvalues, in descending order, its null spectrum, and its bearings."""

    eigenvalues: np.ndarray
    spectrum: np.ndarray
    bearings: np.ndarray


def sweeps(sensors: int) -> int:
    """Return how often each pair of sensors is rotated."""
    return 5 if sensors <= 8 else 6


def next_order(size: int) -> list[int]:
    """Return the column that moves to each place, so that in ``size - 1`` rounds every two meet."""
    circle = [*range(2, size, 2), *range(size - 1, 0, -2)]
    sources = dict(zip(circle, circle[-1:] + circle[:-1], strict=True))
    return [sources.get(place, place) for place in range(size)]


def _rounded(values: np.ndarray, bits: int | np.ndarray) -> np.ndarray:
    return (values << 1 >> bits) + 1 >> 1


def _length(values: np.ndarray) -> np.ndarray:
    """Return the number of bits in each value, which is under 2**53."""
    return np.frexp(values)[1].astype(np.int64)


def _conjugate(z: np.ndarray) -> np.ndarray:
    return z * [1, -1]


def _times(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    (p, q), (r, s) = np.moveaxis(a, -1, 0), np.moveaxis(b, -1, 0)
    return np.stack([p * r - q * s, p * s + q * r], axis=-1)


def covariance(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sum each sensor times each other's conjugate, exactly, and scale the matrix by a power of two.

    The scale is chosen for each snapshot from its own trace, so weak input loses nothing.

    Parameters
    ----------
    samples : (snapshots, sensors, samples, 2)
        I and Q, of 16 bits.

    Returns
    -------
    matrices : (snapshots, sensors, sensors, 2)
        The scaled sums, whose trace has 23 bits.
    length : (snapshots,)
        The bits in the trace before scaling.

    Steps
    -----
    1. Sum the products: without rounding.
    2. Count the trace's bits.
    3. Shift every sum: by as many as leave the trace 23, and round.
    """
    i, q = np.moveaxis(samples.astype(np.int64), -1, 0)
    sums = np.stack([i @ i.mT + q @ q.mT, q @ i.mT - i @ q.mT], axis=-1)
    length = _length(np.trace(sums[..., 0], axis1=1, axis2=2))
    spare = (length - DATA_UNIT)[:, None, None, None]
    return _rounded(sums << np.maximum(-spare, 0), np.maximum(spare, 0)), length


def rotation(gap: np.ndarray, coupling: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the plane rotation that nearly decouples two columns.

    Only the rotation's length has to be precise. An angle that is a few per cent off leaves a few per cent
    of the coupling to the next sweep, so a small table can stand in for a division and a square root.

    Parameters
    ----------
    gap
        The first column's diagonal entry, less the second's.
    coupling
        The first column's entry in the second's row.

    Returns
    -------
    cosine, sine
        The sine is complex.

    Steps
    -----
    1. Scale both alike: until the larger fills its word.
    2. Take the tangent: the coupling times a reciprocal from a table.
    3. Take the cosine: from the tangent's square, between two entries of a table.
    4. Take the sine: the tangent times the cosine.
    """
    double = np.where(gap[..., None] < 0, -2 * coupling, 2 * coupling)
    shift = DATA_BITS + 1 - _length(abs(gap) | abs(double[..., 0]) | abs(double[..., 1]))
    gap, double = (
        abs(gap) << shift >> DATA_BITS - 5,
        double << shift[..., None] >> DATA_BITS + 2 - FACTOR_BITS,
    )
    size = np.minimum(((double >> 10) ** 2).sum(axis=-1) >> 9, 63)
    tangent = double * RECIPROCALS[gap, size][..., None] + 256 >> 9
    entry, between = np.divmod((tangent**2).sum(axis=-1) >> 2 * FACTOR_UNIT - 18, 1024)
    cosine = _rounded(1024 * COSINES[entry] - between * (COSINES[entry] - COSINES[entry + 1]), 12)
    return cosine, _rounded(tangent * cosine[..., None], FACTOR_UNIT)


def _rotated(rows: np.ndarray, cosine: np.ndarray, sine: np.ndarray) -> np.ndarray:
    """Rotate each two neighbouring columns, and then move the columns on to their next partners."""
    x, y, cosine, sine = rows[:, :, ::2], rows[:, :, 1::2], cosine[:, None, :, None], sine[:, None]
    pairs = np.stack([cosine * x + _times(sine, y), cosine * y - _times(_conjugate(sine), x)], axis=3)
    return _rounded(pairs.reshape(rows.shape), FACTOR_UNIT)[:, :, next_order(rows.shape[2])]


def decompose(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split covariances into their independent parts, by a fixed number of Jacobi's rotations.

    Nothing is tested for convergence, so every snapshot takes the same time, whatever its eigenvalues.

    Parameters
    ----------
    matrices : (snapshots, sensors, sensors, 2)
        The scaled covariances.

    Returns
    -------
    values : (snapshots, sensors)
        The eigenvalues, in descending order. Of two equal ones, the earlier column's comes first.
    vectors : (snapshots, sensors, sensors, 2)
        Their eigenvectors, conjugated, as rows.

    Steps
    -----
    1. Pair the columns: an odd number gains one of zeros.
    2. Find each pair's rotation.
    3. Rotate: the matrix's columns, then its rows, then the eigenvectors. Columns then change partners.
    4. Last round? If not, go to step 2.
    5. Sort the diagonal.
    """
    sensors = matrices.shape[1]
    a = np.pad(matrices, ((0, 0), (0, sensors % 2), (0, sensors % 2), (0, 0)))
    size, vectors = a.shape[1], np.zeros_like(a)
    first, second = np.arange(0, size, 2), np.arange(1, size, 2)
    vectors[:, range(size), range(size), 0] = 1 << DATA_UNIT
    for _ in range(sweeps(sensors) * (size - 1)):
        turn = rotation(a[:, first, first, 0] - a[:, second, second, 0], a[:, second, first])
        a, vectors = _rotated(_conjugate(_rotated(a, *turn).swapaxes(1, 2)), *turn), _rotated(vectors, *turn)
    values = a[:, range(sensors), range(sensors), 0].clip(0)
    order = np.argsort(-values, axis=1, kind="stable")
    rows = _conjugate(vectors.swapaxes(1, 2))[:, :sensors, :sensors] >> DATA_UNIT - FACTOR_UNIT
    return np.take_along_axis(values, order, 1), np.take_along_axis(rows, order[..., None, None], 1)


def null_spectrum(vectors: np.ndarray, steering: np.ndarray, sources: int) -> np.ndarray:
    """Sum each steering vector's energy along the eigenvectors of the noise.

    A sum of squares keeps its precision at the bottom of a null, where a difference from the whole would not.

    Parameters
    ----------
    vectors : (snapshots, sensors, sensors, 2)
        The conjugated eigenvectors, strongest first.
    steering : (points, sensors, 2)
        The table, of 16 bits.
    sources
        How many eigenvectors to leave out. At least one is, and at least one is kept.

    Returns
    -------
    energies : (snapshots, points)
        In the square of a projection's unit.

    Steps
    -----
    1. Project: each steering vector on each weak eigenvector.
    2. Add the squares.
    """
    (p, q), (r, s) = (
        np.moveaxis(vectors[:, np.clip(sources, 1, vectors.shape[1] - 1) :], -1, 0),
        steering.astype(np.int64).T,
    )
    parts = np.stack([p @ r - q @ s, p @ s + q @ r])
    return (_rounded(parts, FACTOR_UNIT + STEERING_UNIT - PROJECTION_UNIT) ** 2).sum(axis=(0, 2))


def _as_float(values: np.ndarray, exponent: int | np.ndarray) -> np.ndarray:
    """Return `values` times a power of two as float32, without the bits that do not fit."""
    dropped = np.maximum(_length(values) - 24, 0)
    return np.ldexp(values >> dropped, dropped + exponent).astype(np.float32)


def bearings(energies: np.ndarray, sources: int, threshold: float, length: int) -> np.ndarray:
    """Find the deepest minima of each spectrum, and refine each by a parabola through three points.

    Near a null the spectrum is a parabola, so that places a bearing far more finely than the grid does.

    Parameters
    ----------
    energies : (snapshots, points)
        The spectra, as integers.
    sources
        The most minima to give.
    threshold
        A minimum must lie under this.
    length
        How many results each snapshot has.

    Returns
    -------
    positions : (snapshots, length) float32
        In steps of the grid from its first point, deepest first, and then NaN.

    Steps
    -----
    1. List the minima: points under the one before, and not over the one after. The two ends are none.
    2. Keep the deepest: of two equal ones, the earlier.
    3. Place each: by the fall to it, over the fall and the rise.
    """
    positions = np.full((len(energies), length), np.nan, np.float32)
    for found, energy, level in zip(
        positions, energies, _as_float(energies, -2 * PROJECTION_UNIT), strict=True
    ):
        fall, rise = -np.diff(energy)[:-1], np.diff(energy)[1:]
        before = np.flatnonzero((fall > 0) & (rise >= 0) & (level[1:-1] < np.float32(threshold)))
        before = before[np.argsort(level[before + 1], kind="stable")][: np.clip(sources, 1, length)]
        past = (fall[before] << POSITION_BITS) // (fall + rise)[before]
        found[: len(before)] = before + 0.5 + past / 2**POSITION_BITS
    return positions


def run(samples: np.ndarray, steering: np.ndarray, sources: int, threshold: float = 0.25) -> Result:
    """Return what the core gives for (snapshots, sensors, samples, 2) and (points, sensors, 2) integers."""
    matrices, length = covariance(samples)
    values, vectors = decompose(matrices)
    energies = null_spectrum(vectors, steering, sources)
    return Result(
        _as_float(values, length[:, None] - DATA_UNIT),
        _as_float(energies, -2 * PROJECTION_UNIT),
        bearings(energies, sources, threshold, samples.shape[1] - 1),
    )
