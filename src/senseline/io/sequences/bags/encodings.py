"""The pixels of ROS's Image and CompressedImage messages, as the grey that cv_bridge would give."""

import re
from contextlib import closing
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from senseline._base import limits
from senseline.io.images import bayer, decoders
from senseline.io.images.bit_depth import Depth, Samples
from senseline.io.images.reading import to_bytes

_BAYER = re.compile(r"bayer_(rggb|bggr|gbrg|grbg)(8|16)")
_GREY, _RGB, _BGR = slice(0, 1), slice(0, 3), slice(2, None, -1)
#: For each encoding: the type of a value, how many a pixel has, and which of those are its grey or its RGB.
#: The grey of YUV is its Y. The planar kinds begin with a whole plane of that.
_LAYOUTS: dict[str, tuple[str, int, slice]] = {
    **{
        f"{name}{bits}": (f"u{bits // 8}", count, channels)
        for bits in (8, 16)
        for name, count, channels in [
            *[("mono", 1, _GREY), ("rgb", 3, _RGB), ("bgr", 3, _BGR), ("rgba", 4, _RGB), ("bgra", 4, _BGR)],
            *[(f"bayer_{order}", 1, _GREY) for order in ("rggb", "bggr", "gbrg", "grbg")],
        ]
    },
    # These are OpenCV's types, which have its order of colours.
    **{
        f"{name}c{count}": (dtype, count, _GREY if count == 1 else _BGR)
        for name, dtype in {
            "8u": "u1",
            "16u": "u2",
            "16s": "i2",
            "32s": "i4",
            "32f": "f4",
            "64f": "f8",
        }.items()
        for count in (1, 3, 4)
    },
    **dict.fromkeys(["yuv422", "uyvy"], ("u1", 2, slice(1, 2))),
    **dict.fromkeys(["yuv422_yuy2", "yuyv", "yuy2"], ("u1", 2, _GREY)),
    **dict.fromkeys(["nv12", "nv21"], ("u1", 1, _GREY)),
}


def _raw(message: Any) -> Samples:
    encoding, width, height, step = message.encoding.lower(), message.width, message.height, message.step
    if encoding not in _LAYOUTS:
        raise ValueError(f"the encoding {message.encoding!r} is not supported; record mono8, rgb8 or Bayer")
    code, count, channels = _LAYOUTS[encoding]
    dtype, size = np.dtype(code).newbyteorder(">" if message.is_bigendian else "<"), len(message.data)
    limits.check_size(width, height)
    row = width * count * dtype.itemsize
    fits = size >= step * height if encoding.startswith("nv") else size == step * height
    if not (fits and 0 < row <= step and height):
        raise ValueError(
            f"a {width}x{height} {message.encoding} image with a step of {step:,} cannot have {size:,} bytes"
        )
    rows = message.data[: step * height].reshape(height, step)[:, :row]
    return Samples.of(rows.view(dtype).reshape(height, width, count)[..., channels].astype(code))


def _compressed(message: Any) -> decoders.Picture:
    if re.search(r"(?i)compressedDepth|h\.?26[45]|hevc", message.format):
        raise ValueError(f"the format {message.format!r} is not supported; choose a topic of JPEG or PNG")
    with closing(decoders.pages_in(BytesIO(message.data), 1)) as pages:
        picture = next(pages)()
        return picture.copy() if isinstance(picture, Image.Image) else picture  # Closing frees the pixels.


def size(message: Any) -> tuple[int, int]:
    """Return the width and height of the picture in a message."""
    if hasattr(message, "encoding"):
        return message.width, message.height
    with Image.open(BytesIO(message.data)) as picture:
        return picture.size


def to_grey(message: Any, depth: Depth) -> np.ndarray:
    """Return the picture in a message as 2-D uint8."""
    is_raw = hasattr(message, "encoding")
    picture = _raw(message) if is_raw else _compressed(message)
    # A compressed format begins with the raw encoding. If the picture is grey, it is still a mosaic.
    if mosaic := _BAYER.match((message.encoding if is_raw else message.format).lower()):
        values = picture.values if isinstance(picture, Samples) else np.asarray(picture)
        picture = Samples(bayer.to_grey(values, mosaic[1])) if values.ndim == 2 else picture
    return to_bytes(picture, depth)
