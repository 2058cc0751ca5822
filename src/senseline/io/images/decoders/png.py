"""Plain PNG files of grey or RGB, which is what most robots' data sets hold, several times as fast as Pillow.

A file is *plain* if it is whole and has nothing that could turn, animate or mask its picture. Any other file
is left to Pillow, which so remains the only judge of those things and of damage.
"""

import struct
from collections.abc import Iterator
from contextlib import closing
from typing import BinaryIO

import numpy as np
from PIL import Image

from senseline._base import limits
from senseline.io.images import compiler
from senseline.io.images.bit_depth import Samples
from senseline.io.images.decoders import pillow
from senseline.io.images.decoders.pictures import Picture

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
#: The bytes in a pixel, by the header's last fields: grey of 8 or 16 bits or RGB of 8, and not interlaced.
_PIXEL_BYTES = {bytes([8, 0, 0, 0, 0]): 1, bytes([16, 0, 0, 0, 0]): 2, bytes([8, 2, 0, 0, 0]): 3}
_FIRST_CHUNK, _SIZE_AT, _KIND = 8, 16, slice(24, 29)
_HARMLESS = {b"IHDR", b"bKGD", b"cHRM", b"gAMA", b"pHYs", b"sBIT", b"sRGB", b"tIME"}
_LAST_FILTER = 4
#: This much of a file is enough to tell whether it may be plain.
HEAD_BYTES = 1024


def _chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Yield each chunk's name, and where its contents start and stop. A checksum follows them."""
    start = _FIRST_CHUNK + 8
    while start <= len(data):
        length, name = struct.unpack_from(">I4s", data, start - 8)
        yield name, start, start + length
        start += length + 12


def may_be_plain(head: bytes) -> bool:
    """Return whether a file begins as a plain one does. If so, it holds just one picture."""
    if not head.startswith(_START) or head[_KIND] not in _PIXEL_BYTES:
        return False
    width, height = struct.unpack_from(">II", head, _SIZE_AT)
    limits.check_size(width, height)
    first = next((name for name, _, _ in _chunks(head) if name not in _HARMLESS), None)
    return first == b"IDAT" and 0 < width * height <= (Image.MAX_IMAGE_PIXELS or limits.MAX_PIXELS)


def _stream(data: bytes) -> bytes | None:
    """Return the compressed rows, if all the checksums are right and nothing but the end follows the rows."""
    import imagecodecs

    view, parts = memoryview(data), list[memoryview]()
    for name, start, stop in _chunks(data):
        if imagecodecs.deflate_crc32(view[start - 4 : stop]).to_bytes(4) != data[stop : stop + 4]:
            return None
        if name == b"IDAT":
            parts.append(view[start:stop])
        elif parts:
            return b"".join(parts) if name == b"IEND" else None
    return None


def _plain_pixels(data: bytes) -> np.ndarray | None:
    import imagecodecs

    if not may_be_plain(data) or not (stream := _stream(data)):
        return None
    (width, height), step = struct.unpack_from(">II", data, _SIZE_AT), _PIXEL_BYTES[data[_KIND]]
    if not compiler.is_worthwhile(height * width * step):
        try:
            return imagecodecs.png_decode(data)
        except imagecodecs.PngError:
            return None
    from senseline.io.images.decoders import png_filters

    filtered = png_filters.room(height, width * step)
    try:
        inflated = len(imagecodecs.deflate_decode(stream, out=filtered))
    except imagecodecs.DeflateError:
        return None
    if inflated != len(filtered) or filtered[:: width * step + 1].max() > _LAST_FILTER:
        return None
    pixels = png_filters.restore(filtered, height, width, step)
    if step == 2:
        return pixels.view(">u2")[..., 0].astype(np.uint16)
    return pixels if step == 3 else pixels[..., 0]


def decode(file: BinaryIO) -> Picture:
    """Return the picture of a file that `may_be_plain`."""
    file.seek(0)
    pixels = _plain_pixels(file.read())
    if pixels is not None:
        return Samples(pixels)
    file.seek(0)
    with closing(pillow.pages(file)) as pages:
        return next(pages)()
