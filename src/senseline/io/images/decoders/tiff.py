"""TIFF files, whose pages tifffile finds and, if they are grey or RGB, decodes."""

import struct
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, BinaryIO

import numpy as np

from senseline._base import limits
from senseline.io.images.bit_depth import Samples
from senseline.io.images.decoders import pillow
from senseline.io.images.decoders.pictures import ORIENTATION_TAG, Page, Picture, upright

SIGNATURES = {b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"}

_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = range(3)
_CAMERA_RAW = {32803, 34892}  # The photometric codes of a colour filter array and of linear raw.
_OLD_JPEG = 6
_RAW = "it is a camera's raw file, which has to be developed first; export it as TIFF or PNG"


def _full_size(tiff: Any) -> Iterator[Any]:
    """Yield the pages that are full-size pictures.

    A file that begins with a preview has its picture under it.
    """
    first = tiff.pages.first
    # Its further pages are unmarked.
    is_slide = first.is_svs or tiff.is_ndpi or tiff.is_bif or tiff.is_philips
    if is_slide or (first.is_reduced and not (first.subifds or first.is_dng or tiff.pages.is_multipage)):
        yield first
        return
    for page in tiff.pages:
        for candidate in [page] if not page.is_reduced else page.pages or []:
            if not (candidate.is_reduced or candidate.is_mask):
                yield candidate


def _check(page: Any, file_size: int) -> None:
    limits.check_size(page.imagewidth, page.imagelength)
    if page.photometric in _CAMERA_RAW:
        raise ValueError(_RAW)
    if page.photometric in {_WHITE_IS_ZERO, _BLACK_IS_ZERO} and page.extrasamples not in {(), (1,), (2,)}:
        raise ValueError(f"it has {page.samplesperpixel} bands; save one band, or red, green and blue")
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
    if not page.dataoffsets or max(ends) > file_size:
        raise ValueError("it is cut off")


def _samples(page: Any, plane: np.ndarray) -> Samples:
    """Return the samples of a (separate channels, height, width, interleaved channels) plane of a page."""
    channels = np.moveaxis(plane[..., 0], 0, -1) if len(plane) > 1 else plane[0]
    if page.photometric == _RGB and page.extrasamples[:1] not in {(1,), (2,)}:
        channels = channels[..., :3]  # A further band that is not opacity is no part of the picture.
    elif page.photometric != _RGB and channels.shape[2] > 2:
        raise ValueError(f"it has {channels.shape[2]} bands; save one band, or red, green and blue")
    turned = upright(channels[..., :4], page.tags.valueof(ORIENTATION_TAG, 1))
    return Samples.of(turned, (1 << page.bitspersample) - 1, page.photometric == _WHITE_IS_ZERO)


def _through_pillow(file: BinaryIO, page: Any) -> Picture:
    """Decode a page that has a palette, another colour space, or under 8 bits."""
    if page.is_subifd or np.max(page.bitspersample) > 8 or page.sampleformat != 1:
        name = getattr(page.photometric, "name", page.photometric)
        raise ValueError(f"{page.dtype} TIFF of the kind {name} is not supported; save it as grey or RGB")
    if page.colormap is not None and page.colormap.max() < 256:  # Some writers fill only the low bytes.
        colours = page.colormap.T.astype(np.uint8)[page.asarray().astype(np.uint8)]
        return Samples(upright(colours, page.tags.valueof(ORIENTATION_TAG, 1)))
    return pillow.decode(pillow.open_image(file), page.index)


def _planes(file: BinaryIO, page: Any, threads: int) -> Iterator[Page]:
    """Yield a decoder for each picture of a page. There is only one, unless the page is a volume."""
    plain = page.photometric in {_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB} and page.compression != _OLD_JPEG
    if not plain or not isinstance(page.bitspersample, int) or page.bitspersample < 8:
        yield partial(_through_pillow, file, page)
        return
    if page.size > 4 * limits.MAX_PIXELS:
        raise ValueError(f"its volume is {limits.TOO_LARGE}")
    volume = cache(partial(page.asarray, squeeze=False, maxworkers=threads))
    for depth in range(page.imagedepth):
        yield partial(lambda depth: _samples(page, volume()[:, depth]), depth)


def _unlisted(tiff: Any, page: Any) -> Iterator[Page]:
    """Yield the rest of a stack that has a directory for its first picture only, like ImageJ's large ones."""
    stated = (tiff.imagej_metadata or {}).get("images", 1)
    count = max(tiff.series[0].size // page.size, stated if page.samplesperpixel == 1 else 1)

    def read(offset: int) -> Samples:
        if not page.is_final or offset + page.nbytes > tiff.filehandle.size:
            raise ValueError("it is cut off")
        tiff.filehandle.seek(offset)
        values = tiff.filehandle.read_array(tiff.byteorder + page.dtype.char, page.size)
        return _samples(page, values.reshape(page.shaped)[:, 0])

    for index in range(1, count):
        yield partial(read, page.dataoffsets[0] + index * page.nbytes)


def _ends_whole(tiff: Any) -> bool:
    """Return whether the last directory says that it is the last. tifffile stops quietly at a broken link."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    return tiff.filehandle.read(tiff.tiff.offsetsize) == struct.pack(tiff.tiff.offsetformat, 0)


def pages(file: BinaryIO, threads: int) -> Iterator[Page]:
    """Yield a function that decodes each picture."""
    import tifffile

    if file.read(12)[8:] == b"CR\2\0":  # Canon's first page is a preview that is not marked as one.
        raise ValueError(_RAW)
    file.seek(0)
    # Without OME's metadata, no other file is opened.
    with tifffile.TiffFile(file, is_ome=False, is_mmstack=False, is_ndtiff=False, is_scanimage=False) as tiff:
        if not tiff.pages:
            raise ValueError("it is cut off or damaged")
        page = None
        for page in _full_size(tiff):
            _check(page, tiff.filehandle.size)
            yield from _planes(file, page, threads)
        if not _ends_whole(tiff):
            raise ValueError("it is cut off or damaged")
        if page is None:
            raise ValueError("it holds only previews, and no picture at full size")
        if len(tiff.pages) == 1 and not page.is_subifd:
            yield from _unlisted(tiff, page)
