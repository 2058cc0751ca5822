"""`doa.Music` on the simulated core. The host scales the samples, and reads the bearings from the spectra."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from senseline import hw
from senseline.doa.common.plan import Plan
from senseline.doa.estimation.samples import as_snapshots
from senseline.doa.interface import READING, Batch, Directions, Measured, Spectra
from senseline.doa.rtl.music import core as music
from senseline.doa.rtl.music.core import MusicCore

#: Eigenvalues are good to about a millionth of the trace, so those under this share count as equal.
_ROUNDING = 1e-5


def _size(name: str, needed: int, sizes: tuple[int, ...]) -> int:
    """Return the least of `sizes` that will do. Zeros pad the rest, so that few simulators are ever built."""
    if needed > sizes[-1]:
        raise ValueError(f"the rtl back end takes at most {sizes[-1]:,} {name}, not {needed:,}")
    return next(size for size in sizes if size >= needed)


def _run(plan: Plan, places: list[int], snapshots: np.ndarray, wavelength: float) -> Iterator[Measured]:
    steering, length = plan.steering(wavelength).reshape(-1, plan.size), snapshots.shape[2]
    core = MusicCore(
        sensors=_size("sensors", plan.size, tuple(range(2, music.MAX_SENSORS + 1))),
        samples=_size("samples in a snapshot", length, (128, 1024, 8192, music.MAX_SAMPLES)),
        points=_size("points in a grid", len(steering), (256, 512, 2048, music.MAX_POINTS)),
    )
    samples = music.sample_words(np.pad(snapshots, ((0, 0), (0, 0), (0, core.samples - length))))
    table = music.steering_words(np.pad(steering, ((0, core.points - len(steering)), (0, 0))))

    @cache
    def results(sources: int) -> tuple[np.ndarray, ...]:
        return core.read(hw.simulate(core, core.stimulus(samples, table, sources)).output)

    def spectrum(row: int, sources: int) -> np.ndarray:
        return results(sources)[1][row, : len(steering)].astype(float).reshape(plan.grid.shape)

    # The eigenvalues do not depend on the number of sources, so they come with the likeliest run.
    for row, values in enumerate(results(1 if plan.counting else plan.max_sources)[0].astype(float)):
        yield Measured(places[row], values / values.sum(), _ROUNDING, partial(spectrum, row))


def _measured(plan: Plan, snapshots: np.ndarray) -> Iterator[Measured]:
    for first, wavelength in enumerate(plan.wavelengths):
        places = range(first, len(snapshots), len(plan.wavelengths))
        prepared = ((place, READING.on("reference").conditioned(plan, snapshots[place])) for place in places)
        if usable := {place: samples for place, samples in prepared if samples is not None}:
            yield from _run(plan, list(usable), np.stack(list(usable.values())), wavelength)


def spectra(plan: Plan, batch: Batch, threads: int) -> Spectra:
    """Return the size of each snapshot's signal subspace, and its null spectrum."""
    measured = _measured(*as_snapshots(plan, batch))
    return READING.on("reference").read_spectra(plan, measured, len(batch.values), batch.samples)


def bearings(plan: Plan, batch: Batch, threads: int) -> Directions:
    """Return the bearings in each snapshot. They come from the spectrum, which has no blind regions."""
    host, measured = READING.on("reference"), _measured(*as_snapshots(plan, batch))
    return host.reviewed(plan, batch, host.read_bearings(plan, measured, len(batch.values), batch.samples))
