"""The scanner and the finder: a null spectrum as one tag for each region, in the format of AMD's design."""

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments, devices, parallel
from senseline.backends import Backend
from senseline.doa.interface import TAGGING


def checked(
    spectrum: ArrayLike, threshold: float, region: int, backend: Backend = "cpu"
) -> tuple[np.ndarray, np.float32, int]:
    """Return the spectrum's real part and the threshold as float32, and the region's length.

    The spectrum is made contiguous.
    """
    values = devices.asarray(spectrum, backend)
    if values.ndim == 0 or values.dtype.kind not in "uifc":
        raise TypeError(f"spectrum must be an array of numbers, not {values.dtype} of shape {values.shape}")
    points = arguments.integer("the number of points", values.shape[-1], 1, 2**24)
    if points % (region := arguments.integer("region", region, 1, 2**24)):
        raise ValueError(f"the spectrum's {points} points are not a multiple of the region length, {region}")
    level = np.float32(arguments.real("threshold", threshold, -3e38, 3e38))
    return devices.contiguous(values.real, np.float32), level, region


def scan(
    spectrum: ArrayLike,
    threshold: float = 0.25,
    region: int = 8,
    *,
    backend: Backend = "cpu",
    threads: int | None = None,
) -> np.ndarray:
    """Tag each region of a null spectrum that has a point below the threshold.

    This is the cheap first pass, which tells the finder where to look.

    Parameters
    ----------
    spectrum : (..., points)
        It is compared in float32, and any imaginary part is ignored.
    threshold
        A point must be strictly below it.
    region
        Points in each region, of which there must be a whole number.
    backend
        Which one computes. All give the same bits.
    threads
        The most to use; by default, every core.

    Returns
    -------
    tags : (..., regions) int32
        A tag is 1 if its region has such a point, and otherwise 0.

    Raises
    ------
    TypeError, ValueError
        If the spectrum is not an array of numbers, or its points are not a multiple of `region`.

    Examples
    --------
    >>> from senseline import doa
    >>> doa.scan([1, 1, 1, 0.1, 1, 1], threshold=0.25, region=2).tolist()
    [0, 1, 0]

    Steps
    -----
    1. Clear a region's tag.
    2. Any point below? If not, stop.
    3. Set the tag to 1.

    Notes
    -----
    Sources are minima of a null spectrum. NaN is below nothing.
    """
    run = TAGGING.on(backend).scan
    values, level, region = checked(spectrum, threshold, region, backend)
    tags = run(values.reshape(-1, values.shape[-1]), level, region, parallel.thread_count(threads))
    return tags.reshape(*values.shape[:-1], values.shape[-1] // region)


def find(
    spectrum: ArrayLike,
    tags: ArrayLike,
    threshold: float = 0.25,
    region: int | None = None,
    *,
    backend: Backend = "cpu",
    threads: int | None = None,
) -> np.ndarray:
    """Replace the tag of each region that holds a minimum by the minimum's index.

    A minimum is below `threshold` and strictly below both neighbours, which may lie in other regions.

    Parameters
    ----------
    spectrum : (..., points)
        As for `scan`.
    tags : (..., regions)
        From `scan`.
    threshold
        A minimum must be strictly below it.
    region
        Points in each region. By default it follows from the shapes.
    backend
        Which one computes. All give the same bits.
    threads
        The most to use; by default, every core.

    Returns
    -------
    tags : (..., regions) int32
        Each is 0, 1, or an index.

    Raises
    ------
    TypeError, ValueError
        If the spectrum is not an array of numbers, or the tags are not whole numbers that fit its regions.

    Examples
    --------
    >>> from senseline import doa
    >>> spectrum = [1, 1, 1, 0.1, 1, 1]
    >>> doa.find(spectrum, doa.scan(spectrum, region=2)).tolist()
    [0, 3, 0]

    Steps
    -----
    1. A tagged inner region? The first and the last stay as they are. If not, stop.
    2. Any minimum? If not, stop.
    3. Write its index: of several, the last.

    Notes
    -----
    The format loses sources in the edge regions, the first of two in a region, and weak ones. `Music` does
    not use it.
    """
    run = TAGGING.on(backend).find
    given, spectrum = devices.asarray(tags, backend), devices.asarray(spectrum, backend)
    shape = spectrum.shape
    if region is None:
        region = max(1, shape[-1] // given.shape[-1]) if shape and given.shape and given.shape[-1] else 1
    values, level, region = checked(spectrum, threshold, region, backend)
    if given.shape != (wanted := (*shape[:-1], shape[-1] // region)):
        raise ValueError(
            f"tags of shape {given.shape} do not fit a spectrum of {shape} in regions of {region}"
        )
    with np.errstate(invalid="ignore"):
        whole = devices.contiguous(given.real, np.int32)
    if given.dtype != np.int32 and not (whole == given.real).all():
        raise ValueError("tags must be whole numbers, as scan gives them")
    rows = values.reshape(-1, shape[-1]), whole.reshape(-1, wanted[-1])
    return run(*rows, level, parallel.thread_count(threads)).reshape(wanted)
