"""The cuda back end against the reference: on a GPU, the emulator or, at small sizes, Numba's simulator."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data
from support import (
    SIMULATED,
    assert_equals_recorded,
    assert_same_corners,
    assert_same_features,
    full_size,
    noise,
    outside,
    photo,
)

from senseline import io, orb
from senseline._base import devices

pytestmark = pytest.mark.usefixtures("cupy")
SHAPE = (90, 110) if SIMULATED else (300, 401)


def checked(image, mask=None, **options):
    features = orb.extract(image, mask, **options, backend="cuda")
    assert_same_features(features, orb.extract(image, mask, **options, backend="reference"))
    return features


@full_size
def test_equals_orb_slam3():
    for _ in range(3):  # the first call launches kernel by kernel, and the others replay a graph
        for name, image in (
            ("camera", skimage.data.camera()),
            ("astronaut_green", skimage.data.astronaut()[..., 1]),
        ):
            assert_equals_recorded(image, Path(__file__).parents[1] / "data" / f"{name}.npz", "cuda")


@full_size
@pytest.mark.parametrize("path", outside("orb/expected/*.npz"))
def test_equals_orb_slam3_on_real_frames(path):
    assert_equals_recorded(io.read_image(path.parents[1] / "images" / f"{path.stem}.png"), path, "cuda")


@full_size
@pytest.mark.parametrize("path", outside("orb/frame/sincosf_case.npz"))
def test_equals_orb_slam3_where_the_sines_last_bit_counts(path):
    assert_same_features(orb.extract(io.read_image(path.with_suffix(".png")), backend="cuda"), np.load(path))


@pytest.mark.parametrize(
    "options",
    [
        {"n_features": 60, "n_levels": 2},
        {"n_features": 700, "n_levels": 1, "lapping_area": (40, 60)},  # a tree outside shared memory
        *(
            pytest.param(options, marks=full_size)
            for options in [
                {"n_features": 1},
                *({"n_features": count, "n_levels": 1} for count in (255, 256, 257, 509, 510)),
                {"n_features": 5000, "lapping_area": (0, 1000)},
                {"n_features": 2**31 - 1, "n_levels": 2},
                {"scale_factor": 1.001, "n_levels": 12},
                {"scale_factor": 2.1},
                {"threshold": 0, "min_threshold": 0, "n_levels": 2},
                {"threshold": 7, "min_threshold": 40},
                {"threshold": 255, "min_threshold": 255},
            ]
        ),
    ],
    ids=str,
)
def test_options(options):
    checked(photo(*SHAPE), **options)


def test_the_densest_corners_all_find_room():
    image = np.zeros((70, 70) if SIMULATED else (200, 300), np.uint8)
    image[::2, ::2] = noise(*image[::2, ::2].shape) // 2 + 128
    assert len(checked(image, n_features=10**6, n_levels=1)) > 0
    assert len(checked(noise(*image.shape), n_features=10**6, n_levels=1)) > (image.shape[0] - 38) ** 2 / 20


@full_size
@pytest.mark.parametrize("seed", range(25))
def test_random_sizes_ties_and_masks(seed):
    rng = np.random.default_rng(seed)
    height, width = (
        [(67, 67), (101, 101), (70, 1500), (900, 68)][seed] if seed < 4 else rng.integers(60, 330, 2)
    )
    image = [photo(height, width), noise(height, width, seed), noise(height, width, seed, [0, 30, 255])][
        seed % 3
    ]
    mask = np.kron(rng.random((height // 20 + 1, width // 20 + 1)) < rng.random(), np.ones((20, 20), bool))
    options = {"n_features": int(rng.integers(1, 2500)), "scale_factor": rng.uniform(1.1, 1.6)}
    checked(image, **options)
    checked(image, mask[:height, :width], **options)


def test_a_small_mask_gets_the_whole_quota():
    mask = np.zeros(SHAPE, bool)
    mask[20:44, 20:50] = True
    assert len(checked(noise(*SHAPE), mask, n_features=20, n_levels=1)) >= 20


def test_blank_and_tiny_images_have_no_features():
    assert len(checked(np.full((70, 70), 9, np.uint8))) == len(checked(noise(40, 500))) == 0
    assert len(checked(np.zeros((0, 0), np.uint8))) == 0


def test_batches_of_every_kind():
    extractor = orb.Extractor(20, n_levels=2, backend="cuda")
    stack = np.stack([photo(70, 72), np.zeros((70, 72), np.uint8), photo(72, 70).T])
    mixed, mask = [stack[0], stack[2], photo(30, 30), photo(69, 75)], noise(70, 72) > 20
    assert extractor.batch(stack, mask) == extractor.batch(stack, mask, backend="reference")
    assert extractor.batch(iter(mixed)) == extractor.batch(mixed, backend="reference")
    assert extractor.batch([]) == extractor.batch(stack[:0]) == []
    with pytest.raises(TypeError, match="uint8"):
        extractor.batch(stack.astype(float))


@pytest.mark.parametrize("nms", [True, False])
def test_fast_equals_opencv(nms):
    image = photo(*((40, 75) if SIMULATED else SHAPE))
    theirs = cv2.FastFeatureDetector_create(10, nms).detect(image)
    assert orb.fast(image, 10, nms=nms, backend="cuda").xy.tolist() == [list(point.pt) for point in theirs]


@pytest.mark.parametrize(("window", "arc"), [(3, 5), (7, 9), (7, 12), (7, 16), (15, 21), (15, 40)])
def test_fast_around_the_size_of_a_tile(window, arc):
    for inner in [3] if SIMULATED else [0, 1, 63, 64, 65, 129]:
        for threshold, nms in [(0, False), (0, True), (25, True)]:
            image = noise(inner + window - 1, inner + window + 6, inner, [0, 1, 40, 255, 255, 255])
            ours, theirs = (
                orb.fast(image, threshold, arc, window, nms, backend=b) for b in ("cuda", "reference")
            )
            assert_same_corners(ours, theirs)


@pytest.mark.parametrize("count", [0, 1, 3, 4, 5, 30])
def test_moments(count):
    image, xy = noise(40, 33), np.random.default_rng(0).integers(15, (18, 25), (count, 2))
    ours, theirs = (orb.moments(image, xy, backend=backend) for backend in ("cuda", "reference"))
    np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.fixture(params=[False] if SIMULATED else [False, True], ids=lambda has: f"tensor cores {has}")
def either_kernel(request, monkeypatch):
    from senseline import gpu

    monkeypatch.setattr(gpu, "has_tensor_cores", lambda: request.param)


MATCH_OPTIONS = {"ratio": 0.95}, {"ratio": None, "cross_check": False}, {"ratio": 0.001, "max_distance": 9}
SET_SIZES = [(0, 3), (1, 1), (3, 2), (4, 31), (5, 32), (17, 33), (16, 70), (2, 0), (3, 1)]
SET_SIZES += [] if SIMULATED else [(63, 7), (64, 8), (65, 9), (257, 255), (9, 8193), (8200, 5)]


@pytest.mark.parametrize(("rows", "others"), SET_SIZES)
def test_match_with_ties(rows, others, either_kernel):
    a, b = noise(rows, 32, 0, [0, 0, 0, 1]), noise(others, 32, 1, [0, 0, 0, 1])
    for options in MATCH_OPTIONS:
        assert orb.match(a, b, **options, backend="cuda") == orb.match(a, b, **options, backend="reference")


def test_match_at_every_distance(either_kernel):
    rows = np.packbits(np.tri(257, 256, -1, bool), axis=1)[:: 64 if SIMULATED else 1]
    for other in (rows[:1], rows[-1:], ~rows):
        ours, theirs = (orb.match(rows, other, None, False, backend=name) for name in ("cuda", "reference"))
        assert ours == theirs


@pytest.mark.parametrize("most_rows", [70, 8_000_000])
def test_a_batch_of_matches_is_one_launch(most_rows, either_kernel, cupy, monkeypatch):
    from senseline.gpu import Kernel
    from senseline.orb.common import checks

    launches, launch = [], Kernel._launch
    monkeypatch.setattr(Kernel, "_launch", lambda *arguments: launches.append(launch(*arguments)))
    monkeypatch.setattr(checks, "MAX_DESCRIPTORS", most_rows)
    sizes = [pair for pair in SET_SIZES if max(pair) <= most_rows]
    firsts, seconds = (
        [noise(pair[side], 32, sum(pair) + side, [0, 0, 7, 255]) for pair in sizes] for side in (0, 1)
    )
    for options in MATCH_OPTIONS:
        expected = orb.match_batch(firsts, seconds, **options, backend="reference")
        assert orb.match_batch(firsts, seconds, **options, backend="cuda") == expected
    assert (len(launches) == len(MATCH_OPTIONS)) == (most_rows > 70)
    if cupy:
        mixed = [cupy.asarray(each) if index % 2 else each for index, each in enumerate(firsts)]
        found = orb.match_batch(mixed, list(map(cupy.asarray, seconds)), ratio=0.95, backend="cuda")
        assert [type(each.pairs) for each in found] == list(map(type, mixed))
        assert found == orb.match_batch(firsts, seconds, ratio=0.95)


def test_the_most_cells_leave_room_for_the_score():
    from senseline.orb.common import levels
    from senseline.orb.cuda.cells import search

    cells = search(levels.levels(orb.Parameters(1000, 1.01, 64), (5400, 7200)), 20, 7).cells
    assert len(cells) > 2**20 > devices.to_host(cells)[:, 5].max()
