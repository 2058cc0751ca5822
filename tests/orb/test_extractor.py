from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image
from support import assert_equals_recorded, assert_same_features, noise, outside, photo

from senseline import io, orb
from senseline.orb.common import levels as plan
from senseline.orb.common.constants import PATTERN
from senseline.orb.cpu import clusters
from senseline.orb.cpu.layout import layout
from senseline.orb.reference.blur import blur
from senseline.orb.reference.cells import candidates
from senseline.orb.reference.pyramid import resize
from senseline.simd import windows

backends = pytest.mark.parametrize("backend", ["cpu", "reference"])


def checked(image, mask=None, **options):
    """The features, once both back ends agree on them."""
    features = orb.extract(image, mask, **options)
    assert_same_features(features, orb.extract(image, mask, **options, backend="reference"))
    return features


@backends
def test_equals_orb_slam3(backend):
    data = Path(__file__).with_name("data")
    assert_equals_recorded(skimage.data.camera(), data / "camera.npz", backend)
    assert_equals_recorded(skimage.data.astronaut()[..., 1], data / "astronaut_green.npz", backend)


@backends
@pytest.mark.parametrize("path", outside("orb/expected/*.npz"))
def test_equals_orb_slam3_on_real_frames(path, backend):
    assert_equals_recorded(io.read_image(path.parents[1] / "images" / f"{path.stem}.png"), path, backend)


@backends
@pytest.mark.parametrize("path", outside("orb/frame/sincosf_case.npz"))
def test_equals_orb_slam3_where_the_sines_last_bit_counts(path, backend):
    assert_same_features(orb.extract(io.read_image(path.with_suffix(".png")), backend=backend), np.load(path))


@pytest.mark.parametrize("seed", range(30))
def test_the_compiled_plan_equals_the_written_one(seed):
    rng = np.random.default_rng(seed)
    parameters = orb.Parameters(int(rng.integers(1, 9000)), rng.uniform(1.01, 2.5), int(rng.integers(1, 20)))
    shape = tuple(rng.integers(67, 3000, 2).tolist())
    names = ["width", "height", "scale", "quota", "cell_width", "cell_height", "size"]
    written = [(*level, *level.cell, level.keypoint_size) for level in plan.levels(parameters, shape)]
    assert layout(parameters, shape).levels[names].tolist() == written


def test_few_features_do_not_hold_on_to_the_memory_for_many():
    features = orb.extract(photo(200, 200), n_features=10**6)
    assert len(features) > 100 and features.xy.base is None


def test_each_cluster_of_the_pattern_fits_its_window_and_none_is_missing():
    points, centres = clusters.clusters()
    assert np.hypot(*(points - centres[:, None]).T).max() < clusters.RADIUS - 0.01
    assert 2 * clusters.RADIUS < windows.WINDOW_ROWS - 1
    assert set(map(tuple, points.reshape(-1, 2))) == set(map(tuple, PATTERN.reshape(-1, 2)))


def test_quotas():
    assert plan.quotas(orb.Extractor().parameters) == [217, 181, 151, 126, 105, 87, 73, 60]


@pytest.mark.parametrize("size", [(250, 167), (299, 199), (201, 133), (150, 100), (111, 71)])
def test_resize_equals_opencv(size):
    image = noise(200, 300)
    np.testing.assert_array_equal(resize(image, *size), cv2.resize(image, size))


def test_blur_equals_opencv():
    image = noise(50, 70)
    np.testing.assert_array_equal(blur(image), cv2.GaussianBlur(image, (7, 7), 2))


@pytest.mark.parametrize(
    "options",
    [
        {"n_features": 1},
        {"n_features": 50, "n_levels": 1},
        {"n_features": 5000},
        {"n_features": 2**31 - 1, "n_levels": 2},
        {"scale_factor": 1.001, "n_levels": 12},
        {"scale_factor": 1.25},
        {"scale_factor": 1.3},
        {"scale_factor": 1.5},
        {"scale_factor": 2},
        {"scale_factor": 2.1},
        {"scale_factor": 3.7},
        {"threshold": 0, "min_threshold": 0, "n_levels": 2},
        {"threshold": 12, "min_threshold": 12},
        {"threshold": 7, "min_threshold": 40},
        {"threshold": 255, "min_threshold": 130},
        {"threshold": 255, "min_threshold": 1, "n_levels": 3},
    ],
    ids=str,
)
def test_other_parameters(options):
    assert len(checked(np.hstack([photo(280, 250), noise(280, 80)]), **options))


@pytest.mark.parametrize("seed", range(25))
def test_random_sizes_textures_and_parameters(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(67, 330, 2)
    image = [photo(height, width), noise(height, width, seed), noise(height, width, seed, [0, 0, 0, 255])][
        seed % 3
    ]
    mask = cv2.resize(noise(6, 6, seed, [0, 1, 1]), (width, height), interpolation=0) if seed % 2 else None
    thresholds = {"threshold": rng.integers(5, 90), "min_threshold": rng.integers(0, 20)}
    checked(image, mask, n_features=rng.integers(1, 3000), scale_factor=rng.uniform(1.1, 2.2), **thresholds)


@pytest.mark.parametrize("width", [67, 68, 69, 70, 71, 101, 102, 103, 127, 128, 129, 165, 166, 167])
def test_widths_around_each_vector_and_cell(width):
    assert len(checked(noise(80, width, width), n_features=300))


@pytest.mark.parametrize("shape", [(640, 360), (100, 160), (3000, 70), (70, 3000)])
def test_shapes_that_crash_orb_slam3(shape):
    assert len(checked(photo(*shape))) > 20


def test_the_longest_side():
    image = np.zeros((70, 65_535), np.uint8)
    image[:, -200:] = noise(70, 200)
    assert checked(image).xy[:, 0].max() > 65_500
    assert checked(image.T).xy[:, 1].max() > 65_500


@backends
@pytest.mark.parametrize(
    "image", [np.full((300, 300), 77, np.uint8), noise(66, 300), noise(1, 1), noise(0, 0)]
)
def test_blank_and_tiny_images_give_empty_arrays(image, backend):
    features = orb.extract(image, backend=backend)
    assert (features.xy.shape, features.descriptors.shape) == ((0, 2), (0, 32))
    assert (features.angle.dtype, features.octave.dtype) == (np.float32, np.int32)


def test_a_mask_spends_the_quota_on_the_allowed_area():
    image, mask = noise(400, 500), np.zeros((400, 500), bool)
    mask[50:330, 100:350] = True
    features = checked(image, mask, n_features=400)
    x, y = np.rint(features.xy).astype(int).T
    assert mask[y, x].all()
    assert len(features) >= 400
    assert orb.extract(image, mask * 256, n_features=400) == features
    assert orb.extract(image, np.ones_like(image)) == orb.extract(image)
    assert len(orb.extract(image, np.zeros_like(image))) == 0


@pytest.mark.parametrize("box", [np.s_[:190, :240], np.s_[130:270, 170:330], np.s_[210:, 260:]])
def test_a_mask_within_one_quarter_or_around_the_centre_still_gets_the_quota(box):
    mask = np.zeros((400, 500), bool)
    mask[box] = True
    assert 200 <= len(checked(noise(400, 500), mask, n_features=200, n_levels=3)) < 210


def test_a_mask_keeps_every_allowed_candidate_when_they_are_few():
    image, mask = noise(200, 517), noise(200, 517, 1, [0, 1])
    everything = checked(image, mask, n_features=10**6, n_levels=1)
    found = candidates(image, plan.levels(everything.parameters, image.shape)[0], 20, 7)
    assert len(everything) == mask[found[:, 1], found[:, 0]].sum()


def test_the_lapping_area_fills_the_arrays_from_the_end():
    plain, lapped = orb.extract(photo()), orb.extract(photo(), lapping_area=(100, 300))
    inside = (plain.xy[:, 0] >= 100) & (plain.xy[:, 0] <= 300)
    expected = np.vstack([plain.descriptors[~inside], plain.descriptors[inside][::-1]])
    np.testing.assert_array_equal(lapped.descriptors, expected)


def test_any_strides_and_read_only_arrays():
    image = photo(300, 400)
    for view in (image[::-1], image.T, image[::2, 1::3], np.asfortranarray(image), image[5:, 7:-3]):
        view.flags.writeable = False
        assert orb.extract(view) == orb.extract(view.copy())
        np.testing.assert_array_equal(orb.fast(view).xy, orb.fast(view.copy()).xy)


@pytest.mark.parametrize(
    ("image", "remedy"),
    [
        (np.zeros((90, 90, 3), np.uint8), "to_grey"),
        (np.zeros((90, 90)), "rint"),
        (np.zeros((90, 90), np.uint16), ">> 8"),
        (np.zeros((90, 90), bool), "astype"),
        ("frame.png", "read_image"),
        (None, "read_image"),
        (Image.new("P", (90, 90)), "to_grey"),
        (np.broadcast_to(np.uint8(0), (60_000, 60_000)), "limit"),
        (np.zeros((1, 65_536), np.uint8), "limit"),
    ],
)
def test_other_images_are_refused_with_the_remedy(image, remedy):
    with pytest.raises((TypeError, ValueError), match=remedy):
        orb.extract(image)


@pytest.mark.parametrize(
    "options",
    [
        {"n_features": 0},
        {"n_features": 10.5},
        {"scale_factor": 1},
        {"scale_factor": float("nan")},
        {"n_levels": 0},
        {"threshold": -1},
        {"min_threshold": 256},
        {"lapping_area": 5},
        {"lapping_area": (500, 100)},
        {"threads": 0},
        {"mask": np.ones((5, 5), bool)},
    ],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        orb.extract(photo(90, 90), **options)


@pytest.mark.parametrize("shape", [(80, 90), (80, 90, 3), None])
def test_a_batch_may_come_from_a_reader_with_a_shape_of_its_own(shape):
    reader = type("Reader", (), {"shape": shape, "__iter__": lambda self: iter([photo(80, 90)])})()
    assert orb.Extractor().batch(reader) == [orb.extract(photo(80, 90))]


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(("shape", "levels"), [((66, 200), 0), ((70, 127), 1), ((200, 257), 7)])
def test_the_pyramid_is_opencvs(backend, shape, levels):
    image = photo(*shape)
    pyramid = orb.Extractor(backend=backend).pyramid(image)
    assert len(pyramid) == levels
    for above, level in zip([image, *pyramid], pyramid, strict=False):
        np.testing.assert_array_equal(level, cv2.resize(above, level.shape[::-1]), strict=True)
