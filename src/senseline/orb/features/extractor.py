"""ORB-SLAM3's feature extractor."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import groupby, islice
from typing import Any, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike

from senseline import backends
from senseline._base import devices, parallel
from senseline._base.lazy import LazyList
from senseline.backends import Backend
from senseline.orb.common import checks
from senseline.orb.common.arrays import FeatureArrays
from senseline.orb.common.parameters import ExtractorSettings, Parameters
from senseline.orb.features.result import Features
from senseline.orb.interface import EXTRACTION, PYRAMIDS, STACK_EXTRACTION, StackExtraction

_HELD_PER_THREAD = 32  # `batch` draws this many images per thread from an iterator at a time.
_STACKED_BYTES = 2**28  # Separate images are copied into stacks of up to this size.


class Extractor(backends.BackendChoice):
    """Finds and describes features exactly as ORB-SLAM3 v1.0 does.

    An extractor holds only its settings, so threads may share it, and it survives fork and pickling.

    Parameters
    ----------
    n_features
        How many features to aim for. Each level may exceed its share by a few.
    scale_factor
        The ratio of one pyramid level's side to the next one's.
    n_levels
        The number of levels in the image pyramid.
    threshold
        The least FAST score of a corner.
    min_threshold
        The least score in a cell (a tile of a level, searched on its own) where no corner reaches
        `threshold`.
    lapping_area
        Features whose x lies in this inclusive interval go to the end of the arrays, in reverse
        order. ORB-SLAM3 passes (0, 0) for rectified stereo and RGB-D, and (0, 1000) for one camera.
    backend
        ``"cpu"``, ``"cuda"``, ``"reference"`` or ``"rtl"``. All give the same bits.
    threads
        The most threads to use; by default, every core that this process may use.

    Raises
    ------
    TypeError
        If a setting has the wrong type.
    ValueError
        If a setting is out of range, or `backend` is unknown or has no extractor.

    Steps
    -----
    1. Check the input: the image, and the mask against its shape.
    2. Plan the levels: sizes and quotas follow from the settings. Levels too small for a cell are left out.
    3. Run the back end: every stage, on every level.
    4. Return the features: six arrays with a row for each, from the finest level to the coarsest.

    Notes
    -----
    Each level's share of `n_features` shrinks by `scale_factor`, and the last takes the remainder.

    Examples
    --------
    >>> from senseline import io, orb
    >>> extractor = orb.Extractor(n_features=500)
    >>> features = extractor(io.read_image("left.png"))
    >>> features.descriptors.shape == (len(features), 32)
    True
    """

    def __init__(
        self,
        n_features: int = Parameters.n_features,
        scale_factor: float = Parameters.scale_factor,
        n_levels: int = Parameters.n_levels,
        threshold: int = Parameters.threshold,
        min_threshold: int = Parameters.min_threshold,
        *,
        lapping_area: tuple[int, int] = Parameters.lapping_area,
        backend: Backend = "cpu",
        threads: int | None = None,
    ) -> None:
        self.parameters = Parameters(
            n_features, scale_factor, n_levels, threshold, min_threshold, lapping_area
        )
        super().__init__(EXTRACTION, backend, threads)

    def __repr__(self) -> str:
        settings = asdict(self.parameters) | {"backend": self.backend, "threads": self.threads}
        return f"Extractor({', '.join(f'{name}={value!r}' for name, value in settings.items())})"

    def __call__(
        self,
        image: ArrayLike,
        mask: ArrayLike | None = None,
        *,
        backend: Backend | None = None,
        threads: int | None = None,
    ) -> Features:
        """Return the features of one image. `backend` and `threads` replace the extractor's own.

        Parameters
        ----------
        image : (height, width) uint8
            The grey image.
        mask
            An array of the image's shape that is non-zero where features may lie. All of `n_features` are
            sought there.

        Raises
        ------
        TypeError
            If `image` is not a uint8 array, or `mask` holds neither booleans nor integers.
        ValueError
            If `image` is not 2-D or is over the size limit, `mask` has another shape, or `backend` is unknown
            or has no extractor.
        """
        backend = self._backend(backend)
        run = EXTRACTION.on(backend).extract
        pixels = checks.image(image, backend)
        allowed = None if mask is None else checks.mask(mask, pixels.shape, backend)
        return self._features(run(pixels, allowed, self.parameters, self._threads(threads)))

    def _features(self, arrays: FeatureArrays) -> Features:
        return Features(*arrays, self.parameters)

    def pyramid(
        self, image: ArrayLike, *, backend: Backend | None = None, threads: int | None = None
    ) -> list[np.ndarray]:
        """Return the levels that features are sought in, as uint8 images. The first is a copy of `image`.

        A feature's `octave` is the index of its level. Levels too small to hold a feature are left out.
        One thread does the work, since each level is made from the one before.

        Raises
        ------
        TypeError
            If `image` is not a uint8 array.
        ValueError
            If `image` is not 2-D or is over the size limit, or the back end is not ``"cpu"`` or
            ``"reference"``.

        Examples
        --------
        >>> from senseline import io, orb
        >>> [level.shape for level in orb.Extractor(n_levels=3).pyramid(io.read_image("left.png"))]
        [(200, 320), (167, 267), (139, 222)]
        """
        self._threads(threads)
        return PYRAMIDS.on(self._backend(backend)).build_pyramid(checks.image(image), self.parameters)

    def batch(
        self,
        images: Iterable[ArrayLike],
        mask: ArrayLike | None = None,
        *,
        backend: Backend | None = None,
        threads: int | None = None,
    ) -> list[Features]:
        """Return the features of each image, in order.

        `images` is a 3-D array or any iterable of 2-D arrays, which may differ in size. `mask`
        applies to all of them. Threads take an image each; a GPU takes a stack at once. For images
        on a GPU, the result acts as a list, and makes each `Features` when that is first asked for.

        Raises
        ------
        TypeError, ValueError
            As for a single image. One image in place of several is a ValueError too.

        Examples
        --------
        >>> from senseline import io, orb
        >>> len(orb.Extractor().batch(io.read_frames("clip.mkv")))
        2
        """
        backend, count = self._backend(backend), self._threads(threads)
        if _is_array(images):
            images = _whole(devices.asarray(images, backend), backend)
        groups = _groups(images, _HELD_PER_THREAD * count, backend)
        if kernels := STACK_EXTRACTION.find(backend):
            return self._by_stacks(kernels, groups, mask, backend)
        results: list[Features] = []
        for group in groups:
            run = partial(self, mask=mask, backend=backend, threads=max(1, count // len(group)))
            parallel.reserve(count)
            results += parallel.apply(run, group, count)
        return results

    def _by_stacks(
        self, kernels: StackExtraction, groups: Iterable[Any], mask: ArrayLike | None, backend: Backend
    ) -> list[Features]:
        frames, on_gpu = [], False
        for stack in (stack for group in groups for stack in _stacks(group, backend)):
            allowed = None if mask is None else checks.mask(mask, stack.shape[1:], backend)
            frames += kernels.extract_stack(stack, allowed, self.parameters)
            on_gpu |= devices.on_gpu(stack)
        batch = LazyList(partial(lambda arrays: self._features(arrays()), each) for each in frames)
        return cast(list[Features], batch if on_gpu else list(batch))


def _is_array(images: object) -> bool:
    return isinstance(images, np.ndarray) or devices.on_gpu(images)


def _whole(stack: np.ndarray, backend: Backend) -> np.ndarray:
    """Return `stack`, or raise if it is a single image rather than several."""
    if stack.ndim == 2:
        raise ValueError("batch takes several images; for one, call the extractor itself")
    if stack.ndim == 3 and stack.shape[2] in (3, 4):
        checks.image(stack, backend)  # One colour image, which the check refuses with advice.
    return stack


def _groups(images: Any, size: int, backend: Backend) -> Iterator[Any]:
    """Yield the images in non-empty groups: all at once if they are in memory, else `size` at a time."""
    if isinstance(images, list | tuple) or _is_array(images):
        if len(images):
            yield images
        return
    # A camera's iterator may refill one buffer for every frame, so each is copied as it arrives.
    copies = (_copy(checks.image(image, backend)) for image in images)
    while group := list(islice(copies, size)):
        yield group


def _copy(image: np.ndarray) -> np.ndarray:
    copy = image.copy()
    devices.finish(copy)
    return copy


def _stacks(images: Any, backend: Backend) -> Iterator[np.ndarray]:
    """Check the images and yield them as 3-D arrays. Consecutive images of one size are stacked together."""
    if _is_array(images) and images.ndim == 3:
        checks.image(images[0], backend)
        yield images
        return
    checked = (checks.image(image, backend) for image in images)
    for (library, shape), run in groupby(checked, lambda image: (devices.library(image), image.shape)):
        while frames := list(islice(run, max(1, _STACKED_BYTES // max(math.prod(shape), 1)))):
            yield library.stack(frames)


def extract(
    image: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    backend: Backend = "cpu",
    threads: int | None = None,
    **options: Unpack[ExtractorSettings],
) -> Features:
    """Return the features of `image` in one call. `options` are those of `Extractor`.

    Raises
    ------
    TypeError, ValueError
        As `Extractor` does, when it is created or called.

    Examples
    --------
    >>> from senseline import io, orb
    >>> image = io.read_image("left.png")
    >>> orb.extract(image, n_features=500) == orb.Extractor(500)(image)
    True
    """
    return Extractor(**options, backend=backend, threads=threads)(image, mask)
