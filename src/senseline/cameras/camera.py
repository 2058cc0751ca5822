"""One camera's lens: from pixels to rays, and back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments, limits

_COEFFICIENTS = {"pinhole": 5, "fisheye": 4}
_RATIONAL = 8  # A rational lens has three coefficients more, which divide.
_PINHOLE_STEPS, _RATIONAL_STEPS, _FISHEYE_STEPS = 5, 30, 12
#: A principal point lies within these shares of the image from its middle. Resizing moves it both ways alike.
#: Cropping the sky is common and harmless, whereas another width changes every depth.
_MOST_ACROSS, _MOST_DOWN, _MOST_BOTH_WAYS = 0.07, 0.2, 0.045


def _rows(name: str, values: ArrayLike, width: int) -> np.ndarray:
    array = np.asarray(values, float)
    if array.shape[-1:] != (width,):
        raise ValueError(f"{name} must have the shape (..., {width}), not {array.shape}")
    return np.moveaxis(array, -1, 0)


@dataclass(frozen=True)
class Camera:
    """A calibrated camera. Its numbers are rounded to float32, as ORB-SLAM3 reads them.

    Attributes
    ----------
    fx, fy, cx, cy
        The focal lengths and the principal point, in pixels.
    distortion
        For a pinhole k1, k2, p1, p2 and k3, and then for a rational lens k4 to k6. For a fisheye, Kannala and
        Brandt's k1 to k4. Any left out are 0.
    model
        ``"pinhole"`` or ``"fisheye"``.
    size
        The width and height of the images that it was calibrated on, if they are known.
    extractor_settings
        Any options for `orb.Extractor` that its file gave.

    Raises
    ------
    TypeError, ValueError
        If a number is impossible, or the model is unknown.

    Examples
    --------
    >>> from senseline import cameras
    >>> camera = cameras.Camera(450, 450, 376, 240, distortion=(-0.28, 0.07))
    >>> camera.undistort([[600, 240]]).round().tolist()
    [[618.0, 240.0]]
    """

    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    model: str = "pinhole"
    size: tuple[int, int] | None = None
    extractor_settings: dict[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if self.model not in _COEFFICIENTS:
            raise ValueError(
                f"the camera model {self.model!r} is not supported, but only pinhole and fisheye"
            )
        count, given = _COEFFICIENTS[self.model], [float(each) for each in self.distortion]
        if self.model == "pinhole" and any(given[count:]):
            count = _RATIONAL
        if any(given[count:]):
            raise ValueError(
                f"a {self.model} camera has at most {count} coefficients of distortion, not {len(given)}"
            )
        rounded: dict[str, Any] = {
            name: float(np.float32(arguments.real(name, getattr(self, name), low, 1e7)))
            for name, low in (("fx", 0), ("fy", 0), ("cx", -1e7), ("cy", -1e7))
        }
        coefficients = (
            arguments.real("distortion", each, -1e9, 1e9) for each in (given + [0] * count)[:count]
        )
        rounded["distortion"] = tuple(float(np.float32(each)) for each in coefficients)
        if self.size is not None:
            width, height = (
                arguments.integer("the image's size", side, 1, limits.MAX_SIDE) for side in self.size
            )
            limits.check_size(width, height)
            rounded["size"] = width, height
        for name, value in rounded.items():
            object.__setattr__(self, name, value)

    @property
    def matrix(self) -> np.ndarray:
        """The 3x3 matrix of the focal lengths and the principal point."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def check_image(self, image: np.ndarray) -> None:
        """Raise ValueError if `image` cannot be of the size that the camera was calibrated at."""
        if self.size and image.shape[1::-1] != self.size:
            sizes = ("x".join(map(str, size)) for size in (image.shape[1::-1], self.size))
            raise ValueError("the image is {}, and the calibration is for {}".format(*sizes))
        if self.size or image.ndim != 2:
            return
        height, width = image.shape
        across, down = self.cx / width - 0.5, self.cy / height - 0.5
        is_scaled = across * down > 0 and min(abs(across), abs(down)) > _MOST_BOTH_WAYS
        if is_scaled or abs(across) > _MOST_ACROSS or abs(down) > _MOST_DOWN:
            raise ValueError(
                f"the image is {width}x{height}, and the calibration's principal point ({self.cx:.0f}, "
                f"{self.cy:.0f}) shows that it is for about {2 * self.cx:.0f}x{2 * self.cy:.0f}; if it "
                "is not resized, state its size in the calibration"
            )

    def _radial_and_tangential(
        self, x: np.ndarray, y: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        (k1, k2, p1, p2, k3, *divisors), square = self.distortion, x * x + y * y
        gain = 1 + ((k3 * square + k2) * square + k1) * square
        if divisors:
            k4, k5, k6 = divisors
            gain = gain / (1 + ((k6 * square + k5) * square + k4) * square)
        return gain, 2 * p1 * x * y + p2 * (square + 2 * x * x), p1 * (square + 2 * y * y) + 2 * p2 * x * y

    def _fisheye_radius(self) -> np.polynomial.Polynomial:
        """Return the distance from the principal point, in focal lengths, by the angle from the axis."""
        return np.polynomial.Polynomial([term for each in (1, *self.distortion) for term in (0, each)])

    def project(self, points: ArrayLike) -> np.ndarray:
        """Return the (..., 2) pixels at which (..., 3) points appear. x is right, y down and z forward.

        A point that is not in front of a pinhole camera gives NaN, which `orb.match_nearby` leaves out.
        """
        x, y, z = _rows("points", points, 3)
        if self.model == "fisheye":
            sideways = np.hypot(x, y)
            gain = self._fisheye_radius()(np.arctan2(sideways, z)) / np.maximum(sideways, 1e-300)
            x, y = x * gain, y * gain
        else:
            x, y = (each / np.where(z > 0, z, np.nan) for each in (x, y))
            gain, across, down = self._radial_and_tangential(x, y)
            x, y = x * gain + across, y * gain + down
        return np.stack([self.fx * x + self.cx, self.fy * y + self.cy], axis=-1)

    def normalised(self, xy: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the x and y at which the rays of (..., 2) pixels meet the plane z = 1, or else NaN."""
        if self.model == "fisheye":
            x, y, z = _rows("rays", self.rays(xy), 3)
            return x / np.where(z > 0, z, np.nan), y / np.where(z > 0, z, np.nan)
        u, v = _rows("xy", xy, 2)
        x, y = seen_x, seen_y = (u - self.cx) * (1 / self.fx), (v - self.cy) * (1 / self.fy)
        # ORB-SLAM3's bits depend on taking exactly OpenCV's steps. It has no rational lens, which needs more.
        for _ in range(_RATIONAL_STEPS if len(self.distortion) == _RATIONAL else _PINHOLE_STEPS):
            gain, across, down = self._radial_and_tangential(x, y)
            x, y = (seen_x - across) * (1 / gain), (seen_y - down) * (1 / gain)
        return x, y

    def rays(self, xy: ArrayLike) -> np.ndarray:
        """Return the (..., 3) unit vectors along which (..., 2) pixels look."""
        if self.model == "pinhole":
            x, y = self.normalised(xy)
            return np.stack([x, y, np.ones_like(x)], axis=-1) / np.sqrt(x * x + y * y + 1)[..., None]
        u, v = _rows("xy", xy, 2)
        x, y, radius_at = (u - self.cx) / self.fx, (v - self.cy) / self.fy, self._fisheye_radius()
        radius = np.hypot(x, y)
        angle = np.minimum(radius, np.pi / 2)
        for _ in range(_FISHEYE_STEPS):
            angle = (angle - (radius_at(angle) - radius) / radius_at.deriv()(angle)).clip(0, np.pi)
        angle = np.where(abs(radius_at(angle) - radius) < 1e-6, angle, np.nan)  # No ray reaches some corners.
        gain = np.sin(angle) / np.maximum(radius, 1e-300)
        return np.stack([x * gain, y * gain, np.cos(angle)], axis=-1)

    def undistort(self, xy: ArrayLike) -> np.ndarray:
        """Return where (..., 2) pixels would lie without distortion, as float32.

        For a pinhole these are ORB-SLAM3's bits, so nothing moves if k1 is 0. A fisheye's pixels that look
        90° or more from its axis give NaN; use `rays` for those.
        """
        if self.model == "pinhole" and not self.distortion[0] and len(self.distortion) < _RATIONAL:
            return np.stack(list(_rows("xy", xy, 2)), axis=-1).astype(np.float32)
        x, y = self.normalised(xy)
        return np.stack([self.fx * x + self.cx, self.fy * y + self.cy], axis=-1).astype(np.float32)
