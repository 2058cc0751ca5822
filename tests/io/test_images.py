import struct
import zlib

import cv2
import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image
from support import guarded, noise, photo, python

from senseline import io

COLOUR = skimage.data.astronaut()[:90, :120]


def grey(rgb):
    return cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2GRAY)


def test_a_kernel_compiled_for_plain_rgb_also_takes_views(tmp_path):
    code = "import numpy as np; from senseline import io; rgb = np.full((2, 3, 3), 9, 'u1'); io.to_grey(rgb)"
    done = python("-c", f"{code}; print(io.to_grey(rgb[:, 1:]).tolist())", NUMBA_CACHE_DIR=str(tmp_path))
    assert done.stdout == "[[9, 9], [9, 9]]\n"


def test_every_colour_becomes_opencvs_grey():
    colours = np.arange(2**24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)
    np.testing.assert_array_equal(io.to_grey(colours), grey(colours))


@pytest.mark.parametrize("width", [1, 2, 17, 18, 19, 33, 34, 35, 65, 66, 67, 200])
@pytest.mark.parametrize("channels", [3, 4])
def test_any_view_of_colours_becomes_opencvs_grey(width, channels):
    pixels = guarded(np.random.default_rng(width).integers(0, 256, (5, width, channels), np.uint8))
    views = (
        pixels,
        pixels[..., 2::-1],
        pixels[..., :-4:-1],
        pixels[::-2, width // 3 :],
        pixels[:, ::-1, 2::-1],
    )
    for view in (*views, np.asfortranarray(pixels), np.broadcast_to(pixels[:1, :1, :1], pixels.shape)):
        np.testing.assert_array_equal(io.to_grey(view), grey(np.ascontiguousarray(view)), strict=True)
    assert io.to_grey(pixels[:0]).shape == (0, width)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *((mode, "png") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        *((mode, "tif") for mode in ("L", "P", "RGB", "CMYK")),
        *(("RGB", suffix) for suffix in ("bmp", "ppm", "jpg", "webp", "gif")),
        ("CMYK", "jpg"),
    ],
)
def test_kinds_of_file(tmp_path, mode, suffix):
    picture, path = Image.fromarray(COLOUR).convert(mode), tmp_path / f"é picture.{suffix}"
    if "A" in mode:
        picture.putalpha(Image.fromarray(noise(90, 120)))
    picture.save(path)
    with Image.open(path) as saved:
        np.testing.assert_array_equal(io.read_image(path), grey(saved.convert("RGB")), strict=True)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_as_opencv_applies_it(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    blocks = Image.fromarray(np.kron(noise(3, 5), np.ones((8, 8), np.uint8)))
    blocks.save(tmp_path / f"ours.{suffix}", exif=exif)
    blocks.save(tmp_path / "theirs.jpg", exif=exif, quality=100)
    expected = cv2.imread(str(tmp_path / "theirs.jpg"), cv2.IMREAD_GRAYSCALE)
    np.testing.assert_allclose(io.read_image(tmp_path / f"ours.{suffix}"), expected, atol=1)


@pytest.mark.parametrize("suffix", ["png", "tif", "pnm"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("picture", [photo(90, 120), COLOUR], ids=["grey", "colour"])
def test_16_bit_files(tmp_path, picture, bits, suffix):
    path, expected = tmp_path / f"deep.{suffix}", picture if picture.ndim == 2 else grey(picture)
    deep = picture.astype(np.uint16) << (bits - 8) | (1 << (bits - 8)) - 1
    cv2.imwrite(str(path), deep if deep.ndim == 2 else deep[..., ::-1])
    np.testing.assert_array_equal(io.read_image(path, bits=bits), expected, strict=True)
    if bits == 16:
        np.testing.assert_array_equal(io.read_image(path), expected)
    else:
        with pytest.raises(ValueError, match=f"bits={bits}"):
            io.read_image(path)
    if bits > 8:
        with pytest.raises(ValueError, match=f"it needs {bits}"):
            io.read_image(path, bits=bits - 1)


@pytest.mark.parametrize("byteorder", "<>")
def test_16_bit_tiff_in_either_byte_order(tmp_path, byteorder):
    tifffile.imwrite(tmp_path / "deep.tif", photo(40, 50).astype(np.uint16) << 4, byteorder=byteorder)
    np.testing.assert_array_equal(io.read_image(tmp_path / "deep.tif", bits=12), photo(40, 50))


def test_a_black_16_bit_file_is_blank_and_a_float_one_is_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "black.png"), np.zeros((9, 9), np.uint16))
    assert not io.read_image(tmp_path / "black.png").any()
    tifffile.imwrite(tmp_path / "float.tif", np.ones((9, 9), np.float32))
    with pytest.raises(ValueError, match="floating-point"):
        io.read_image(tmp_path / "float.tif")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("size", [(70_000, 10), (13_000, 13_000), (60_000, 60_000)])
def test_the_size_limit_is_applied_before_decoding(tmp_path, size):
    Image.new("L", (1, 1)).save(tmp_path / "huge.png")
    data = (tmp_path / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", *size) + data[24:29]  # it promises pixels that are not there
    (tmp_path / "huge.png").write_bytes(
        data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    )
    with pytest.raises(ValueError, match="over the limit"):
        io.read_image(tmp_path / "huge.png")


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp", "pgm"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_a_cut_off_file_is_an_error_that_names_it(tmp_path, suffix, kept):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(photo(90, 120)).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"cannot read .*cut.{suffix}"):
        io.read_image(path)


def test_masks(tmp_path):
    allowed = np.kron(noise(5, 7, values=[0, 1]), np.ones((5, 5), np.uint8))
    white = np.full_like(allowed, 255)
    masks = {
        "ones.png": allowed,
        "deep.png": allowed.astype(np.uint16),
        "blue.png": np.dstack([0 * allowed, 0 * allowed, allowed]),
        "erased.png": np.dstack([white, white, white, allowed * 255]),
        "lossy.jpg": allowed * 255,
    }
    for name, pixels in masks.items():
        Image.fromarray(pixels).save(tmp_path / name)
        np.testing.assert_array_equal(io.read_mask(tmp_path / name), allowed > 0, err_msg=name)
