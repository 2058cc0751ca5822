"""The fast path for plain PNG files gives what Pillow and OpenCV give, and leaves the rest to Pillow."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from support import guarded, noise, photo, python

from senseline import io
from senseline.io.images import compiler
from senseline.io.images.decoders import pillow, png_filters
from senseline.simd import WIDTH

#: The depth and the colour type, by the bytes in a pixel.
KINDS = {1: (8, 0), 2: (16, 0), 3: (8, 2)}


@pytest.fixture(params=["kernel", "libpng"])
def path(request, tmp_path, monkeypatch):
    """A name for a file, with each way of undoing the filters in turn."""
    monkeypatch.setattr(compiler, "is_worthwhile", lambda size: request.param == "kernel")
    return tmp_path / "a.png"


def chunk(name, contents=b""):
    return struct.pack(">I", len(contents)) + name + contents + struct.pack(">I", zlib.crc32(name + contents))


def png(rows, height=None, after=b"", step=1, before=b""):
    """A file of these filtered rows, whose stream is split over two chunks."""
    header = struct.pack(">IIBB3x", (rows.shape[1] - 1) // step, height or len(rows), *KINDS[step])
    stream = zlib.compress(rows.tobytes())
    parts = [chunk(b"IHDR", header), before, chunk(b"IDAT", stream[:7]), chunk(b"IDAT", stream[7:])]
    return b"".join([b"\x89PNG\r\n\x1a\n", *parts, after, chunk(b"IEND")])


def filtered(height, width, filters=range(5), values=None):
    return np.hstack([noise(height, 1, width, filters), noise(height, width, height, values)])


@pytest.mark.parametrize("step", KINDS)
def test_every_filter_at_sizes_around_a_vector(path, monkeypatch, step):
    monkeypatch.delattr(pillow, "open_image")
    sides = [1, 2, WIDTH - 1, WIDTH, WIDTH + 1, 2 * WIDTH + 3]
    for height in sides:
        for width in sides:
            size = height, width * step
            for rows in (filtered(*size), filtered(*size, [4], [0, 1, 2, 128, 255])):
                path.write_bytes(png(rows, step=step, before=chunk(b"sBIT", b"\7" * (3 if step == 3 else 1))))
                pixels, expected = (
                    io.read_image(path, bits=16),
                    cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2GRAY),
                )
                np.testing.assert_array_equal(pixels, expected, strict=True)
                assert pixels.flags.c_contiguous and pixels.flags.writeable


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize(("height", "width"), [(1, 1), (WIDTH, 1), (WIDTH + 1, WIDTH + 1), (2, WIDTH)])
def test_the_kernel_reads_only_its_room(height, width, at_end):
    rows = filtered(height, width)
    room = guarded(np.append(rows, np.zeros(2 * WIDTH, np.uint8)), at_end)[: rows.size]
    expected = cv2.imdecode(np.frombuffer(png(rows), np.uint8), 0)
    np.testing.assert_array_equal(png_filters.restore(room, height, width, 1)[..., 0], expected)


def test_both_bytes_of_a_deep_pixel_are_kept(path):
    values = noise(70, 200).view(np.uint16) >> 4
    cv2.imwrite(str(path), values)
    np.testing.assert_array_equal(io.read_image(path, bits=12), values >> 4)


def test_damage_is_judged_as_pillow_judges_it(path):
    rows = filtered(20, 30)
    whole = png(rows)
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in range(0, len(whole), 5)]
    cut = [whole[:at] for at in range(0, len(whole), 7)]
    for data in [*flipped, *cut, png(rows, 19), png(filtered(20, 30, [5]))]:
        path.write_bytes(data)
        try:
            with Image.open(path) as image:
                expected = np.array(image)
        except (OSError, SyntaxError, ValueError):
            with pytest.raises(ValueError, match=r"cannot read .*a\.png"):
                io.read_image(path)
        else:
            np.testing.assert_array_equal(io.read_image(path), expected)


@pytest.mark.parametrize(("bits", "colour", "channels"), [(8, 0, 1), (8, 2, 3), (8, 6, 4), (16, 0, 2)])
def test_missing_rows_are_refused_and_black_ones_are_not(path, bits, colour, channels):
    rows = np.pad(noise(10, 12 * channels), ((0, 2), (1, 0)))
    for height in (12, 13):
        header = chunk(b"IHDR", struct.pack(">IIBB3x", 12, height, bits, colour))
        path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND"))
        if height == 12:
            assert not io.read_image(path)[10:].any()
    with pytest.raises(ValueError, match="incomplete"):
        io.read_image(path)


def test_orientation_after_the_pixels_or_in_text(path):
    exif, rows = Image.Exif(), filtered(4, 6, [0])
    exif[0x0112] = 3
    path.write_bytes(png(rows, after=chunk(b"eXIf", exif.tobytes()[6:])))
    np.testing.assert_array_equal(io.read_image(path), rows[::-1, :0:-1])
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", '<x tiff:Orientation="3"/>')
    Image.fromarray(rows).save(path, pnginfo=text)
    np.testing.assert_array_equal(io.read_image(path), rows[::-1, ::-1])


def test_transparency_animation_colour_and_range(path):
    first, second = noise(8, 9, values=[0, 7, 200]), photo(8, 9)
    Image.fromarray(first).save(path, transparency=7)
    np.testing.assert_array_equal(io.read_mask(path), first == 200)
    Image.fromarray(first).save(path, save_all=True, append_images=[Image.fromarray(second)])
    np.testing.assert_array_equal(list(io.read_frames(path)), [first, second])
    Image.fromarray(first).save(path, dpi=(72, 72))
    np.testing.assert_array_equal(io.read_mask(path), first > 0)
    np.testing.assert_array_equal(io.read_image(path, colour=True), np.dstack([first] * 3))
    np.testing.assert_array_equal(io.read_image(path, range=(0, 7)), 255 * (first > 0))


def test_reading_an_image_does_not_import_the_compiler(tmp_path):
    Image.fromarray(photo(8, 9)).save(tmp_path / "a.png")
    code = "import sys; from senseline import io; io.read_image('a.png'); print(*sys.modules)"
    assert "numba" not in python("-c", code, cwd=tmp_path).stdout.split()
