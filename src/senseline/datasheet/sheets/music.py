"""The sheet of MUSIC."""

from collections.abc import Iterable

import numpy as np

from senseline import arguments, doa
from senseline.datasheet.document import Table
from senseline.datasheet.drawing import picture
from senseline.datasheet.functions import Call
from senseline.datasheet.sheet import Module, Sheet, worked
from senseline.doa import plan
from senseline.doa.reference import covariance, pipeline, refine, spectrum, subspace
from senseline.pictures import doa as pictures

_AZIMUTHS, _SNR_DB, _SAMPLES = [-20.0, 35.0], 10, 128
_TALKER = 130


def _degrees(angles: Iterable[float]) -> str:
    return " and ".join(f"{angle:.2f}°" for angle in angles) or "none"


def _stages(array: doa.Array, sources: int | None, snapshot: np.ndarray) -> list[Module]:
    made, _ = plan.make(array, np.ones(1), None, None, sources, None, counting=sources is None)
    matrix = Call(covariance.covariance, made, snapshot)
    powers = np.linalg.eigvalsh(matrix.result)[::-1]
    count = Call(subspace.count, made, powers, _SAMPLES)
    signal = Call(subspace.signal_space, made, matrix.result, _SAMPLES)
    values = Call(spectrum.null_spectrum, made.steering(1), signal.result)
    places = Call(spectrum.candidates, made, values.result, count.result)
    nulls = [Call(refine.refine, made, signal.result, *place) for place in places.result]
    chosen = Call(refine.distinct, made, [null.result for null in nulls], count.result)
    starts = [made.grid.azimuths[column] for _, column in places.result]
    moves = [
        (f"{start:.3f}°", f"{null.result.azimuth:.3f}°", f"{null.result.depth:.2g}")
        for start, null in zip(starts, nulls, strict=True)
    ]
    return [
        worked(
            matrix,
            f"Sensor 0 has {matrix.result[0, 0].real:.3f} of the power. Its entry with sensor 1 is "
            f"{matrix.result[0, 1]:.3f}.",
        ),
        worked(
            count,
            f"The eigenvalues are {', '.join(f'{power:.4f}' for power in powers)}. The count is "
            f"{count.result}.",
        ),
        worked(
            signal, f"The eigenvectors that are kept hold {powers[: count.result].sum():.1%} of the power."
        ),
        worked(values, f"The spectrum runs from {values.result.min():.2g} to {values.result.max():.3g}."),
        worked(
            places,
            f"A minimum must be under {made.ceiling(count.result):.3g}. That leaves {_degrees(starts)}.",
        ),
        worked(nulls[0], Table(("From", "To", "Depth"), moves)),
        worked(chosen, f"It keeps {_degrees(null.azimuth for null in chosen.result)}."),
    ]


def _wideband() -> Module:
    microphones = doa.Array.circular(4, 0.032)
    made = Call(doa.WidebandMusic, microphones, backend="reference")
    used = Call(made.result, doa.simulate_audio(microphones, [_TALKER], samples=16_000, seed=0))
    return worked(
        (made, used),
        f"Four microphones on a circle of 32 mm hear a second of simulated sound from {_TALKER}°. It is "
        f"found at {_degrees(used.result.azimuth[0])}.",
    )


def music(sensors: int = 8, sources: int | None = None) -> Sheet:
    array = doa.Array.linear(arguments.integer("sensors", sensors, 2, 64), 0.5)
    made = Call(doa.Music, array, 1.0, sources=sources, backend="reference")
    truth = _AZIMUTHS[: min(sensors - 1, sources or sensors)]
    used = Call(made.result, doa.simulate(array, truth, _SNR_DB, samples=_SAMPLES, seed=0))
    [snapshot], found = used.arguments["snapshots"], used.result.azimuth[0, : used.result.count[0]]
    figure = pictures.null_spectrum(made.result.azimuths, made.result.spectrum(snapshot)[0], found)
    narrowband = worked(
        (made, used),
        f"{sensors} sensors stand in a line, half a wavelength apart. They take {_SAMPLES} simulated samples "
        f"from {_degrees(truth)}, at {_SNR_DB} dB. The bearings are {_degrees(found)}.",
        picture("spectrum", figure, "The null spectrum, and the bearings."),
    )
    return Sheet(
        "MUSIC direction finding", pipeline, [narrowband, _wideband()], _stages(array, sources, snapshot)
    )
