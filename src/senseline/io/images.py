"""Image files, decoded by Pillow."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from senseline import limits
from senseline.files import PathLike
from senseline.io.errors import reading
from senseline.io.grey import Depth, to_grey

#: What counts as an image in a folder. A file named directly may be anything that Pillow reads.
SUFFIXES = {
    ".apng", ".avif", ".bmp", ".gif", ".j2k", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg",
    ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp",
}  # fmt: skip
_OTHER_BYTE = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}


@contextmanager
def _opened(path: PathLike, page: int = 0) -> Iterator[ImageFile.ImageFile]:
    """The file with its header read and its size checked, but no pixel decoded."""
    try:
        with Path(path).open("rb") as file, Image.open(file) as image:
            limits.check_size(*image.size)
            if page:
                image.seek(page)
                limits.check_size(*image.size)
            yield image
    except Image.DecompressionBombError as error:
        raise ValueError(f"the image is {limits.TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        raise ValueError("it is not an image in a known format") from error


def _upright(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _deep_colour(image: ImageFile.ImageFile, path: PathLike, page: int) -> np.ndarray | None:
    """The 16-bit samples of a colour file, or None for any other.

    Pillow keeps only the high byte of those, so the file is decoded again with the bytes swapped.
    """
    args = image.tile[0].args if image.tile else None
    args = args if isinstance(args, tuple) else (args,)
    layout = "RGB;16B" if image.format == "PPM" and args == ("RGB", 65535) else str(args[0])
    channels, _, order = layout.partition(";")
    if channels not in {"RGB", "RGBA", "RGBX", "LA"} or order not in _OTHER_BYTE:
        return None

    def decode(rawmode: str) -> np.ndarray:
        with _opened(path, page) as again:
            again.tile = [
                tile._replace(codec_name="raw", args=rawmode)
                if tile.codec_name == "ppm"
                else tile._replace(
                    args=(rawmode, *tile.args[1:]) if isinstance(tile.args, tuple) else rawmode
                )
                for tile in again.tile
            ]
            return np.asarray(_upright(again), np.uint16)

    if channels == "LA":  # its four bytes fit one 8-bit RGBA pixel
        pixels = decode("RGBA")
        return pixels[..., 0] << 8 | pixels[..., 1]
    return (decode(layout) << 8 | decode(f"{channels};{_OTHER_BYTE[order]}"))[..., :3]


def _samples(image: ImageFile.ImageFile, path: PathLike, page: int) -> np.ndarray | Image.Image:
    """The upright picture: a uint16 array for a file of over 8 bits, else a Pillow image."""
    if (deep := _deep_colour(image, path, page)) is not None:
        return deep
    if not _upright(image).mode.startswith(("I", "F")):
        return image
    samples = np.asarray(image)
    if image.mode == "F" or samples.min() < 0 or samples.max() > 65535:
        raise ValueError("it holds floating-point, negative or 32-bit values; save it with 8 or 16 bits")
    return samples.astype(np.uint16)


def _picture(image: ImageFile.ImageFile, path: PathLike, page: int, depth: Depth) -> Image.Image:
    samples = _samples(image, path, page)
    return Image.fromarray(depth.to_bytes(samples)) if isinstance(samples, np.ndarray) else samples


def read_image(path: PathLike, *, bits: int | None = None, colour: bool = False) -> np.ndarray:
    """Return an image file as a 2-D uint8 array, turned upright by its EXIF orientation.

    With `colour` it is (height, width, 3) RGB instead; otherwise colour becomes grey as by `to_grey`.
    A 16-bit file gives the top 8 of its `bits` bits: all 16
    by default, but a file whose values suggest fewer is refused until `bits` says how many.
    """
    depth = Depth(bits)
    with reading(path), _opened(path) as image:
        picture = _picture(image, path, 0, depth)
        return np.array(picture.convert("RGBA").convert("RGB")) if colour else to_grey(picture)


def read_mask(path: PathLike) -> np.ndarray:
    """Return a mask file as booleans: true where it is neither black nor wholly transparent.

    A JPEG's black is not exact, so there the darker half of the range counts as black.
    """
    with reading(path), _opened(path) as image:
        samples = _samples(image, path, 0)
        if isinstance(samples, np.ndarray):
            return np.atleast_3d(samples).max(axis=2) > 0
        rgba = np.asarray(samples.convert("RGBA"))
        black = 127 if image.format == "JPEG" else 0
        return (rgba[..., :3].max(axis=2) > black) & (rgba[..., 3] > 0)


def has_pages(path: PathLike) -> bool:
    """Whether a file holds a sequence of pictures. The extra ones in a phone's JPEG are only previews."""
    with reading(path), _opened(path) as image:
        return image.format not in {"MPO", "PSD"} and getattr(image, "is_animated", False)


def read_pages(path: PathLike, depth: Depth) -> Iterator[np.ndarray]:
    """Each picture of a multi-page or animated file, as by `read_image`."""
    with reading(path), _opened(path) as image:
        for page in range(getattr(image, "n_frames", 1)):
            image.seek(page)
            limits.check_size(*image.size)
            yield to_grey(_picture(image, path, page, depth))
