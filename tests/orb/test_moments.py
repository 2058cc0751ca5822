import ctypes
import platform

import cv2
import numba
import numpy as np
import pytest
from support import noise

from senseline import orb
from senseline.orb.common.constants import RADIANS_PER_DEGREE, disc
from senseline.orb.cpu.orientation import LANES, cos_sin
from senseline.orb.reference import descriptor
from senseline.orb.reference.orientation import angles
from senseline.simd import load, pointer, store

backends = pytest.mark.parametrize("backend", ["cpu", "reference"])


@backends
def test_equals_opencvs_moments_of_the_disc(backend):
    image = noise(40, 45)
    xy = [(x, y) for y in range(15, 25) for x in range(15, 30)]
    patches = (cv2.moments(image[y - 15 : y + 16, x - 15 : x + 16] * disc()) for x, y in xy)
    expected = [[m["m10"] - 15 * m["m00"], m["m01"] - 15 * m["m00"]] for m in patches]
    result = orb.moments(image, xy, backend=backend)
    assert result.dtype == np.int32
    assert result.tolist() == expected


@backends
def test_the_extreme_patches(backend):
    assert disc().sum() == 749
    right = np.zeros((31, 31), np.uint8)
    right[:, 16:] = 255
    found = [orb.moments(np.rot90(right, turn), [(15, 15)], backend=backend)[0].tolist() for turn in range(4)]
    assert found == [[624240, 0], [0, -624240], [-624240, 0], [0, 624240]]


def test_threads_and_empty_lists():
    image, xy = noise(100, 100), np.random.default_rng(0).integers(15, 85, (30_001, 2))
    np.testing.assert_array_equal(
        orb.moments(image, xy, threads=3), orb.moments(image, xy, backend="reference")
    )
    assert orb.moments(image, []).shape == (0, 2)


@pytest.mark.parametrize(
    "point", [(14, 20), (20, 14), (35, 20), (20, 25), (20.5, 20), (np.nan, 20), (2**32 + 20, 20)]
)
def test_a_patch_outside_the_image_or_between_pixels_is_refused(point):
    with pytest.raises(ValueError, match="xy"):
        orb.moments(noise(40, 50), [point])


def test_angles_follow_opencvs_arctangent():
    moments = np.random.default_rng(0).integers(-624240, 624241, (2000, 2))
    moments[:5] = [(0, 0), (1, 0), (0, -1), (-5, 5), (-1, 0)]
    expected = [cv2.fastAtan2(float(y), float(x)) for x, y in moments]
    np.testing.assert_allclose(angles(moments), expected, atol=1e-4)  # OpenCV may fuse its multiply-adds


@numba.njit
def vector_cos_sin(degrees, cosines, sines):
    for at in range(0, len(degrees), LANES):
        cos, sin = cos_sin(load(pointer(degrees) + at))
        store(pointer(cosines) + at, cos)
        store(pointer(sines) + at, sin)


def angles_in_degrees():
    """An even spread, and the floats on either side of each eighth of a turn, where the series change."""
    eighths = np.arange(45, 360, 45, dtype=np.float32).view(np.int32)
    near = (eighths[:, None] + np.arange(-64, 64, dtype=np.int32)).view(np.float32)
    return np.concatenate([np.linspace(0, 360, 2**17, dtype=np.float32), near.ravel()])


def test_vector_cosine_and_sine_equal_the_references():
    degrees = angles_in_degrees()
    cos, sin = np.empty((2, len(degrees)), np.float32)
    vector_cos_sin(degrees, cos, sin)
    np.testing.assert_array_equal((cos, sin), descriptor.cos_sin(degrees), strict=True)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the oracle is glibc's sincosf")
def test_cosine_and_sine_equal_glibcs():
    degrees, sincosf = angles_in_degrees(), ctypes.CDLL("libm.so.6").sincosf
    sin, cos, expected = ctypes.c_float(), ctypes.c_float(), []
    for radians in (degrees * RADIANS_PER_DEGREE).tolist():
        sincosf(ctypes.c_float(radians), ctypes.byref(sin), ctypes.byref(cos))
        expected.append((cos.value, sin.value))
    np.testing.assert_array_equal(np.column_stack(descriptor.cos_sin(degrees)), expected)
