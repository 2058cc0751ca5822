"""Writing samples as a SigMF recording."""

import json
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import ownership
from senseline._base.files import PathLike, atomic_write
from senseline.io.signals.sigmf.stream import GEOMETRY

_METADATA = ownership.Checksum("a simulation")


def _description(samples_crc: int) -> str:
    """Describe a simulation by a checksum of its samples, as people copy metadata for a real recording."""
    return f"{ownership.SIMULATED}, with the CRC-32 {samples_crc:08x}"


def _is_simulated(path: Path) -> bool:
    metadata, dataset = path.with_suffix(".sigmf-meta"), path.with_suffix(".sigmf-data")
    return _METADATA.is_on(metadata) and (
        not dataset.exists() or ownership.mentions(metadata, _description(ownership.crc(dataset)))
    )


SIMULATION = ownership.Mark(_METADATA.kind, _is_simulated)


def write_sigmf(
    path: PathLike,
    samples: ArrayLike,
    sample_rate: float,
    carrier: float,
    positions: ArrayLike,
    *,
    simulated: bool = False,
    force: bool = False,
) -> list[Path]:
    """Write complex (channels, samples) with the sensors' (channels, 3) `positions`, and return both files.

    `path` ends in ``.sigmf-meta`` or ``.sigmf-data``. A recording that is marked as `simulated` can be made
    again, so a later one may replace it. Any other file is replaced only with `force`.

    Raises
    ------
    OSError
        If the files cannot be written, or would replace anything other than a simulation.
    ValueError
        If the name or the shapes are wrong.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import io
    >>> samples, positions = np.ones((2, 100), np.complex64), [(0, 0, 0), (0.1, 0, 0)]
    >>> [path.name for path in io.write_sigmf("pair.sigmf-meta", samples, 1e6, 433e6, positions)]
    ['pair.sigmf-meta', 'pair.sigmf-data']
    """
    signal, points = np.asarray(samples), np.asarray(positions, float)
    if Path(path).suffix not in {".sigmf-meta", ".sigmf-data"}:
        raise ValueError(f"a SigMF recording's name ends in .sigmf-meta, and {path} does not")
    if signal.ndim != 2 or points.shape != (len(signal), 3):
        raise ValueError(
            f"samples must be (channels, samples) and positions (channels, 3), not {signal.shape} and "
            f"{points.shape}"
        )
    files = [Path(path).with_suffix(suffix) for suffix in (".sigmf-meta", ".sigmf-data")]
    ownership.Guard(force=force).check(SIMULATION, *files)
    data = signal.T.astype("<c8").tobytes()
    geometry = [{"point": point} for point in points.tolist()]
    description = f"{_description(zlib.crc32(data))} {ownership.CHECKSUM}" if simulated else None
    document = {
        "global": {
            **({"core:description": description} if simulated else {}),
            "core:version": "1.2.0",
            "core:datatype": "cf32_le",
            "core:sample_rate": sample_rate,
            "core:num_channels": len(signal),
            "core:extensions": [{"name": "spatial", "version": "1.0.0", "optional": True}],
            "spatial:num_elements": len(signal),
            "spatial:channel_index": 0,
        },
        "captures": [{"core:sample_start": 0, "core:frequency": carrier, GEOMETRY: geometry}],
        "annotations": [],
    }
    with atomic_write(files[0]) as metadata, atomic_write(files[1]) as dataset:
        metadata.write(_METADATA.filled(json.dumps(document, indent=2, allow_nan=False)))
        metadata.flush()  # A full disk must show before either file takes its place.
        dataset.write(data)
    return files
