"""Measuring each channel's gain and phase from a source in a known direction, and keeping them in a file."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from senseline import io
from senseline._base import arguments, parallel
from senseline._base.files import PathLike, atomic_write
from senseline._base.ownership import CHECKSUM, GENERATED, Checksum
from senseline.backends import Backend
from senseline.doa.common.array import Array
from senseline.doa.common.thresholds import ALIKE_OFFSETS, LEAST_TO_COUNT
from senseline.doa.estimation import samples as checks
from senseline.doa.estimation.accumulate import Pool
from senseline.doa.interface import COVARIANCES, on_host
from senseline.io.errors import reading
from senseline.io.text.tables import Row, read_table

GAINS = Checksum("a file of gains")
CALIBRATION_HEADER = "channel,gain,phase"
_LEAST_SCORE = 2.5  # A source's eigenvalue passes 1 by this many times the most that noise's does.
_MOST_RIVAL = 0.2  # A second source with more than this of the first's power would spoil the gains.
_ROUNDS = 30


def _lone_source(covariance: np.ndarray, samples: int) -> np.ndarray | None:
    """Return the response to the one source in a covariance, or None if there is none.

    The channels' noise may be unequal, so the diagonal is left out of the fit, and filled in from it instead.
    """
    n, scale = len(covariance), np.sqrt(covariance.diagonal().real) + 1e-300
    coherence = covariance / np.outer(scale, scale)
    powers = np.linalg.eigvalsh(coherence)
    chance = 2 * np.sqrt(n / samples)
    if powers[-1] - 1 < min(max(_LEAST_SCORE * chance, 0.5), 0.8 * (n - 1)):
        return None
    if powers[-2] - powers[0] > _MOST_RIVAL * (powers[-1] - powers[0]) + chance * powers[0]:
        raise ValueError(
            "the samples hold more than one source; calibrate with one that is much the strongest"
        )
    for _ in range(_ROUNDS):
        powers, vectors = np.linalg.eigh(coherence)
        response = vectors[:, -1] * np.sqrt(powers[-1])
        np.fill_diagonal(coherence, abs(response) ** 2)
    return response * scale


def calibrate(
    array: Array,
    samples: checks.Samples,
    azimuth: float,
    wavelength: float = 1.0,
    *,
    elevation: float = 0,
    backend: Backend = "cpu",
    threads: int | None = None,
) -> np.ndarray:
    """Return the `gains` that `Music` takes, measured from one source in a known direction.

    The gains have a mean magnitude of 1, and the first has no phase. The source may be a beacon on the
    carrier.

    Parameters
    ----------
    array
        The sensors' positions.
    samples : (sensors, samples) complex
        Or a batch of snapshots, or an iterator of either. They are all pooled.
    azimuth, elevation
        The source's direction in degrees.
    wavelength
        In metres.
    backend, threads
        As for `Music`. The sums are always taken on the host.

    Raises
    ------
    ValueError
        If the samples are unusable, or hold no source or several.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import doa
    >>> array = doa.Array.linear(4, spacing=0.5)
    >>> cables = np.exp(1j * np.radians([[0], [40], [-70], [10]]))
    >>> gains = doa.calibrate(array, cables * doa.simulate(array, [15], 30, samples=4096, seed=0), azimuth=15)
    >>> np.angle(gains[1:], deg=True).round().tolist()
    [40.0, -70.0, 10.0]
    """
    COVARIANCES.find(backend)
    direction = arguments.real("azimuth", azimuth, -721, 720), arguments.real("elevation", elevation, -91, 90)
    pool = Pool(len(array), COVARIANCES.on(on_host(backend)), parallel.thread_count(threads))
    for piece in samples if isinstance(samples, Iterator) else [samples]:
        batch = checks.batch("samples", piece, len(array))
        if batch.dtype.kind != "c":
            raise ValueError(
                "calibration needs complex samples; a microphone's phase depends on the frequency"
            )
        pool.add(batch)
    count, mean, centred = pool.moments
    if count < LEAST_TO_COUNT:
        raise ValueError(f"calibration needs at least {LEAST_TO_COUNT} samples, not {count}")
    checks.require_live(pool.moments.about(0).diagonal()[None, :, None])
    response = _lone_source(centred, count)
    steady = np.vdot(mean, mean).real
    # With nothing else to hear, a strong mean that differs between the channels is a beacon on the carrier.
    is_beacon = (
        steady > np.trace(centred).real / count
        and abs(mean.sum()) ** 2 < (1 - ALIKE_OFFSETS) * len(mean) * steady
    )
    if response is None and not is_beacon:
        raise ValueError("no source stands out from the noise; calibrate with a stronger one, or for longer")
    gains = (mean if response is None else response) / array.steering(
        *direction, arguments.real("wavelength", wavelength, 0, 1e12)
    )
    return gains * np.exp(-1j * np.angle(gains[0])) / abs(gains).mean()


def _gains(sizes: ArrayLike, phases: ArrayLike) -> np.ndarray:
    """Return the complex gains that have these magnitudes and phases in degrees, if they can be used."""
    sizes, phases = np.asarray(sizes, float), np.asarray(phases, float)
    if sizes.ndim != 1 or sizes.shape != phases.shape or not len(sizes):
        raise ValueError("a calibration lists one gain and one phase for each channel")
    for channel, (size, phase) in enumerate(zip(sizes, phases, strict=True)):
        if not (0 < size < np.inf and np.isfinite(phase)):
            raise ValueError(
                f"channel {channel} has the gain {size:g} and the phase {phase:g}; both must be finite, and "
                "the gain is an amplitude ratio above 0, not decibels"
            )
    return sizes * np.exp(1j * np.radians(phases))


def _number(row: Row, header: Row, name: str) -> float:
    """Return the number that a row has in the column `name`."""
    cell = row.cell(header.cells.index(name))
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise row.error(f"its {name} must be a number, not {cell!r}") from None


def save_calibration(path: PathLike, gains: ArrayLike) -> None:
    """Write complex `gains` as magnitudes and degrees: as JSON if `path` ends in .json, and else as CSV.

    Raises
    ------
    OSError, ValueError
        If the file cannot be written, or a gain is 0 or not finite.
    """
    sizes, phases = np.abs(gains).tolist(), np.angle(np.asarray(gains), deg=True).tolist()
    _gains(sizes, phases)
    rows = (
        f"{channel},{size!r},{phase!r}\n"
        for channel, (size, phase) in enumerate(zip(sizes, phases, strict=True))
    )
    text = f"# {GENERATED} {CHECKSUM}.\n{CALIBRATION_HEADER}\n{''.join(rows)}"
    if Path(path).suffix.lower() == ".json":
        fields = {"comment": f"{GENERATED} {CHECKSUM}.", "gains": sizes, "phases": phases}
        text = json.dumps(fields, indent=1) + "\n"
    with atomic_write(path) as file:
        file.write(GAINS.filled(text))


def load_calibration(path: PathLike) -> np.ndarray:
    """Return the complex gains in a file that `save_calibration` wrote, or that was typed in the same form.

    Raises
    ------
    OSError, ValueError
        If the file cannot be opened, or is not of that form.
    """
    with reading(path):
        if (text := io.read_text(path)).lstrip().startswith("{"):
            stated = json.loads(text)
            return _gains(stated.get("gains"), stated.get("phases"))
        rows, names = [row for row in read_table(path) if not row.is_comment], CALIBRATION_HEADER.split(",")
        header = next((row for row in rows if set(names) <= set(row.cells)), None)
        if header is None:
            raise ValueError(f"it must have the header {CALIBRATION_HEADER} and a row for each channel")
        table = [[_number(row, header, name) for name in names] for row in rows[rows.index(header) + 1 :]]
        channels, sizes, phases = np.reshape(sorted(table), (-1, 3)).T
        if not table or channels.tolist() != list(range(len(table))):
            raise ValueError("it must have one row for each channel, counting from 0")
        return _gains(sizes, phases)
