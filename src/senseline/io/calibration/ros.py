"""ROS's ``camera_info``, as a file or a message. OpenCV saves one camera in much the same form."""

from dataclasses import replace

import numpy as np

from senseline.cameras import Camera, Rig
from senseline.cameras.rectification import Rectification
from senseline.io.calibration.fields import Fields

_MATRIX = "camera_matrix", "K", "cameraMatrix"
_DISTORTION = "distortion_coefficients", "D", "dist_coeffs", "distCoeffs"
_MODELS = {
    **dict.fromkeys(
        ["radial-tangential", "radtan", "plumb_bob", "rational_polynomial", "none", ""], "pinhole"
    ),
    **dict.fromkeys(["equidistant", "equi", "fisheye", "kannala_brandt"], "fisheye"),
}


def is_camera(fields: Fields) -> bool:
    """Return whether a file holds one camera in this form."""
    return any(key in fields for key in _MATRIX)


def lens(fields: Fields, *keys: str) -> tuple[tuple[float, ...], str]:
    """Return the coefficients under the first of `keys`, and their model, which by default is plumb_bob."""
    usual = "fisheye" if fields.number("fisheye_model", 0) else "plumb_bob"
    if (name := fields.word("distortion_model", usual)) not in _MODELS:
        raise ValueError(
            f"the distortion model {name} is not supported, but only radial-tangential, rational and "
            "equidistant"
        )
    coefficients = () if name == "none" else tuple(fields.numbers(fields.first_of(*keys), 0, 4, 5, 8, 12, 14))
    if any(coefficients[8:]):
        raise ValueError("a lens with over eight coefficients, for a thin prism or a tilt, is not supported")
    return coefficients, _MODELS[name]


def size(fields: Fields) -> tuple[int, int] | None:
    """Return the width and height of the images, if they are given."""
    if (both := fields.first_of("cameraResolution", "imageSize", "image_size")) in fields:
        width, height = fields.whole(both, 2)
    elif "image_width" in fields or "width" in fields:
        [width], [height] = (
            fields.whole(fields.first_of(f"image_{key}", key)) for key in ("width", "height")
        )
    else:
        return None
    return width, height


def camera(fields: Fields, matrix: str, distortion: str) -> Camera:
    """Return the camera whose matrix and coefficients have these keys."""
    fx, skew, cx, _, fy, cy, *_ = fields.numbers(matrix, 9)
    if not fx or skew:
        raise ValueError("a camera with skew is not supported" if skew else "the camera is not calibrated")
    return Camera(fx, fy, cx, cy, *lens(fields, distortion), size(fields))


def _window(fields: Fields) -> tuple[np.ndarray, tuple[int, int] | None]:
    """Return the matrix from the full sensor's pixels to the images', and the images' size.

    A calibration is of the full sensor. A driver may cut a region of interest out of that, and then bin it.
    """
    across, down = (
        max(fields.whole(key)[0], 1) if key in fields else 1 for key in ("binning_x", "binning_y")
    )
    x, y, kept = 0, 0, size(fields)
    if "roi" in fields:
        region = Fields(fields["roi"])
        [x], [y], [width], [height] = map(region.whole, ("x_offset", "y_offset", "width", "height"))
        kept = (width, height) if width and height else kept
    matrix = np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]]) / [[across], [down], [1]]
    return matrix, kept and (kept[0] // across, kept[1] // down)


def one(fields: Fields) -> Camera:
    """Return the camera of the images as they are published."""
    full, (window, kept) = (
        camera(fields, fields.first_of(*_MATRIX), fields.first_of(*_DISTORTION)),
        _window(fields),
    )
    (fx, _, cx), (_, fy, cy), _ = window @ full.matrix
    return replace(full, fx=fx, fy=fy, cx=cx, cy=cy, size=kept)


def pair(left: Fields, right: Fields) -> Rig:
    """Return the pair of two cameras, with the rectification that they state."""
    r1, r2 = (
        each.numbers(each.first_of("rectification_matrix", "R"), 9).reshape(3, 3) for each in (left, right)
    )
    p1, p2 = (
        _window(each)[0] @ each.numbers(each.first_of("projection_matrix", "P"), 12).reshape(3, 4)
        for each in (left, right)
    )
    return Rig.stated(one(left), one(right), Rectification((r1, r2), (p1, p2)))
