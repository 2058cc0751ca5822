"""The pictures in an image file, each from the library that decodes its format rightly.

A decoder yields a function for each picture, so that pictures can be counted without decoding them. Previews
and thumbnails are left out.
"""

from collections.abc import Generator
from pathlib import Path

from senseline.io.decoders import pillow, tiff
from senseline.io.decoders.pictures import Page, Picture

__all__ = ["Page", "Picture", "pages"]


def pages(path: Path, threads: int) -> Generator[Page, None, None]:
    """Yield a function that decodes each picture. It works until the next is asked for."""
    with path.open("rb") as file:
        start = file.peek(4)[:4]
        yield from tiff.pages(file, threads) if start in tiff.SIGNATURES else pillow.pages(file)
