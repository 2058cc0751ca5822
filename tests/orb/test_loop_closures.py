"""Revisits are verified by geometry, and what travels with the camera is left out."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from support import noise

from senseline import orb

WIDTH, HEIGHT = 480, 360


def scene(seed, width=WIDTH, height=HEIGHT):
    return cv2.resize(noise(height // 6, width // 6, seed), (width, height), interpolation=cv2.INTER_CUBIC)


def sign(seed):
    random, page = np.random.default_rng(seed), Image.new("L", (WIDTH, HEIGHT), 235)
    for row in range(11):
        text = "".join(random.choice(list("etaoin shrdlu cmfw"), 45))
        ImageDraw.Draw(page).text((10, 4 + 32 * row), text, 20, ImageFont.load_default(26))
    return np.array(page)


def wall(seed):
    """Windows of one kind in the same three storeys, at places of the wall's own."""
    random, pixels = np.random.default_rng(seed), scene(seed) // 8 + 110
    for top in (30, 145, 260):
        for left in np.arange(4) * 115 + random.integers(0, 50, 4):
            pixels[top : top + 66, left : left + 60] = scene(77, 60, 66)
    return pixels


def filmed(frames):
    """The frames with a sensor's noise."""
    random = np.random.default_rng(0)
    return [(frame + random.normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8) for frame in frames]


def revisits(frames):
    with orb.Journey() as journey:
        for frame in filmed(frames):
            journey.add(orb.extract(frame, n_features=700))
        vocabulary = journey.vocabulary()
        found = list(journey.revisits(vocabulary))
        assert found == list(journey.revisits(vocabulary))
    return [each[:2] for each in found]


ELSEWHERE = [scene(seed) for seed in range(100, 106)]


@pytest.mark.parametrize("kind", [sign, wall])
@pytest.mark.parametrize("seed", range(4))
def test_look_alikes_are_not_one_place(kind, seed):
    assert revisits([kind(seed), *ELSEWHERE, kind(seed + 10)]) == []


def test_one_sign_is_found_among_many():
    assert revisits([*map(sign, range(8)), np.roll(sign(1), 12, axis=1)]) == [(8, 1)]


def turned(image, degrees):
    camera = np.array([[350, 0, WIDTH / 2], [0, 350, HEIGHT / 2], [0, 0, 1]])
    rotation = cv2.Rodrigues(np.radians(degrees))[0]
    return cv2.warpPerspective(image, camera @ rotation @ np.linalg.inv(camera), (WIDTH, HEIGHT))


def with_parallax(image):
    """The view from further right, of six things at different depths."""
    bands = zip(np.array_split(image, 6), (4, 45, 15, 60, 8, 30), strict=True)
    return np.vstack([np.roll(band, -shift, axis=1) for band, shift in bands])


@pytest.mark.parametrize(
    "moved",
    [
        lambda image: image,
        lambda image: turned(image, [5.0, 18, 0]),
        lambda image: turned(image, [0.0, 0, 100]),
        lambda image: cv2.warpPerspective(
            image, np.array([[1, 0.1, 0], [0, 1, 9], [8e-4, 0, 1]]), (WIDTH, HEIGHT)
        ),
        with_parallax,
        lambda image: np.hstack([image[:, :200], scene(50)[:, 200:]]),
        lambda image: np.vstack([image[:130], scene(50)[130:]])[::-1, ::-1],
    ],
)
def test_a_true_return_is_found(moved):
    assert revisits([scene(0), *ELSEWHERE, moved(scene(0))]) == [(7, 0)]


def captioned(frames, rows=90):
    return [np.vstack([frame[:-rows], sign(5)[:rows]]) for frame in frames]


@pytest.mark.parametrize("rows", [90, 200])
@pytest.mark.parametrize("standing", [1, 30])
def test_a_caption_is_left_out_though_the_camera_stands_still(rows, standing):
    [(frame, earlier)] = revisits(captioned([*[scene(0)] * standing, *ELSEWHERE, scene(0)], rows))
    assert (frame, earlier < standing) == (standing + 6, True)


def test_a_caption_that_comes_and_goes_makes_no_revisit():
    others = [scene(seed) for seed in range(200, 208)]
    assert revisits([*captioned([scene(0)]), *ELSEWHERE, *others, *captioned([scene(1)])]) == []


def test_a_bonnet_that_shakes_is_left_out():
    shakes, frames = np.random.default_rng(0).integers(-4, 5, (8, 2)), [scene(0), *ELSEWHERE, scene(0)]
    bonnets = (np.roll(scene(9), shake, axis=(0, 1))[100:200] for shake in shakes)
    assert revisits([np.vstack([a[:-100], b]) for a, b in zip(frames, bonnets, strict=True)]) == [(7, 0)]


def test_a_caption_over_darkness_makes_no_revisit():
    dark = np.zeros((HEIGHT, WIDTH), np.uint8)
    assert revisits(captioned([dark, *ELSEWHERE, dark])) == []


def made_up(seed, count=200):
    """Features with random descriptors, positions and angles."""
    random = np.random.default_rng(seed)
    xy, angle = random.uniform(20, 340, (count, 2)).astype("f4"), random.uniform(0, 360, count).astype("f4")
    ones = np.ones(count, "f4")
    return orb.Features(
        xy, angle, ones, ones, np.zeros(count, "i4"), noise(count, 32, seed), orb.Parameters()
    )


def earlier_of(firsts, last):
    """The earlier frames that `last` revisits, after the camera has been elsewhere."""
    with orb.Journey() as journey:
        for features in [*firsts, *map(made_up, range(10, 16)), replace(last, xy=last.xy + 9)]:
            journey.add(features)
        return [each.earlier for each in journey.revisits(journey.vocabulary())]


def test_matches_must_rotate_alike():
    first = made_up(0)
    assert earlier_of([first], replace(first, angle=(first.angle + 200) % 360)) == [0]
    assert earlier_of([first[:100]], replace(first, angle=made_up(1).angle)) == []


@pytest.mark.parametrize(("bits", "found"), [(50, [0]), (51, [])])
def test_matches_differ_in_at_most_50_bits(bits, found):
    first, flipped = made_up(0), np.packbits(np.arange(256) < bits)
    assert earlier_of([first], replace(first, descriptors=first.descriptors ^ flipped)) == found


def test_the_third_best_score_is_verified_too():
    first = made_up(0)
    decoys = [replace(first, xy=made_up(seed).xy) for seed in (1, 2)]
    assert earlier_of([*decoys, first[:150]], first) == [2]


def test_the_scores_are_kept_for_a_run_with_no_loop():
    with orb.Journey() as journey:
        for shift in range(0, 200, 50):
            journey.add(orb.extract(scene(0, 2 * WIDTH)[:, shift : shift + WIDTH]))
        vocabulary = journey.vocabulary()
        assert list(journey.revisits(vocabulary)) == []
    assert (journey.scores > 0).tolist() == np.tri(4, k=-1, dtype=bool).tolist()
