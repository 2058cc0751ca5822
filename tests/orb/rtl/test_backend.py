import numpy as np
import pytest
from support import assert_same_corners, needs_compiler, noise, photo

from senseline import orb
from senseline.orb.rtl import FastCore, FrontendCore, MomentsCore


@needs_compiler
@pytest.mark.parametrize(
    ("image", "options"),
    [
        (photo(480, 752), {}),
        (noise(7, 7).T, {"threshold": 0}),
        (np.zeros((50, 50), np.uint8), {}),
        (noise(20, 2500), {"threshold": 0, "arc": 16, "nms": False}),
    ],
)
def test_fast(image, options):
    assert_same_corners(orb.fast(image, **options, backend="rtl"), orb.fast(image, **options))


@needs_compiler
@pytest.mark.parametrize("count", [0, 1, 3000])
def test_moments_in_any_order_with_repeats(count):
    image, xy = noise(70, 90), np.random.default_rng(0).integers(15, (75, 55), (count, 2))
    np.testing.assert_array_equal(orb.moments(image, xy, backend="rtl"), orb.moments(image, xy), strict=True)


def test_what_has_no_hardware_says_so():
    with pytest.raises(ValueError, match=r"rtl back end has no orb\.StereoExtractor"):
        orb.StereoExtractor(40, 400, backend="rtl")
    with pytest.raises(ValueError, match="rtl back end has no"):
        orb.match(noise(2, 32), noise(2, 32), backend="rtl")


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        (FastCore, {"pixels_per_clock": 3}),
        (FastCore, {"pixels_per_clock": 2.0}),
        (FastCore, {"max_width": 6}),
        (FastCore, {"max_width": 65_536}),
        (FastCore, {"arc": 8}),
        (FastCore, {"arc": 17}),
        (FastCore, {"window": 8}),
        (FastCore, {"window": 17}),
        (MomentsCore, {"pixels_per_clock": 2}),
        (FrontendCore, {"pixels_per_clock": 2}),
        (FrontendCore, {"max_width": 30}),
    ],
)
def test_impossible_parameters_are_refused(kind, parameters):
    with pytest.raises((TypeError, ValueError), match=next(iter(parameters))):
        kind(**parameters)
