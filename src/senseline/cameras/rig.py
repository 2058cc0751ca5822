"""A pair of cameras."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import parallel
from senseline._base.objects import Settings
from senseline.backends import Backend
from senseline.cameras import rectification
from senseline.cameras.camera import Camera
from senseline.cameras.interface import RESAMPLING
from senseline.cameras.rectification import Rectification
from senseline.cameras.remapping import Remapping, grey

_PIXELS_FOR_THREADS = 1_000_000  # Below this, waking a thread costs as much as it saves.
_LEAST_TRACE = 1  # A rotation with a smaller trace turns by over 90°, so the cameras share no view.


class Rig(Settings):
    """Two calibrated cameras, side by side.

    *Rectifying* resamples their images as if they came from two equal, parallel cameras without distortion.
    A point then lies in the same row of both, which `orb.StereoExtractor` needs.

    Parameters
    ----------
    left, right
        The cameras.
    pose : (4, 4)
        The right camera's pose in the left one's frame, which ORB-SLAM3 calls ``T_c1_c2``.

    Raises
    ------
    ValueError
        If `pose` is not a rotation and a translation.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import cameras, io
    >>> camera, pose = cameras.Camera(400, 400, 160, 100, (-0.1,), size=(320, 200)), np.eye(4)
    >>> pose[0, 3] = 0.125
    >>> rig = cameras.Rig(camera, camera, pose)
    >>> left, right = rig.rectify(io.read_image("left.png"), io.read_image("right.png"))
    >>> left.shape, rig.fx, rig.bf
    ((200, 320), 400.0, 50.0)
    """

    def __init__(self, left: Camera, right: Camera, pose: ArrayLike) -> None:
        self.left, self.right, self.pose = left, right, np.array(pose, float)
        self._stated: Rectification | None = None
        self._prepared: dict[tuple[int, tuple[int, ...], str], Callable[[np.ndarray], np.ndarray]] = {}
        if self.pose.shape != (4, 4) or not np.isfinite(self.pose).all():
            raise ValueError("the pose of the right camera must be 4x4 finite numbers")
        rotation = self.pose[:3, :3]
        if (
            abs(rotation @ rotation.T - np.eye(3)).max() > 1e-3
            or np.linalg.det(rotation) < 0
            or self.pose[3, :3].any()
        ):
            raise ValueError("the pose of the right camera is not a rotation and a translation")

    @classmethod
    def stated(cls, left: Camera, right: Camera, given: Rectification) -> Self:
        """Return the rig with a rectification that a file gives, in place of ORB-SLAM3's own."""
        (first, second), (to_left, to_right), pose = given.projections, given.rotations, np.eye(4)
        if not first[0, 0] > 0 or not first[0, 3] > second[0, 3]:
            raise ValueError(
                "the projections give no baseline; calibrate the cameras as a pair, and give the left first"
            )
        if not np.allclose(first[:, :2], second[:, :2], 0, 0.01):
            raise ValueError("the two projections must have the same focal length")
        pose[:3, :3], pose[:3, 3] = (
            to_left.T @ to_right,
            to_left[0] * (first[0, 3] - second[0, 3]) / first[0, 0],
        )
        rig = cls(left, right, pose)
        rig._stated = given
        return rig

    @classmethod
    def rectified(cls, camera: Camera, bf: float) -> Self:
        """Return the rig of images that are rectified already, whose focal length times baseline is `bf`."""
        first, second = (np.column_stack([camera.matrix, [offset, 0, 0]]) for offset in (0, -bf))
        return cls.stated(camera, camera, Rectification((np.eye(3), np.eye(3)), (first, second)))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": {}}  # The tables suit only this processor.

    def after_rectifying(self, sides: tuple[bool, bool]) -> Self:
        """Return the rig of images of which these `sides` have been through the stated rectification already.

        Raises
        ------
        ValueError
            If the calibration states none, and its images would need one.
        """
        if not self._stated:
            if self._moves(0) or self._moves(1):
                raise ValueError("it does not say how its cameras' images were rectified")
            return self
        cameras, rotations = [self.left, self.right], list(self._stated.rotations)
        for side in np.flatnonzero(sides):
            (fx, _, cx, _), (_, fy, cy, _), _ = self._stated.projections[side]
            cameras[side] = replace(cameras[side], fx=fx, fy=fy, cx=cx, cy=cy, distortion=(), model="pinhole")
            rotations[side] = np.eye(3)
        given = Rectification((rotations[0], rotations[1]), self._stated.projections)
        return self.stated(cameras[0], cameras[1], given)

    def __repr__(self) -> str:
        return f"<Rig: two {self.left.model} cameras, {self.baseline:.4g} apart>"

    @property
    def extractor_settings(self) -> dict[str, Any]:
        """Any options for the extractor that the calibration's file gave."""
        return self.left.extractor_settings

    @property
    def baseline(self) -> float:
        """The distance between the cameras, which is in metres in all the usual files."""
        return float(np.linalg.norm(self.pose[:3, 3]))

    @cached_property
    def rectification(self) -> Rectification:
        """The rotations and projections of the rectified images. It is a ValueError if there can be none."""
        if self._stated:
            first, second = self._stated.projections
            if not np.allclose(first[:, 2], second[:, 2], 0, 0.01):
                # Depth is read from the disparity alone, so both images take the left's principal point.
                second = np.column_stack([first[:, :3], second[:, 3]])
            return Rectification(self._stated.rotations, (first, second))
        if self.left.size != self.right.size:
            raise ValueError("rectifying needs the size of the images to be the same for both cameras")
        if self.pose[0, 3] <= abs(self.pose[1:3, 3]).max() or np.trace(self.pose[:3, :3]) < _LEAST_TRACE:
            raise ValueError(
                "the second camera must stand to the right of the first, and face the same way; "
                "are left and right swapped?"
            )
        # The size only centres the view, so the principal point can stand in for it.
        size = self.left.size or (round(2 * self.left.cx) + 1, round(2 * self.left.cy) + 1)
        return rectification.rectification(self.left, self.right, self.pose, size)

    @cached_property
    def camera(self) -> Camera:
        """The camera of the left rectified image."""
        (fx, _, cx, _), (_, fy, cy, _), _ = self.rectification.projections[0]
        return Camera(fx, fy, cx, cy, size=self.left.size, extractor_settings=self.extractor_settings)

    @property
    def fx(self) -> float:
        """The focal length of the rectified images, in pixels."""
        return self.camera.fx

    @cached_property
    def bf(self) -> float:
        """That focal length times the baseline, as ORB-SLAM3 rounds it."""
        first, second = self.rectification.projections
        if self._stated:
            return float(np.float32(first[0, 3] - second[0, 3]))
        x, y, z = self.pose[:3, 3].astype(np.float32) ** 2
        return float(np.float32(float(np.sqrt(x + (y + z))) * first[0, 0]))

    def _moves(self, side: int) -> bool:
        """Return whether rectifying changes the image of this side."""
        camera, (rotations, projections) = (self.left, self.right)[side], self.rectification
        is_same = np.allclose(projections[side][:, :3] @ rotations[side], camera.matrix, 1e-7, 1e-9)
        return not is_same or any(camera.distortion) or camera.model == "fisheye"

    def _maps(self, side: int, size: tuple[int, int]) -> np.ndarray:
        rotations, projections = self.rectification
        return rectification.maps((self.left, self.right)[side], rotations[side], projections[side], size)

    @cached_property
    def remappings(self) -> list[Remapping | None]:
        """The maps that rectify each image, or None for one that is rectified already."""
        found: list[Remapping | None] = []
        for side, size in enumerate([self.left.size, self.right.size]):
            if self._moves(side) and not size:
                raise ValueError("maps need the size of the images, which the calibration lacks")
            found.append(
                Remapping(size[::-1], *self._maps(side, size)) if size and self._moves(side) else None
            )
        return found

    def _rectifier(
        self, side: int, shape: tuple[int, ...], backend: Backend
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function that rectifies one side's images. It keeps only the back end's small tables."""
        if (key := (side, shape, backend)) not in self._prepared:
            (height, width), prepare = shape, RESAMPLING.on(backend).prepare
            moves = self._moves(side)
            self._prepared[key] = (
                prepare((height, width), *self._maps(side, (width, height))) if moves else np.asarray
            )
        return self._prepared[key]

    def rectify(
        self, left: ArrayLike, right: ArrayLike, *, backend: Backend = "cpu", threads: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the two rectified images, with the pixels that ORB-SLAM3 gives its extractor.

        Fisheye images, which ORB-SLAM3 does not rectify, become pinhole images at most 110° wide, unless
        the calibration states its own rectification.

        Raises
        ------
        TypeError, ValueError
            If an image is not grey uint8 of the calibration's size, or this pair cannot be rectified.
        """
        images, _ = (grey(left), grey(right)), self.rectification  # A pair that has none is told so first.
        self.left.check_image(images[0])
        self.right.check_image(images[1])
        rectifiers = [self._rectifier(side, image.shape, backend) for side, image in enumerate(images)]
        count = parallel.thread_count(threads if images[0].size > _PIXELS_FOR_THREADS else 1)
        first, second = parallel.apply(lambda side: rectifiers[side](images[side]), (0, 1), count)
        return first, second

    def points(self, xy: ArrayLike, depth: ArrayLike) -> np.ndarray:
        """Return the (N, 3) points in the left rectified camera's frame. A depth of -1 gives NaN."""
        (x, y), z = self.camera.normalised(xy), np.asarray(depth, float)
        return np.stack([x, y, np.ones_like(x)], axis=-1) * np.where(z > 0, z, np.nan)[..., None]
