"""Features with depth, from a rectified pair of images."""

from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from senseline import backends
from senseline._base import arguments
from senseline._base.files import PathLike
from senseline._base.objects import Result
from senseline._base.ownership import Mark
from senseline.backends import Backend
from senseline.orb.common import checks
from senseline.orb.common.parameters import (
    LEAST_BF,
    LEAST_FX,
    MOST_BF,
    MOST_FX,
    ExtractorSettings,
    Parameters,
    most_disparity,
)
from senseline.orb.features import npz
from senseline.orb.features.result import Features
from senseline.orb.interface import STEREO

DEPTHS = Mark("a stereo result", lambda path: npz.holds(path, "depth"))


@dataclass(frozen=True, eq=False)
class StereoFeatures(Result):
    """The features of a rectified pair, and the depths of the left ones.

    Attributes
    ----------
    left, right : Features
        Each image's features.
    u_right : (N,) float32
        Each left feature's x in the right image, or -1 where it has no match.
    depth : (N,) float32
        Its distance along the camera's axis in the baseline's unit, or -1 where it has no match.

    Examples
    --------
    >>> from senseline import io, orb
    >>> stereo = orb.StereoExtractor(bf=40, fx=400)(io.read_image("left.png"), io.read_image("right.png"))
    >>> stereo.save("pair.npz")
    >>> orb.StereoFeatures.load("pair.npz").left == orb.Features.load("pair.npz") == stereo.left
    True
    """

    left: Features
    right: Features
    u_right: NDArray[np.float32]
    depth: NDArray[np.float32]

    def save(self, path: PathLike) -> None:
        """Write an ``.npz`` file to exactly `path`, atomically. `Features.load` reads its left side.

        Raises
        ------
        OSError
            If the file cannot be written.
        """
        depths = {"u_right": self.u_right, "depth": self.depth}
        npz.write(path, self.left.stored() | self.right.stored("right_") | depths)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` or ``senseline stereo`` wrote.

        Raises
        ------
        OSError, ValueError
            If the file cannot be opened, or does not hold a pair's features.
        """
        with npz.opened(path, "stereo features") as entries:
            left, right = Features.restored(entries), Features.restored(entries, "right_")
            if not entries["u_right"].shape == entries["depth"].shape == (len(left),):
                raise ValueError("it does not have a depth for each feature")
            return cls(left, right, entries["u_right"], entries["depth"])


class StereoExtractor(backends.BackendChoice):
    """Extracts the features of a rectified pair, and finds their depths exactly as ORB-SLAM3 v1.0 does.

    It holds only its settings, so threads may share it. The two images take a thread each.

    Parameters
    ----------
    bf
        The focal length in pixels times the baseline. Depths come in the baseline's unit.
    fx
        The focal length in pixels. No depth is less than one baseline.
    backend
        ``"cpu"`` or ``"reference"``, which give the same bits.
    threads, options
        As for `Extractor`.

    Raises
    ------
    TypeError, ValueError
        If a setting has the wrong type or is out of range.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import io, orb
    >>> stereo = orb.StereoExtractor(bf=40, fx=400)(io.read_image("left.png"), io.read_image("right.png"))
    >>> round(float(np.median(stereo.depth[stereo.depth > 0])), 1)
    4.0
    """

    def __init__(
        self,
        bf: float,
        fx: float,
        *settings: Any,
        backend: Backend = "cpu",
        threads: int | None = None,
        **options: Unpack[ExtractorSettings],
    ) -> None:
        self.bf, self.fx = (
            arguments.real("bf", bf, LEAST_BF, MOST_BF),
            arguments.real("fx", fx, LEAST_FX, MOST_FX),
        )
        self.parameters = Parameters(*settings, **options)
        super().__init__(STEREO, backend, threads)

    def __repr__(self) -> str:
        settings = {
            "bf": self.bf,
            "fx": self.fx,
            **vars(self.parameters),
            "backend": self.backend,
            "threads": self.threads,
        }
        return f"StereoExtractor({', '.join(f'{name}={value!r}' for name, value in settings.items())})"

    def __call__(
        self,
        left: ArrayLike,
        right: ArrayLike,
        masks: tuple[ArrayLike | None, ArrayLike | None] = (None, None),
        *,
        backend: Backend | None = None,
        threads: int | None = None,
    ) -> StereoFeatures:
        """Return the features and depths of two rectified (height, width) uint8 images, each with any mask.

        Raises
        ------
        TypeError, ValueError
            As for `Extractor`, or if the images differ in size.
        """
        images, bf = (checks.image(left), checks.image(right)), np.float32(self.bf)
        if (shape := images[0].shape) != images[1].shape:
            sizes = (f"{image.shape[1]}x{image.shape[0]}" for image in images)
            raise ValueError(f"the left and the right image must have one size, not {' and '.join(sizes)}")
        if not isinstance(masks, tuple | list) or len(masks) != 2:
            raise TypeError("masks must be a pair: the left image's mask or None, and the right one's")
        allowed = [None if mask is None else checks.mask(mask, shape, "cpu") for mask in masks]
        run = STEREO.on(self._backend(backend)).extract_stereo
        ours, theirs, depths = run(
            images, allowed, self.parameters, bf, most_disparity(self.bf, self.fx), self._threads(threads)
        )
        return StereoFeatures(Features(*ours, self.parameters), Features(*theirs, self.parameters), *depths)
