"""MUSIC: the directions of sources, from the samples of an array of sensors.

A source reaches each sensor with a phase that depends on its direction. Those phases are its *steering
vector*. The steering vectors of all the sources span the strongest eigenvectors of the samples' covariance,
and the other eigenvectors hold only noise. So the energy that a direction's steering vector has outside
that signal subspace, the *null spectrum*, falls to zero at each source.

Steps
-----
1. Form the covariance: of one snapshot, less the receiver's offsets.
2. Split it: the eigenvalues propose numbers of sources, and the eigenvectors give their subspace.
3. Any count left to try? The greatest comes first. If not, stop.
4. Take the null spectrum: on a grid of directions.
5. List its deep minima.
6. Refine each: by Newton's method, free of the grid.
7. Do they fit the count? A count that the user gives is trusted. If not, go to step 3.
8. Keep the deepest: those that are distinct, each with its power and its fit.
9. Merge the neighbours: a scattered source is one bearing.
10. Test for multipath: a single source that fits poorly may be two coherent paths.
11. Report the bearings: each at its own frequency, within the grid, over the squelch, by ascending azimuth.
"""

from collections.abc import Iterator

import numpy as np

from senseline.doa.common.plan import Plan
from senseline.doa.interface import Batch, Directions, Spectra
from senseline.doa.reference.covariance import covariance
from senseline.doa.reference.reading import Split, bearings_of, spectra_of
from senseline.doa.reference.refine import Null, refine
from senseline.doa.reference.review import reviewed
from senseline.doa.reference.spectrum import null_spectrum
from senseline.doa.reference.subspace import count, decompose


class _Decomposed:
    """A snapshot with its eigenvectors, from which the spectrum can be taken in any direction."""

    def __init__(self, plan: Plan, steering: np.ndarray, matrix: np.ndarray, samples: int) -> None:
        self._plan, self._steering = plan, steering
        self.powers, self._vectors = decompose(matrix)
        self.proposed = count(plan, self.powers, samples)

    def spectrum(self, sources: int) -> np.ndarray:
        return null_spectrum(self._steering, self._vectors[:sources])

    def refined(self, sources: int, row: int, column: int) -> Null:
        return refine(self._plan, self._vectors[:sources], row, column)

    def projections(self, sources: int, null: Null) -> np.ndarray:
        return abs(self._vectors[:sources].conj() @ null.steering) ** 2


def _splits(plan: Plan, batch: Batch) -> Iterator[tuple[int, Split]]:
    for first, wavelength in enumerate(plan.wavelengths):
        steering = plan.steering(wavelength)
        for index in range(first, len(batch.values), len(plan.wavelengths)):
            if (matrix := covariance(plan, batch.values[index], batch.is_summed)) is not None:
                yield index, _Decomposed(plan, steering, matrix, batch.samples)


def spectra(plan: Plan, batch: Batch, threads: int) -> Spectra:
    """Return the size of each snapshot's signal subspace, and its null spectrum."""
    return spectra_of(plan, _splits(plan, batch), len(batch.values), batch.samples)


def bearings(plan: Plan, batch: Batch, threads: int) -> Directions:
    """Return the bearings in each snapshot."""
    return reviewed(plan, batch, bearings_of(plan, _splits(plan, batch), len(batch.values), batch.samples))
