from itertools import product

import cv2
import numpy as np
import pytest
from skimage.draw import circle_perimeter
from support import assert_same_corners, noise, outside, photo

from senseline import io, orb
from senseline.orb.common.constants import ring

WINDOWS = range(3, 16, 2)
backends = pytest.mark.parametrize("backend", ["cpu", "reference"])


def assert_equals_opencv(image, threshold, nms, backend):
    expected = cv2.FastFeatureDetector_create(threshold, nms).detect(image)
    corners = orb.fast(image, threshold, nms=nms, backend=backend)
    assert corners.xy.tolist() == [list(point.pt) for point in expected]
    if nms:  # without it OpenCV computes no score
        assert corners.score.tolist() == [point.response for point in expected]


@backends
@pytest.mark.parametrize("nms", [True, False])
@pytest.mark.parametrize("threshold", [0, 1, 7, 20, 100, 127])
def test_equals_opencv(backend, threshold, nms):
    for image in (photo(150, 201), noise(70, 131), noise(70, 131, values=[0, 1, 2, 255])):
        assert_equals_opencv(image, threshold, nms, backend)


@pytest.mark.parametrize("path", outside("orb/images/*.png"))
def test_equals_opencv_on_real_frames(path):
    assert_equals_opencv(io.read_image(path), 20, True, "cpu")


@pytest.mark.parametrize("window", WINDOWS[1:])
def test_the_ring_is_bresenhams_circle_clockwise_from_above(window):
    pixels = np.array(ring(window))
    assert set(ring(window)) == set(zip(*circle_perimeter(0, 0, window // 2), strict=True))
    assert pixels[:2].tolist() == [[0, -(window // 2)], [1, -(window // 2)]]
    assert abs(pixels - np.roll(pixels, 1, axis=0)).max() == 1


@backends
@pytest.mark.parametrize("window", WINDOWS)
def test_an_arc_counts_wherever_it_starts_and_a_shorter_one_does_not(backend, window):
    pixels, radius = ring(window), window // 2
    arcs = range(len(pixels) // 2 + 1, len(pixels) + 1, 3)
    for arc, start, (centre, value) in product(arcs, range(len(pixels)), [(100, 160), (255, 0)]):
        for length, scores in ((arc, [abs(value - centre) - 1]), (arc - 1, [])):
            patch = np.full((window, window), centre, np.uint8)
            for x, y in (pixels * 2)[start : start + length]:
                patch[radius + y, radius + x] = value
            assert orb.fast(patch, 20, arc, window, backend=backend).score.tolist() == scores


@pytest.mark.parametrize("window", WINDOWS)
def test_every_arc_equals_the_reference(window):
    image = np.vstack([photo(40, 150), noise(20, 150, values=[0, 128, 255])])
    for arc in range(len(ring(window)) // 2 + 1, len(ring(window)) + 1):
        options = {
            "threshold": [0, 5, 127, 128, 254][arc % 5],
            "arc": arc,
            "window": window,
            "nms": arc % 3 > 0,
        }
        assert_same_corners(orb.fast(image, **options), orb.fast(image, **options, backend="reference"))


@pytest.mark.parametrize("width", [1, 6, 7, 8, 21, 22, 23, 37, 38, 39, 69, 70, 71, 133, 134, 135])
def test_sizes_around_each_vector_and_band(width):
    for height in (1, 7, 8, 37, 38, 39, 40, 71):
        image = noise(height, width, seed=height)
        assert_same_corners(orb.fast(image), orb.fast(image, backend="reference"))


def test_the_score_is_the_largest_threshold_that_keeps_a_corner():
    image = photo(120, 120)
    every = orb.fast(image, 0, nms=False)
    for threshold in (1, 30, 128, 255):
        kept = orb.fast(image, threshold, nms=False)
        np.testing.assert_array_equal(kept.xy, every.xy[every.score >= threshold])


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_stripes_of_a_large_image_join_without_a_seam(threads):
    image = photo(2100, 2050)
    expected = cv2.KeyPoint_convert(cv2.FastFeatureDetector_create(20).detect(image))
    np.testing.assert_array_equal(orb.fast(image, threads=threads).xy, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arc": 8}, "from 9 to 16"),
        ({"arc": 17}, "from 9 to 16"),
        ({"window": 8}, "odd"),
        ({"window": 17}, "from 3 to 15"),
        ({"threshold": 256}, "from 0 to 255"),
        ({"threshold": 20.0}, "integer"),
        ({"threads": 0}, "threads"),
        ({"backend": "gpu"}, "no back end 'gpu'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        orb.fast(photo(30, 30), **options)
