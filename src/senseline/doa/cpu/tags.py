"""The scanner and the finder: vectors list the points that pass, which are few, and those write the tags."""

from typing import NamedTuple

import numpy as np

from senseline._base import parallel
from senseline.doa.cpu.lanes import LANES
from senseline.simd import (
    SPILL,
    Addresses,
    Array2,
    UInt32s,
    append_lanes,
    bits,
    kernel,
    load_first,
    pointer,
    scratch,
    unpack,
)

_POINTS_PER_THREAD = 1_000_000


class _Work(NamedTuple):
    passed: UInt32s


@kernel("the scanner and finder")
def _tag(
    spectra: Array2[np.float32],
    threshold: np.float32,
    finding: bool,
    tags: Array2[np.int32],
    memory: Addresses,
) -> None:
    passed = unpack(_Work, memory).passed
    region = spectra.shape[1] // tags.shape[1]
    start, stop = region * finding, spectra.shape[1] - region * finding
    for row in range(len(spectra)):
        points, out, count = pointer(spectra[row]), pointer(tags[row]), 0
        for offset in range(start, stop, LANES):
            left = min(LANES, stop - offset)
            here = load_first(points + offset, left)
            wanted = bits(here < threshold) & ((1 << left) - 1)
            if finding:
                wanted &= bits(
                    (here < load_first(points + offset - 1, left))
                    & (here < load_first(points + offset + 1, left))
                )
            count += append_lanes(passed + count, wanted, offset)
        for index in range(count):
            place = passed[index] // region
            if not finding:
                out[place] = 1
            elif out[place]:
                out[place] = passed[index]


def _run(
    spectra: np.ndarray, threshold: np.float32, finding: bool, tags: np.ndarray, threads: int
) -> np.ndarray:
    def run(span: tuple[int, int]) -> None:
        rows = slice(*span)
        _tag(spectra[rows], threshold, finding, tags[rows], scratch.take(_Work(spectra.shape[1] + SPILL))[1])

    parallel.apply(
        run, parallel.spans(len(spectra), min(threads, spectra.size // _POINTS_PER_THREAD)), threads
    )
    return tags


def scan(spectra: np.ndarray, threshold: np.float32, region: int, threads: int) -> np.ndarray:
    """Return 1 for each region with a point below the threshold."""
    return _run(
        spectra, threshold, False, np.zeros((len(spectra), spectra.shape[1] // region), np.int32), threads
    )


def find(spectra: np.ndarray, tags: np.ndarray, threshold: np.float32, threads: int) -> np.ndarray:
    """Replace each tagged inner region's tag by the index of its last minimum."""
    return _run(spectra, threshold, True, tags.copy(), threads)
