"""The formats that Pillow opens. Where it would drop bits or be slow, another library decodes the samples."""

import re
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from senseline._base import limits
from senseline.io.images import compiler
from senseline.io.images.bit_depth import Samples
from senseline.io.images.decoders.pictures import ORIENTATION_TAG, Page, Picture, upright

_PNG_DEPTH_AT = 24
_JPEG_END = b"\xff\xd9"
_LONGEST_NETPBM_HEADER = 4096
_JPEG_2000_SIZE_MARKER, _JPEG_2000_PRECISION_AT = b"\xff\x4f\xff\x51", 42


def open_image(file: BinaryIO) -> Image.Image:
    """Read a file's header, and no pixel."""
    try:
        return Image.open(file)
    except Image.DecompressionBombError as error:
        raise ValueError(f"the image is {limits.TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        raise ValueError("it is not an image in a known format") from error


def _require_rows(image: Image.Image) -> None:
    """Refuse a PNG file whose data ends early, where Pillow leaves the rest black and libpng objects."""
    file: Any = getattr(image, "fp", None)  # Pillow lets go of it once the pixels are loaded.
    last_row = image.crop((0, image.height - 1, image.width, image.height))
    if image.info.get("interlace") or not any(last_row.tobytes()):
        import imagecodecs

        try:
            imagecodecs.png_decode(_bytes(file))
        except imagecodecs.PngError as error:
            raise ValueError(f"its rows are damaged or incomplete ({error})") from error


def decode(image: Image.Image, page: int) -> Picture:
    """Return one picture of an opened file."""
    if page:
        image.seek(page)
    limits.check_size(*image.size)
    if image.format == "PNG" and not page:
        _require_rows(image)
    ImageOps.exif_transpose(image, in_place=True)
    return Samples(np.asarray(image)) if image.mode.startswith(("I", "F")) else image


def _bytes(file: BinaryIO, count: int = -1, start: int = 0) -> bytes:
    file.seek(start)
    return file.read(count)


def _png(image: Image.Image, file: BinaryIO) -> list[Page]:
    if image.mode.startswith("I") or _bytes(file, _PNG_DEPTH_AT + 1)[-1] != 16:
        return []
    import imagecodecs

    def page(index: int) -> Picture:
        data = _bytes(file)
        pixels = imagecodecs.apng_decode(data, index) if len(numbers) > 1 else imagecodecs.png_decode(data)
        orientation = image.getexif().get(ORIENTATION_TAG, 1) if b"eXIf" in data else 1
        return Samples.of(upright(pixels, orientation))

    numbers = _page_numbers(image)
    return [partial(page, index) for index in numbers]


def _jpeg_2000(image: Image.Image, file: BinaryIO) -> list[Page]:
    data = _bytes(file)
    precision = data[data.index(_JPEG_2000_SIZE_MARKER) + _JPEG_2000_PRECISION_AT]
    if precision < 8:  # The byte holds the bits less one, and has 128 added for signed samples.
        return []
    import imagecodecs

    return [lambda: Samples.of(imagecodecs.jpeg2k_decode(data, numthreads=1), (2 << precision % 128) - 1)]


def _avif(image: Image.Image, file: BinaryIO) -> list[Page]:
    """Return the pages of an AVIF file if it has over 8 bits, and otherwise none.

    The AV1 configuration box has a flag for over 8 bits, and one for 12 as opposed to 10.
    """
    data = _bytes(file)
    if not (flags := data[data.index(b"av1C") + 6]) & 0x40:
        return []
    import imagecodecs

    def page(index: int) -> Picture:
        pixels = upright(
            imagecodecs.avif_decode(data, index, numthreads=1), image.getexif().get(ORIENTATION_TAG, 1)
        )
        return Samples.of(pixels, 4095 if flags & 0x20 else 1023)

    return [partial(page, index) for index in _page_numbers(image)]


def _netpbm(image: Image.Image, file: BinaryIO) -> list[Page]:
    """Return the pages of a Netpbm file, or none if Pillow alone can read it.

    A file may hold several pictures, each with its own header.
    """
    size, shallow = file.seek(0, 2), image.width * image.height * len(image.mode)
    if image.mode in {"1", "F"} or (image.mode != "I" and size < shallow + min(shallow, 64)):
        return []
    from netpbmfile import NetpbmFile

    def page(start: int, stop: int, maximum: int) -> Picture:
        content = BytesIO(_bytes(file, stop - start, start))
        if maximum < 256:
            return decode(open_image(content), 0)
        return Samples.of(NetpbmFile(content).asarray(), maximum)

    found, start = list[Page](), 0
    while magic := re.match(rb"\s*(P[2356])\s", head := _bytes(file, _LONGEST_NETPBM_HEADER, start)):
        start, header = start + magic.start(1), NetpbmFile(BytesIO(head[magic.start(1) :]))
        limits.check_size(header.width, header.height)
        length = header.width * header.height * header.depth * header.dtype.itemsize
        stop = start + header.dataoffset + length if magic[1] in {b"P5", b"P6"} else size
        if stop > size:
            raise ValueError("it is cut off")
        found.append(partial(page, start, stop, header.maxval))
        start = stop
    return found


def _jpeg(image: Image.Image, file: BinaryIO) -> list[Page]:
    """Return the page of a whole JPEG file, if the same decoder can give it as an array in less time."""
    if image.mode != "L" and not (
        image.mode == "RGB" and compiler.is_worthwhile(3 * image.width * image.height)
    ):
        return []
    import imagecodecs

    def page() -> Picture:
        if (data := _bytes(file)).endswith(_JPEG_END):  # Only Pillow notices if a file is cut off.
            with suppress(imagecodecs.Jpeg8Error):
                pixels = imagecodecs.jpeg8_decode(data)
                return Samples(upright(pixels, image.getexif().get(ORIENTATION_TAG, 1)), is_lossy=True)
        return decode(image, 0)

    return [page]


def _refuse_deep(image: Image.Image, file: BinaryIO) -> list[Page]:
    """Refuse SGI and FITS files of over 8 bits.

    Pillow keeps only the top byte of 16-bit SGI, and ignores the byte order and the scaling of FITS.
    """
    if _bytes(file, 4)[3] == 2 if image.format == "SGI" else image.mode != "L":
        raise ValueError(f"{image.format} files of over 8 bits are not supported; save it as TIFF or PNG")
    return []


#: For each format that Pillow may not suit, a function that returns the file's pages, or none to leave it be.
_OTHER_DECODERS: dict[str | None, Callable[[Image.Image, BinaryIO], list[Page]]] = {
    "JPEG": _jpeg,
    "PNG": _png,
    "JPEG2000": _jpeg_2000,
    "AVIF": _avif,
    "PPM": _netpbm,
    "SGI": _refuse_deep,
    "FITS": _refuse_deep,
}


def _page_numbers(image: Image.Image) -> range:
    """Return the numbers of the pages that are pictures.

    The further pages of a phone's JPEG are previews, and those of a Photoshop file are its layers.
    """
    count = 1 if image.format in {"MPO", "PSD"} else getattr(image, "n_frames", 1)
    # An animated PNG may begin with a still for viewers that cannot animate, which is not one of its frames.
    return range(bool(image.info.get("default_image")), count)


def pages(file: BinaryIO) -> Generator[Page, None, None]:
    """Yield a function that decodes each picture."""
    with open_image(file) as image:
        limits.check_size(*image.size)
        other = _OTHER_DECODERS.get(image.format)
        yield from (other and other(image, file)) or (
            partial(decode, image, page) for page in _page_numbers(image)
        )
