"""Reading image files."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from senseline._base import parallel
from senseline._base.files import PathLike
from senseline.io.errors import reading
from senseline.io.images import compiler, decoders
from senseline.io.images.bit_depth import Depth, Samples
from senseline.io.images.grey import to_grey

#: What counts as an image in a folder. A file named directly may be anything that Pillow reads.
SUFFIXES = {
    ".apng", ".avif", ".bmp", ".gif", ".j2c", ".j2k", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg",
    ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp",
}  # fmt: skip


@contextmanager
def _pages(path: PathLike, threads: int = 1) -> Iterator[Iterator[decoders.Page]]:
    with reading(path):
        pages = decoders.pages(Path(path), threads)
        try:
            yield pages
        finally:
            pages.close()


def _rgb(image: Image.Image) -> np.ndarray:
    return np.array(image if image.mode == "RGB" else image.convert("RGBA").convert("RGB"))


def to_bytes(picture: decoders.Picture, depth: Depth, colour: bool = False) -> np.ndarray:
    """Return a decoded picture as 8-bit grey, or with `colour` as RGB."""
    if isinstance(picture, Image.Image) and depth.range:
        picture = Samples(np.asarray(picture) if picture.mode == "L" else _rgb(picture))
    if isinstance(picture, Samples):
        values = depth.to_bytes(picture)
        if (values.ndim == 3) == colour:
            return np.require(values, requirements=["C", "W"])
        if not colour and compiler.is_worthwhile(values.size):
            return to_grey(values)
        picture = Image.fromarray(values)
    return _rgb(picture) if colour else to_grey(picture)


def read_image(
    path: PathLike,
    *,
    bits: int | None = None,
    range: tuple[float, float] | None = None,
    colour: bool = False,
    threads: int | None = 1,
) -> np.ndarray:
    """Return an image file's first picture as a 2-D uint8 array, turned upright.

    Parameters
    ----------
    bits
        How many bits the values of a file of over 8 bits use; the top 8 of them are kept. By default it is
        all that the file has.
    range
        The values that become black and white, in place of `bits`.
    colour
        Whether to return (height, width, 3) RGB. Otherwise colour becomes grey as by `to_grey`.
    threads
        The most threads that a decoder may use. None means every core.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        If it is damaged, too large or of an unsupported kind, or if the cut to 8 bits would flatten the
        picture and neither `bits` nor `range` is given.

    Examples
    --------
    >>> from senseline import io
    >>> io.read_image("left.png").shape, io.read_image("left.png", colour=True).shape
    ((200, 320), (200, 320, 3))
    """
    depth = Depth(bits, range)
    with _pages(path, parallel.thread_count(threads)) as pages:
        return to_bytes(next(pages)(), depth, colour)


def read_mask(path: PathLike) -> np.ndarray:
    """Return a mask file as booleans: true where it is neither black nor wholly transparent.

    A JPEG's black is not exact, so there the darker half of the range counts as black.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        If it is damaged, too large or of an unsupported kind.

    Examples
    --------
    >>> from PIL import Image
    >>> from senseline import io
    >>> Image.frombytes("L", (3, 1), bytes([0, 1, 255])).save("mask.png")
    >>> io.read_mask("mask.png").tolist()
    [[False, True, True]]
    """
    with _pages(path) as pages:
        picture = next(pages)()
        if isinstance(picture, Image.Image):
            rgba = np.asarray(picture.convert("RGBA"))
            picture = Samples.of(rgba)._replace(is_lossy=picture.format in {"JPEG", "MPO"})
        values, black = np.atleast_3d(picture.values), 127 if picture.is_lossy else 0
        is_lit = values != picture.maximum if picture.inverted else abs(values) > black
        lit: np.ndarray = np.asarray(is_lit).max(axis=2)
        return np.ascontiguousarray(lit if picture.alpha is None else lit & (picture.alpha > 0))


def has_pages(path: PathLike) -> bool:
    """Return whether a file holds a sequence of pictures."""
    with _pages(path) as pages:
        return len(list(islice(pages, 2))) > 1


def read_lone(path: PathLike, depth: Depth, threads: int) -> np.ndarray:
    """Return the picture of a file that must have no other."""
    with _pages(path, threads) as pages:
        pixels = to_bytes(next(pages)(), depth.afresh())
        if next(pages, None):
            raise ValueError("it holds several pictures, where one is expected; give such a file by name")
        return pixels


def read_pages(path: PathLike, depth: Depth, threads: int) -> Iterator[np.ndarray]:
    """Yield each picture of a file, as `read_image` gives the first."""
    with _pages(path, threads) as pages:
        for page in pages:
            yield to_bytes(page(), depth)
