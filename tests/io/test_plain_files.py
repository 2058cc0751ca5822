"""The quick ways to read JPEG, PGM and PPM give what Pillow and OpenCV give."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from support import noise, photo, python

from senseline import io
from senseline.io.images import compiler
from senseline.io.images.decoders import pillow

COLOUR = np.dstack([photo(50, 70), photo(50, 70)[::-1], noise(50, 70) // 4])


@pytest.fixture(params=[True, False], ids=["compiled", "plain"], autouse=True)
def either_way(request, monkeypatch):
    monkeypatch.setattr(compiler, "is_worthwhile", lambda size: request.param)


def by_pillow(path):
    with Image.open(path) as image:
        return cv2.cvtColor(np.array(ImageOps.exif_transpose(image).convert("RGB")), cv2.COLOR_RGB2GRAY)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize(
    "options",
    [{}, {"subsampling": 0}, {"subsampling": 1}, {"progressive": True}, {"keep_rgb": True}],
    ids=str,
)
def test_every_kind_of_jpeg_gives_pillows_pixels(tmp_path, mode, options):
    exif = Image.Exif()
    for exif[0x0112] in (1, 6):
        Image.fromarray(COLOUR).convert(mode).save(tmp_path / "a.jpg", exif=exif, **options)
        pixels = io.read_image(tmp_path / "a.jpg")
        np.testing.assert_array_equal(pixels, by_pillow(tmp_path / "a.jpg"), strict=True)
        assert pixels.flags.c_contiguous and pixels.flags.writeable


def test_a_jpeg_that_is_cut_off_is_refused_and_other_damage_is_judged_as_by_pillow(tmp_path, capfd):
    Image.fromarray(COLOUR).save(path := tmp_path / "a.jpg")
    whole = path.read_bytes()
    for length in range(3, len(whole) - 20, 97):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cannot read"):
            io.read_image(path)
    for at in range(700, len(whole) - 2, 53):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        try:
            expected = by_pillow(path)
        except OSError:
            continue
        np.testing.assert_array_equal(io.read_image(path), expected)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("header", ["P{}\n70 50\n{}\n", "P{} 70\t50 {} ", "P{}\r\n# a 1\n#\n70 50 # b\n{}\n"])
@pytest.mark.parametrize("maximum", [255, 4095, 65535])
@pytest.mark.parametrize("kind", [5, 6])
def test_plain_netpbm_files_need_no_decoder(tmp_path, monkeypatch, header, maximum, kind):
    monkeypatch.delattr(pillow, "open_image")
    pixels = COLOUR if kind == 6 else COLOUR[..., 0]
    stored = pixels if maximum == 255 else (pixels.astype(int) << maximum.bit_length() - 8 | 3).astype(">u2")
    (tmp_path / "a.pnm").write_bytes(header.format(kind, maximum).encode() + stored.tobytes())
    found = io.read_image(tmp_path / "a.pnm")
    np.testing.assert_array_equal(found, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if kind == 6 else pixels)
    assert found.flags.writeable


def test_the_compiler_is_imported_once_enough_has_been_read_to_repay_it(tmp_path):
    Image.new("RGB", (2000, 2000)).save(tmp_path / "a.jpg")
    code = "for _ in range(6): io.read_image('a.jpg'); print('numba' in sys.modules)"
    said = python("-c", f"import sys; from senseline import io\n{code}", cwd=tmp_path).stdout.split()
    assert (said[0], said[-1]) == ("False", "True")
