from itertools import pairwise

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


@pytest.mark.parametrize("count", [159, 160, 161, 255, 256, 257, 385, 513])
def test_large_sets_around_each_group_and_chunk(count):
    for values in (None, [0] * 40 + [1], [0, 255]):
        few, many = noise(count, 32, 0, values), noise(300, 32, 1, values)
        for a, b in ((few, many), (many, few)):
            for options in ((0.95, False), (None, True)):
                assert rows(orb.match(a, b, *options)) == opencv(a, b, *options)


@pytest.mark.parametrize("nearest", [0, 128, 240, 252, 253, 254, 255, 256])
def test_large_sets_at_the_greatest_distances(nearest):
    """Sums in bytes cannot tell 255 from 256."""
    rng, zeros = np.random.default_rng(nearest), np.zeros((200, 32), np.uint8)
    ranks = rng.permuted(np.tile(np.arange(256), (200, 1)), axis=1)
    distances = np.full((200, 1), 256)
    distances[[150, 170], 0] = min(nearest + 1, 256), nearest
    far = np.packbits(ranks < distances, axis=1)
    mixed = np.vstack([zeros[:199], far[170:171]])
    for a, b in ((zeros, far), (far, zeros), (mixed, far), (far, mixed)):
        for options in ((1, False), (None, False), (None, True)):
            assert rows(orb.match(a, b, *options)) == opencv(a, b, *options)


def test_a_batch_gives_the_matches_of_each_pair():
    sets = [noise(count, 32, count, [0, 0, 1]) for count in (50, 0, 170, 200, 9)]
    found = orb.match_batch(sets[:-1], iter(sets[1:]), None, max_distance=8, threads=3)
    assert found == [orb.match(a, b, None, max_distance=8) for a, b in pairwise(sets)]
    assert (len(found[2]) > 0, orb.match_batch([], [])) == (True, [])
    with pytest.raises(ValueError, match="equally long, not 5 and 4"):
        orb.match_batch(sets, sets[1:])
