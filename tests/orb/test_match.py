import cv2
import numpy as np
import pytest
from support import noise, outside

from senseline import io, orb

backends = pytest.mark.parametrize("backend", ["cpu", "reference"])


def opencv(a, b, ratio, cross_check):
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING)
    back = [match.trainIdx for match in matcher.match(b, a)]
    return [
        [best.queryIdx, best.trainIdx, best.distance]
        for best, *rest in matcher.knnMatch(a, b, k=2)
        if (ratio is None or not rest or best.distance < ratio * rest[0].distance)
        and (not cross_check or back[best.trainIdx] == best.queryIdx)
    ]


def rows(matches):
    return np.column_stack([matches.pairs, matches.distance]).tolist()


@backends
@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 100])
def test_equals_opencv_ties_included(backend, count):
    for values in (None, [0] * 40 + [1], [0, 255]):
        a, b = noise(33, 32, 0, values), noise(count, 32, 1, values)
        for options in ((0.8, True), (None, True), (1, False), (None, False)):
            assert rows(orb.match(a, b, *options, backend=backend)) == opencv(a, b, *options)


@backends
def test_the_greatest_distance(backend):
    zeros = np.zeros((3, 32), np.uint8)
    assert rows(orb.match(zeros, ~zeros, ratio=None, backend=backend)) == [[0, 0, 256]]


def test_threads_change_nothing():
    a, b = noise(2001, 32, 0, [0, 0, 0, 1]), noise(1999, 32, 1, [0, 0, 0, 1])
    assert rows(orb.match(a, b, None, threads=3)) == opencv(a, b, None, True)


def test_an_empty_set_has_no_matches():
    for a, b in ((0, 5), (5, 0), (0, 0)):
        assert orb.match(noise(a, 32), noise(b, 32)).pairs.shape == (0, 2)


@pytest.mark.parametrize("path", outside("orb/images/kitti_left.png"))
def test_a_rectified_pair_matches_along_rows(path):
    left, right = (orb.extract(io.read_image(path.with_stem(f"kitti_{side}"))) for side in ("left", "right"))
    pairs = orb.match(left.descriptors, right.descriptors).pairs
    assert len(pairs) > 200
    assert np.mean(abs(left.xy[pairs[:, 0], 1] - right.xy[pairs[:, 1], 1]) < 4) > 0.9


@pytest.mark.parametrize(
    ("a", "ratio", "message"),
    [(noise(4, 16), 0.8, "shape"), (np.zeros((4, 32)), 0.8, "uint8"), (noise(4, 32), 80, "ratio")],
)
def test_bad_arguments_are_named(a, ratio, message):
    with pytest.raises((TypeError, ValueError), match=message):
        orb.match(a, noise(4, 32), ratio)


def test_features_in_place_of_their_descriptors():
    features = orb.extract(np.random.default_rng(0).integers(0, 256, (99, 99), np.uint8))
    assert orb.match(features, features) == orb.match(features.descriptors, features.descriptors)
    assert len(orb.match(features, features)) > 50
