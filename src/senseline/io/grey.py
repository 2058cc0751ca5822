"""From decoded pixels to 8-bit grey."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from senseline import arguments

# OpenCV's fixed-point weights. Every product and sum is exact in Pillow's float32, so the bytes are equal.
_LUMA = (9798 / 2**15, 19235 / 2**15, 3735 / 2**15, 0)
_SENSOR_DEPTHS = (8, 10, 12, 14)


def to_grey(image: Image.Image | ArrayLike) -> np.ndarray:
    """Return a Pillow image, or a uint8 RGB or RGBA array, as grey with the values of OpenCV's cvtColor.

    Alpha is ignored. For OpenCV's BGR order, pass ``image[..., 2::-1]``.
    """
    if not isinstance(image, Image.Image):
        array = np.asarray(image)
        if array.dtype != np.uint8 or not (array.ndim == 2 or array.shape[2:] in {(3,), (4,)}):
            raise ValueError(
                f"expected a uint8 grey, RGB or RGBA image, not {array.dtype} of shape {array.shape}"
            )
        image = Image.fromarray(array)
    if image.mode.startswith(("I", "F")):
        raise ValueError(
            f"a Pillow image of mode {image.mode} has over 8 bits; use read_image(path, bits=...)"
        )
    if image.mode in {"P", "PA"}:
        image = image.convert("RGBA")  # Pillow warns if a palette's transparency is dropped in one step
    return np.array(image if image.mode == "L" else image.convert("RGB").convert("L", _LUMA))


class Depth:
    """Takes the top 8 of the `bits` bits that one file's 16-bit samples use.

    Without `bits` they use all 16, unless their values suggest otherwise: then the top byte would
    be nearly black, and the few features found would look like a result. One frame that fills
    the range settles it for the frames after.
    """

    def __init__(self, bits: int | None) -> None:
        self._bits = None if bits is None else arguments.integer("bits", bits, 8, 16)

    def to_bytes(self, samples: np.ndarray) -> np.ndarray:
        """uint16 `samples` as uint8."""
        peak = int(samples.max())
        if self._bits is None and peak:
            if needed := next((depth for depth in _SENSOR_DEPTHS if peak < 1 << depth), None):
                raise ValueError(
                    f"it is a 16-bit image, but its largest value, {peak}, fits {needed} bits; say how many "
                    f"the camera uses with --bits {needed} (in Python, bits={needed}), or --bits 16 if dark"
                )
            self._bits = 16
        bits = self._bits or 16
        if peak >> bits:
            raise ValueError(
                f"its largest value, {peak}, does not fit --bits {bits}; it needs {peak.bit_length()}"
            )
        return (samples >> (bits - 8)).astype(np.uint8)
