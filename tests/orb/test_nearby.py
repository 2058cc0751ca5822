from dataclasses import replace

import numpy as np
import pytest
from support import guarded, noise, photo

from senseline import orb


def features(*rows):
    """Make features from rows of x, y, the octave, the angle, and the number of bits that are set."""
    x, y, octave, angle, set_bits = np.reshape(rows, (-1, 5)).T
    descriptors = np.packbits(np.arange(256) < set_bits[:, None], axis=1)
    return orb.Features(np.stack([x, y], 1), angle, 0 * x, 0 * x, octave, descriptors, orb.Parameters())


def pairs(*arguments, **options):
    ours, theirs = (orb.match_nearby(*arguments, **options, backend=each) for each in ("cpu", "reference"))
    np.testing.assert_array_equal(
        np.c_[ours.pairs, ours.distance], np.c_[theirs.pairs, theirs.distance], strict=True
    )
    return ours.pairs.tolist()


@pytest.mark.parametrize(
    ("others", "options", "partner"),
    [
        ([(759, 492, 2, 0, 0)], {}, 0),  # This lies on the circle, in the corner of an image.
        ([(761, 491, 2, 0, 0)], {}, None),
        ([(750, 480, 0, 0, 0), (750, 480, 4, 0, 0), (750, 480, 3, 0, 9)], {}, 2),
        ([(750, 480, 2, 0, 80)], {}, 0),
        ([(750, 480, 2, 0, 81)], {}, None),
        ([(750, 480, 2, 0, 45), (751, 480, 2, 0, 50)], {}, None),
        ([(750, 480, 2, 0, 45), (751, 480, 1, 0, 46)], {}, 0),
        ([(750, 485, 2, 0, 0), (751, 475, 2, 0, 0)], {"ratio": None}, 0),
        ([], {}, None),
    ],
)
def test_the_rules_for_one_feature(others, options, partner):
    found = pairs(features((0, 0, 2, 0, 0)), features(*others), [[750, 480]], **options)
    assert found == [[0, partner]] * (partner is not None)


def test_the_best_claim_keeps_a_partner_and_nan_makes_none():
    a, b = features(*[(9, 9, 0, 0, bits) for bits in (5, 3, 3, 0)]), features((9, 9, 0, 0, 0))
    assert pairs(a, b, [[9, 9]] * 3 + [[np.nan, 9]]) == [[1, 0]]
    assert pairs(a[[]], b, []) == []


def test_turns_are_compared_round_the_circle():
    turns = [357, 359, 0, 1, 3, 29, 331, 32, 180]
    a, b = (
        features(*[(50 * n, 9, 0, (each * side + 40) % 360, 0) for n, each in enumerate(turns)])
        for side in (1, 0)
    )
    assert [first for first, _ in pairs(a, b)] == list(range(7))
    assert len(pairs(a, b, max_turn=None)) == 9


@pytest.mark.parametrize("count", [1, 15, 16, 17, 64, 300])
def test_random_features_anywhere(count):
    rng = np.random.default_rng(count)
    a, b = (features(*rng.uniform([-40, -40, 0, 0, 0], [90, 90, 4, 360, 200], (count, 5))) for _ in "ab")
    b = replace(b, descriptors=guarded(b.descriptors), xy=np.add(b.xy, [0, 4050 * (count % 2)]))
    found = pairs(a, b, b.xy[::-1], rng.uniform(1, 60, count), max_distance=256, octaves=3)
    assert 0 < len(found) == len({second for _, second in found})


def test_it_finds_more_true_matches_than_matching_everything():
    wide = photo(300, 420)
    a, b = orb.extract(wide[:, :400]), orb.extract(wide[:, 20:] // 2 + noise(300, 400) // 16)
    near, far = orb.match_nearby(a, b, a.xy - [15, 5]), orb.match(a.descriptors, b.descriptors)
    true, also = (
        abs(each.ends(a, b) @ [[1, 0], [0, 1], [-1, 0], [0, -1]] - [20, 0]).max(1) < 4 for each in (near, far)
    )
    assert (true.sum() > also.sum(), true.mean() > 0.9) == (True, True)
    assert (
        orb.match(a.descriptors, b.descriptors, max_distance=20).distance.tolist()
        == far.distance[far.distance <= 20].tolist()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"expected_xy": [1, 2]}, "shape"),
        ({"radius": 0}, "radius"),
        ({"radius": [1, 2]}, "radius"),
        ({"backend": "rtl"}, "has no"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        orb.match_nearby(features((0, 0, 0, 0, 0)), features(), **options)
