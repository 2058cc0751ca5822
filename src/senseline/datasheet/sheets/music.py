"""The sheet of MUSIC."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from senseline import doa
from senseline._base import arguments
from senseline.datasheet.document import Table
from senseline.datasheet.draw.flowcharts import picture
from senseline.datasheet.extract.functions import Call
from senseline.datasheet.sheet import Module, Sheet, worked
from senseline.doa.common import plan
from senseline.doa.common.frequency_offset import pairs_of
from senseline.doa.common.multipath import search_of
from senseline.doa.reference import (
    covariance,
    fitting,
    frequency_offset,
    multipath,
    pipeline,
    refine,
    scatter,
    spectrum,
    subspace,
)
from senseline.pictures import doa as pictures

_AZIMUTHS, _SNR_DB, _SAMPLES = [-20.0, 35.0], 10, 128
_TALKER = 130
_PATHS, _TONE, _CYCLES, _BAND = [10, 18], 40, 0.25, 0.04


def _degrees(angles: Iterable[float]) -> str:
    return " and ".join(f"{angle:.2f}°" for angle in angles) or "none"


def _stages(array: doa.Array, sources: int | None, snapshot: np.ndarray) -> list[Module]:
    made, _ = plan.make(array, np.ones(1), None, None, sources, None, counting=sources is None)
    matrix = Call(covariance.covariance, made, snapshot)
    split = Call(subspace.decompose, matrix.result)
    powers, vectors = split.result
    count = Call(subspace.count, made, powers, _SAMPLES)
    counts = Call(fitting.plausible_counts, powers, count.result, _SAMPLES)
    signal = vectors[: sources or max(counts.result, default=1)]
    values = Call(spectrum.null_spectrum, made.steering(1), signal)
    places = Call(spectrum.candidates, made, values.result, len(signal))
    nulls = [Call(refine.refine, made, signal, *place) for place in places.result]
    chosen = Call(refine.distinct, made, [null.result for null in nulls], len(signal))
    believed = Call(fitting.fits, made, powers, chosen.result, len(signal), snapshot.shape[1])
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
        worked(split, f"The eigenvalues are {', '.join(f'{power:.4f}' for power in powers)}."),
        worked(count, f"The count is {count.result}."),
        worked(counts, f"The counts to try are {', '.join(map(str, counts.result)) or 'none'}."),
        worked(values, f"The spectrum runs from {values.result.min():.2g} to {values.result.max():.3g}."),
        worked(
            places,
            f"A minimum must be under {made.ceiling(len(signal)):.3g}. That leaves {_degrees(starts)}.",
        ),
        worked(nulls[0], Table(("From", "To", "Depth"), moves)),
        worked(chosen, f"It keeps {_degrees(null.azimuth for null in chosen.result)}."),
        worked(believed, f"The count of {len(signal)} {'fits' if believed.result else 'does not fit'}."),
    ]


def _later_stages() -> list[Module]:
    """Return the stages after the search, each on a scene that calls for it."""
    line = doa.Array.linear(8, 0.5)
    made, _ = plan.make(line, np.ones(1), None, None, None, None, counting=True)
    made = replace(made, relative_band=_BAND)
    split = np.array([[18.5, 21.5], [0, 0], [20, 20], [1, 1]])
    merged = Call(scatter.merge_scatter, made, split, 2)

    response = line.steering(_PATHS).T @ [1, 0.8]
    matrix = np.outer(response, response.conj()) + 0.01 * np.eye(len(line))
    between = np.array([[np.mean(_PATHS)], [0], [20], [0.9]])
    resolved = Call(multipath.resolve_paths, search_of(made), matrix, between)

    tone = line.steering([[_TONE]]).mT * np.exp(2j * np.pi * _CYCLES * np.arange(_SAMPLES))
    values = np.array([[[_TONE], [0], [20], [1]]], float)
    ratios = Call(frequency_offset.frequency_ratios, made, values, pairs_of(tone, 1))
    moved = frequency_offset.retuned(made, values, ratios.result)[0, 0]
    return [
        worked(
            merged, f"Bearings at {_degrees(split[0])}, each at 20 dB, become {_degrees(merged.result[0])}."
        ),
        worked(
            resolved,
            f"One bearing at {_degrees(between[0])} hides two paths. They are found at "
            f"{_degrees(resolved.result[0])}.",
        ),
        worked(
            ratios,
            f"The band is {_BAND:.0%} of the carrier, and a tone turns {_CYCLES} cycles a sample. Its ratio "
            f"is {ratios.result[0, 0]:.4f}, which moves its bearing from {_TONE}° to {_degrees(moved)}.",
        ),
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


def _talkers() -> Module:
    microphones = doa.Array.circular(4, 0.032)
    turns = [
        doa.simulate_audio(microphones, where, samples=2000, seed=0) for where in ([], [40], [], [_TALKER])
    ]
    made = Call(doa.Talkers, microphones, backend="reference")
    used = Call(made.result, np.hstack(turns * 2))
    found = used.result.azimuth[0, : used.result.count[0]]
    return worked(
        (made, used),
        f"Simulated bursts come from 40° and {_TALKER}° in turn. They are found at {_degrees(found)}.",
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
        "MUSIC direction finding",
        pipeline,
        [narrowband, _wideband(), _talkers()],
        _stages(array, sources, snapshot) + _later_stages(),
    )
