"""Plain PGM and PPM files, whose pixels are read straight into an array.

A file is *plain* if it has one binary picture of all 8 or of over 8 bits, and nothing else. Any other file is
left to Pillow and netpbmfile.
"""

import math
import re
from typing import BinaryIO

import numpy as np

from senseline._base import limits
from senseline.io.images.bit_depth import Samples
from senseline.io.images.decoders.pictures import Page

_HEADER = re.compile(rb"P([56])" + 3 * rb"(?:\s+#[^\r\n]*+)*\s+([1-9]\d{0,4})" + rb"\s")


def plain_page(file: BinaryIO, head: bytes) -> Page | None:
    """Return the page of a file that begins with `head`, or None unless it is plain."""
    if not (header := _HEADER.match(head)):
        return None
    kind, width, height, maximum = map(int, header.groups())
    shape = (height, width) if kind == 5 else (height, width, 3)
    stored = np.dtype(">u2" if maximum > 255 else "u1")
    size, length = file.seek(0, 2), math.prod(shape) * stored.itemsize
    file.seek(0)
    if not 255 <= maximum < 2**16 or size != header.end() + length:
        return None
    limits.check_size(width, height)

    def page() -> Samples:
        file.seek(header.end())
        values = np.frombuffer(file.read(length), stored).reshape(shape)
        return Samples(values.astype(stored.newbyteorder("=")), maximum)

    return page
