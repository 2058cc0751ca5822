import numpy as np
import pytest
from support import OUTSIDE_DATA, guarded, noise, outside, photo

from senseline import io, orb
from senseline.orb.common import levels as plan
from senseline.orb.common.arrays import FeatureArrays
from senseline.orb.cpu import layout, pipeline
from senseline.orb.cpu import stereo as on_cpu
from senseline.orb.reference import stereo as specified
from senseline.simd import scratch

SHAPE, SETTINGS = (100, 200), orb.Parameters(n_levels=2, scale_factor=1.25)


def pair(height, width, shift=9):
    wide = photo(height, width + shift)
    return wide[:, :width].copy(), wide[:, shift:] // 8 * 7 + noise(height, width) // 32


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("path", outside("orb/frame/stereo_*.npz"))
def test_equals_orb_slam3(path, backend):
    recorded = np.load(path)
    names = "frame/euroc_v101_{}_rectified.png" if "euroc" in path.name else "images/kitti_{}.png"
    images = (io.read_image(OUTSIDE_DATA / "orb" / names.format(side)) for side in ("left", "right"))
    found = orb.StereoExtractor(
        *(recorded[name].item() for name in ("bf", "fx", "n_features")), backend=backend
    )(*images)
    np.testing.assert_array_equal(
        [found.u_right, found.depth], [recorded["u_right"], recorded["depth"]], strict=True
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_back_ends_agree_and_extract_what_the_extractor_does(seed):
    rng = np.random.default_rng(seed)
    left, right = (guarded(each, seed % 2) for each in pair(*rng.integers(100, 260, 2), seed))
    options = {
        "n_features": 300,
        "scale_factor": [1.2, 1.1, 2, 2.7][seed % 4],
        "lapping_area": (0, 90 * (seed % 2)),
    }
    stereo, mask = orb.StereoExtractor(40, [400, 5][seed == 7], **options), right > 20
    ours, theirs = (
        stereo(left, right, (None, mask), backend=each, threads=seed % 2 + 1) for each in ("cpu", "reference")
    )
    assert (ours.left, ours.right) == (orb.extract(left, **options), orb.extract(right, mask, **options))
    np.testing.assert_array_equal([ours.u_right, ours.depth], [theirs.u_right, theirs.depth], strict=True)
    if 0 < seed < 7:
        assert np.median(ours.depth[ours.depth > 0]) == pytest.approx(40 / seed, rel=0.05)


def test_equal_flat_and_tiny_images_have_no_depth():
    stereo = orb.StereoExtractor(40, 400)
    for left, right in (
        [photo(150, 150)] * 2,
        (photo(150, 150), np.zeros((150, 150), "u1")),
        [noise(9, 9)] * 2,
    ):
        found = stereo(left, right)
        assert found.depth.tolist() == found.u_right.tolist() == [-1] * len(found.left)
    with pytest.raises(ValueError, match="one size, not 9x8 and 8x9"):
        stereo(noise(8, 9), noise(9, 8))


def features(*rows):
    """Make features from rows of x, y, the octave, and the number of bits that are set."""
    x, y, octave, set_bits = np.transpose(rows)
    blank, descriptors = np.zeros(len(x), "f4"), np.packbits(np.arange(256) < set_bits[:, None], axis=1)
    return FeatureArrays(
        np.stack([x, y], 1).astype("f4"), blank, blank, blank, octave.astype("i4"), descriptors
    )


def u_right(left, right, images, limit=400):
    """Match contrived features on levels that are all cut from the two `images`, with both back ends."""
    known, scales = (
        layout.layout(SETTINGS, SHAPE),
        np.float32([level.scale for level in plan.levels(SETTINGS, SHAPE)]),
    )
    kept, levels = [scratch.aligned(known.pyramid_bytes, np.uint8) for _ in images], [[], []]
    for side, image in enumerate(images):
        for level in known.levels:
            levels[side].append(image[: level["height"], : level["width"]])
            pipeline.pixels_in(kept[side], level)[...] = levels[side][-1]
    sides, numbers = (features(*left), features(*right)), np.float32([40, limit])
    ours = on_cpu.depths(known, sides, kept, *numbers)
    np.testing.assert_array_equal(ours, specified.depths(sides, levels, scales, *numbers), strict=True)
    return ours.u_right.tolist()


def bars(*columns, brighter=0):
    """Make an image with bright columns. A difference in brightness keeps the median cost above 0."""
    image = np.full(SHAPE, brighter, np.uint8)
    image[:, list(columns)] += 100
    return image


BARS = bars(100), bars(80, brighter=1)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ((100, 50, 0, 0), [(80, 50, 0, 74)], 80),
        ((100, 50, 0, 0), [(80, 50, 0, 75)], -1),
        ((100, 52.9, 0, 0), [(80, 50, 0, 0)], 80),  # The left row is truncated.
        ((100, 53, 0, 0), [(80, 50, 0, 0)], -1),
        ((100, 53, 0, 0), [(80, 50, 1, 0)], 80),  # The band is that of the right feature's octave.
        ((100, 47, 0, 0), [(80, 49.9, 0, 0)], 80),
        ((100, 50, 0, 0), [(80, 51, 0, 5), (40, 49, 0, 5)], 80),  # The lower index wins a tie.
        ((100, 50, 0, 0), [(40, 51, 0, 5), (80, 49, 0, 5)], -1),
        ((100, 50, 0, 0), [(84.4, 50, 0, 0)], 80),
        ((100, 50, 0, 0), [(84.5, 50, 0, 0)], -1),  # A half rounds up, which puts the bar at the last shift.
        ((100, 50, 0, 0), [(75.5, 50, 0, 0)], 80),
        ((125, 50, 1, 0), [(100, 50, 0, 0)], 100),
    ],
)
def test_the_limits_and_ties_of_a_match(left, right, expected):
    assert u_right([left], right, BARS) == [expected]


def test_the_limits_of_the_disparity_and_the_border():
    left, right = [(100, 50, 0, 0)], [(80, 50, 0, 0)]
    assert (u_right(left, right, BARS, 20), u_right(left, right, BARS, 20.01)) == ([-1], [80])
    assert u_right(left, left, (bars(100), bars(100, brighter=1))) == [np.float32(99.99)]
    assert u_right(left, left, (bars(100), bars(101, brighter=1))) == [-1]
    for column, expected in ((9, -1), (10, 10), (188, 188), (189, -1)):
        assert u_right([(192, 50, 0, 0)], [(column, 50, 0, 0)], (bars(192), bars(column, brighter=1))) == [
            expected
        ]


def test_equal_costs_take_the_most_negative_shift():
    assert u_right([(100, 50, 0, 0)], [(80, 50, 0, 0)], (bars(100), bars(80, 81, brighter=1))) == [80.5]


def test_the_median_is_the_upper_middle_and_its_multiple_is_dropped():
    def kept(*brighter):
        right, rows = bars(80), range(20, 20 + 15 * len(brighter), 15)
        for row, amount in zip(rows, brighter, strict=True):
            right[row - 5 : row + 6] += np.uint8(amount)
        found = u_right([(100, y, 0, 0) for y in rows], [(80, y, 0, 0) for y in rows], (bars(100), right))
        return [u > 0 for u in found]

    assert kept(1, 1, 10, 20) == [True] * 4
    assert kept(10, 10, 10, 21) == [True, True, True, False]
