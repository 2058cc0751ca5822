"""The pictures in an image file, each from the library that decodes its format rightly.

A decoder yields a function for each picture, so that pictures can be counted without decoding them. Previews
and thumbnails are left out.
"""

from collections.abc import Generator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from senseline.io.images.decoders import netpbm, pillow, png, tiff
from senseline.io.images.decoders.pictures import Page, Picture

__all__ = ["Page", "Picture", "pages", "pages_in"]


def pages_in(file: BinaryIO, threads: int) -> Generator[Page, None, None]:
    """Yield a function that decodes each picture. It works until the next is asked for."""
    file = file if file.seekable() else BytesIO(file.read())
    head = file.read(png.HEAD_BYTES)
    file.seek(0)
    if png.may_be_plain(head):
        yield partial(png.decode, file)
    elif page := netpbm.plain_page(file, head):
        yield page
    else:
        yield from tiff.pages(file, threads) if head[:4] in tiff.SIGNATURES else pillow.pages(file)


def pages(path: Path, threads: int) -> Generator[Page, None, None]:
    """Yield the pages of the file at `path`."""
    with path.open("rb") as file:
        yield from pages_in(file, threads)
