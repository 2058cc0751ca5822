"""Converting decoded pixels to 8-bit grey."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

# These are OpenCV's fixed-point weights. Every product and sum is exact in Pillow's float32, so the bytes are
# equal.
_WEIGHTS = (9798, 19235, 3735)
_LUMA = (*(weight / 2**15 for weight in _WEIGHTS), 0)


def to_grey(image: Image.Image | ArrayLike) -> np.ndarray:
    """Return a Pillow image, or a uint8 RGB or RGBA array, as grey with the values of OpenCV's cvtColor.

    Alpha is ignored. For OpenCV's BGR order, pass ``image[..., 2::-1]``.

    Raises
    ------
    ValueError
        If an array is not uint8 grey, RGB or RGBA, or a Pillow image has over 8 bits.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import io
    >>> io.to_grey(np.array([[[255, 0, 0], [0, 255, 0]]], np.uint8)).tolist()
    [[76, 150]]
    """
    if not isinstance(image, Image.Image):
        array = np.asarray(image)
        if array.dtype != np.uint8 or not (array.ndim == 2 or array.shape[2:] in {(3,), (4,)}):
            raise ValueError(
                f"expected a uint8 grey, RGB or RGBA image, not {array.dtype} of shape {array.shape}"
            )
        from senseline.io.images.luma import luma  # Only this needs the compiler.

        return luma(array[..., :3], _WEIGHTS) if array.ndim == 3 else np.array(array, order="C")
    if image.mode.startswith(("I", "F")):
        raise ValueError(
            f"a Pillow image of mode {image.mode} has over 8 bits; use read_image(path, bits=...)"
        )
    if image.mode in {"P", "PA"}:
        image = image.convert("RGBA")  # Pillow warns if a palette's transparency is dropped in one step.
    return np.array(image if image.mode == "L" else image.convert("RGB").convert("L", _LUMA))
