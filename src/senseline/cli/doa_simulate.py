"""``senseline doa-simulate``."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from senseline import doa
from senseline.cli import arrays, options
from senseline.cli.console import count, report
from senseline.cli.outputs import Guard
from senseline.files import atomic_write

_SIGNATURE = "Simulated by senseline"
_MOST_VALUES = 2**25


def _write_sigmf(
    samples: np.ndarray, array: doa.Array, rate: float, carrier: float, meta: Path, data: Path
) -> None:
    geometry = [{"point": point} for point in array.positions.tolist()]
    document = {
        "global": {
            "core:description": _SIGNATURE,
            "core:version": "1.2.0",
            "core:datatype": "cf32_le",
            "core:sample_rate": rate,
            "core:num_channels": len(array),
            "core:extensions": [{"name": "spatial", "version": "1.0.0", "optional": True}],
            "spatial:num_elements": len(array),
            "spatial:channel_index": 0,
        },
        "captures": [
            {"core:sample_start": 0, "core:frequency": carrier, "spatial:element_geometry": geometry}
        ],
        "annotations": [],
    }
    with atomic_write(meta) as meta_file, atomic_write(data) as data_file:
        meta_file.write(json.dumps(document, indent=2).encode())
        data_file.write(samples.T.astype("<c8").tobytes())


def _write_wav(audio: np.ndarray, rate: float, path: Path) -> None:
    import soundfile

    with (
        atomic_write(path) as file,
        soundfile.SoundFile(file, "w", round(rate), len(audio), format="WAV") as wav,
    ):
        wav.comment = _SIGNATURE
        wav.write(0.9 * audio.T / abs(audio).max())


def _require_replaceable(marked: Path, *others: Path) -> None:
    """A real recording cannot be made again."""
    if existing := [path for path in (marked, *others) if path.exists()]:
        with existing[0].open("rb") as file:
            if _SIGNATURE.encode() not in file.read(1024):
                raise ValueError(f"{existing[0]} exists and is not a simulation; choose another name")


def command(
    array: Annotated[str, typer.Option("--array", help=arrays.HELP, metavar="ARRAY")],
    name: Annotated[
        Path | None, typer.Argument(help="NAME.sigmf-meta for radio, or NAME.wav for sound.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Another way to give that name.", metavar="FILE")
    ] = None,
    azimuth: Annotated[
        list[float] | None, typer.Option(help="A source's, in degrees. Repeat it for more.")
    ] = None,
    snr: Annotated[float, typer.Option(min=-200, max=200, help="Of each source at each sensor, in dB.")] = 20,
    samples: Annotated[int, typer.Option(min=1, help="In each channel.")] = 32_768,
    sample_rate: Annotated[
        float | None,
        typer.Option(
            parser=arrays.hertz,
            metavar="HZ",
            help="Of the recording.",
            show_default="1MHz, or 16kHz for sound",
        ),
    ] = None,
    carrier: Annotated[float, typer.Option(parser=arrays.hertz, metavar="HZ", help="For radio.")] = 915e6,
    seed: Annotated[int, typer.Option(min=0, help="Of the random signals and noise.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Make a test recording of distant sources in noise."""
    names = [path for path in (name, output) if path]
    if len(names) != 1:
        raise ValueError("give one name for the recording, as in -o test.sigmf-meta")
    [output] = names
    geometry, sources, wavelength = arrays.parse(array), azimuth or [], arrays.LIGHT / carrier
    Guard([geometry.file]).check(output)
    if not np.isfinite(sources).all() or samples * max(len(geometry.array), len(sources)) > _MOST_VALUES:
        raise ValueError(f"azimuths must be finite, and samples times channels at most {_MOST_VALUES:,}")
    if output.suffix in {".sigmf-meta", ".sigmf-data"}:
        files = [output.with_suffix(".sigmf-meta"), output.with_suffix(".sigmf-data")]
        _require_replaceable(*files)
        sensors = doa.Array(geometry.array.positions * (wavelength if geometry.in_wavelengths else 1))
        signal = doa.simulate(sensors, sources, snr, wavelength=wavelength, samples=samples, seed=seed)[0]
        _write_sigmf(signal, sensors, sample_rate or 1e6, carrier, *files)
    elif output.suffix.lower() == ".wav" and not geometry.in_wavelengths:
        files, rate = [output], sample_rate or 16_000
        _require_replaceable(output)
        _write_wav(
            doa.simulate_audio(geometry.array, sources, snr, sample_rate=rate, samples=samples, seed=seed),
            rate,
            output,
        )
    else:
        raise ValueError(f"{output} must end in .sigmf-meta, or in .wav with an array in metres")
    lines = [f"{count(len(sources), 'source')} at {len(geometry.array)} sensors", f"Saved to {files[0]}"]
    report(as_json, {"azimuths": sources, "files": list(map(str, files))}, lines)
