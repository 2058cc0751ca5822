"""Files of over 8 bits, stacks and previews. Each is written from a known picture."""

import struct
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image, ImageOps
from support import noise, photo

from senseline import io

GREY, COLOUR = photo(90, 120), skimage.data.astronaut()[:90, :120]
DEEP = GREY.astype(np.uint16)
STACK = np.stack([np.roll(GREY, shift, 1) for shift in range(5)])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_reads(name, expected, **how):
    np.testing.assert_array_equal(list(io.read_frames(name, **how)), expected, strict=True)


def assert_refused(name, message, **how):
    with pytest.raises(ValueError, match=f"cannot read {name}: .*{message}"):
        list(io.read_frames(name, **how))


def shorten(name, share):
    with Path(name).open("r+b") as file:
        file.truncate(int(share * file.seek(0, 2)))


@pytest.mark.parametrize(
    "layout", [{}, {"compression": "lzw", "predictor": True}, {"tile": (32, 32)}, {"bigtiff": True}]
)
@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2"])
def test_colour_tiff_in_every_layout(layout, planes, dtype):
    values = (COLOUR.astype(int) * (1 if dtype == "u1" else 256)).astype(dtype)
    values = values if planes == "contig" else values.transpose(2, 0, 1)
    tifffile.imwrite("a.tif", values, photometric="rgb", planarconfig=planes, **layout)
    np.testing.assert_array_equal(io.read_image("a.tif", colour=True), COLOUR)
    assert_reads("a.tif", cv2.cvtColor(COLOUR, cv2.COLOR_RGB2GRAY)[None])


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_white_is_zero(bits):
    inverse = ((1 << bits) - 1 - (DEEP << bits - 8)).astype("u1" if bits == 8 else "u2")
    tifffile.imwrite("a.tif", inverse, photometric="miniswhite")
    assert_reads("a.tif", GREY[None], bits=12 if bits == 12 else None)
    if bits != 12:
        np.testing.assert_array_equal(io.read_mask("a.tif"), GREY > 0)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_files_are_turned_upright(orientation):
    shown = Image.fromarray(COLOUR)
    shown.getexif()[274] = orientation
    tags = [(274, "H", 1, orientation)]
    tifffile.imwrite("a.tif", COLOUR.astype(np.uint16) << 8, photometric="rgb", extratags=tags)
    np.testing.assert_array_equal(io.read_image("a.tif", colour=True), ImageOps.exif_transpose(shown))


@pytest.mark.parametrize("picture", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("suffix", ["jp2", "j2k", "pnm"])
def test_a_stated_depth_needs_no_option(picture, bits, suffix):
    values = picture.astype(np.uint16) << bits - 8
    head = f"P{5 + (picture.ndim == 3)} 120 90 {2**bits - 1}\n".encode()
    with Path(f"a.{suffix}").open("wb") as file:
        if suffix == "pnm":
            file.write(head + values.astype(">u2").tobytes())
        else:
            file.write(
                imagecodecs.jpeg2k_encode(values, codecformat=suffix, bitspersample=bits, reversible=True)
            )
    for given in (None, bits):
        np.testing.assert_array_equal(
            io.read_image(f"a.{suffix}", bits=given, colour=picture.ndim == 3), picture
        )


def test_grey_with_alpha_of_16_bits():
    opacity = noise(90, 120, values=[0, 255]).astype(np.uint16)
    imagecodecs.imwrite("a.png", np.dstack([DEEP << 4 | 1, opacity]))
    assert_reads("a.png", GREY[None], bits=12)
    np.testing.assert_array_equal(io.read_mask("a.png"), opacity > 0)


@pytest.mark.parametrize(
    ("values", "limits", "kind"),
    [
        ((GREY.astype(int) - 128).astype(np.int8), (-128, 127), "signed"),
        ((GREY.astype(int) * 100 - 9000).astype(np.int16), (-9000, 16500), "signed"),
        (GREY.astype(np.int16) * 128, (0, 255 * 128), "signed"),
        (GREY.astype(np.uint32) * 1000, (0, 255_000), "32-bit"),
        (GREY.astype(np.float32) / 255, (0, 1), "floating-point"),
    ],
)
def test_values_with_no_black_and_white_need_a_range(values, limits, kind):
    tifffile.imwrite("a.tif", values)
    assert_refused("a.tif", f"{kind} values.*range=")
    assert_reads("a.tif", GREY[None], range=limits)


def test_hot_pixels_do_not_hide_a_shallow_camera():
    values = DEEP << 4
    values[5, 5], values[9, 70] = 65535, 40000
    Image.fromarray(values).save("a.png")
    assert_refused("a.png", "bits=12.*range=")
    assert_reads("a.png", np.where(values > 4095, 255, GREY)[None], bits=12)


@pytest.mark.parametrize("border", [None, 0, 65535])
def test_a_thermal_cameras_narrow_range(border):
    values, expected = 29000 + DEEP * 7, GREY.copy()
    if border is not None:
        values[:9], expected[:9] = border, min(border, 255)
    Image.fromarray(values).save("a.png")
    assert_refused("a.png", "flatten.*range=.*bits=16")
    assert_reads("a.png", expected[None], range=(29000, 29000 + 255 * 7))
    assert_reads("a.png", (values >> 8).astype(np.uint8)[None], bits=16)


def test_a_dull_picture_that_was_widened_from_8_bits_is_accepted():
    Image.fromarray((100 + DEEP // 32) * 257).save("a.png")
    assert_reads("a.png", 100 + GREY[None] // 32)


def test_a_range_applies_to_8_bits_too_and_must_make_sense():
    Image.fromarray(GREY).save("a.png")
    assert_reads("a.png", np.minimum(DEEP * 3, 255).astype(np.uint8)[None], range=(0, 85))
    assert_refused("a.png", "lie outside", range=(1000, 2000))
    for how in ({"range": (5, 5)}, {"range": (0, np.inf)}, {"range": (0, 1), "bits": 12}):
        with pytest.raises(ValueError, match="range="):
            io.read_image("a.png", **how)


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"truncate": True},
        {"ome": True},
        {"volumetric": True, "tile": (16, 16)},
    ],
    ids=str,
)
def test_every_picture_of_a_stack_or_none(how):
    tifffile.imwrite("a.tif", STACK.astype(np.uint16) << 8, photometric="minisblack", **how)
    assert_reads("a.tif", STACK)
    shorten("a.tif", 0.7)
    assert_refused("a.tif", "")


def test_pictures_one_after_another_in_a_pgm_file():
    with Path("a.pgm").open("wb") as file:
        file.writelines(b"P5\n120 90\n255\n" + frame.tobytes() for frame in STACK)
    assert_reads("a.pgm", STACK)


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (1, 0, 1, 0, 4)])
@pytest.mark.parametrize("palette", [False, True])
def test_previews_and_masks_are_not_frames(order, palette):
    how = {"colormap": np.tile(np.arange(256, dtype=np.uint16) * 257, (3, 1))} if palette else {}
    with tifffile.TiffWriter("a.tif") as file:
        for kind in order:
            file.write(
                {0: GREY, 1: GREY[::4, ::4], 4: GREY > 9}[kind], subfiletype=kind, **({} if kind else how)
            )
    assert_reads("a.tif", np.stack([GREY] * order.count(0)))


def test_the_picture_under_a_preview_is_found_unless_it_is_raw():
    for name, photometric in (("a.tif", 1), ("a.dng", 32803)):
        with tifffile.TiffWriter(name) as file:
            file.write(COLOUR[::2, ::2], photometric="rgb", subfiletype=1, subifds=1)
            file.write(DEEP << 8, photometric=photometric)
    assert_reads("a.tif", GREY[None])
    assert_refused("a.dng", "raw file")


def test_an_animations_still_for_old_viewers_is_not_a_frame():
    frames = list(map(Image.fromarray, STACK))
    Image.new("L", (120, 90)).save("a.png", save_all=True, default_image=True, append_images=frames)
    assert_reads("a.png", STACK)


def test_a_deep_animation():
    values = np.stack([STACK] * 3, -1).astype(np.uint16) << 4
    with Path("a.png").open("wb") as file:
        file.write(imagecodecs.apng_encode(values))
    assert_reads("a.png", STACK, bits=12)


def test_what_cannot_be_read_rightly_is_refused_by_name():
    tifffile.imwrite("bands.tif", STACK, photometric="minisblack", planarconfig="separate")
    assert_refused("bands.tif", "5 bands")
    tifffile.imwrite("ink.tif", np.dstack([DEEP] * 4), photometric="separated")
    assert_refused("ink.tif", "SEPARATED")
    with Path("a.sgi").open("wb") as file:
        file.write(struct.pack(">hbbHHHH", 474, 0, 2, 2, 120, 90, 1).ljust(512, b"\0") + DEEP.tobytes())
    assert_refused("a.sgi", "SGI")


def test_deep_avif():
    Path("a.avif").write_bytes(imagecodecs.avif_encode(2000 + DEEP, level=100, bitspersample=12))
    assert_refused("a.avif", "flatten")
    assert_reads("a.avif", GREY[None], range=(2000, 2255))


def test_a_slides_thumbnails_a_lone_overview_and_a_palette_of_low_bytes():
    with tifffile.TiffWriter("slide.tif") as file:
        for picture in (GREY, GREY[::4, ::4]):
            file.write(picture, description="Aperio Image Library", metadata=None)
    tifffile.imwrite("overview.tif", GREY, subfiletype=1)
    tifffile.imwrite("palette.tif", ~GREY, colormap=np.tile(np.arange(255, -1, -1, np.uint16), (3, 1)))
    for name in ("slide.tif", "overview.tif", "palette.tif"):
        assert_reads(name, GREY[None])


def test_a_small_bright_patch_and_one_dead_pixel_do_not_hide_a_flat_picture():
    values = np.full((480, 752), 300, np.uint16)
    values[200:240, 300:380], values[2, 2] = np.linspace(1000, 60000, 80), 0
    Image.fromarray(values).save("a.png")
    assert_refused("a.png", "most of its values lie from 300 to 300")
