import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from skimage import measure

from senseline import boxes


def plate():
    """The boxes of a rendered line's characters, from left to right."""
    image = Image.new("L", (420, 70))
    ImageDraw.Draw(image).text((8, 5), "KB05 HRN84", 255, ImageFont.load_default(48))
    found = (region.bbox for region in measure.regionprops(measure.label(np.asarray(image) > 127)))
    return np.array(sorted((left, top, right - left, bottom - top) for top, left, bottom, right in found))


@pytest.mark.parametrize("seed", range(10))
def test_false_detections_between_rendered_characters_are_dropped(seed):
    rng, true = np.random.default_rng(seed), plate()
    assert len(true) == 9
    between = rng.choice([0, 1, 2, 4, 5, 6, 7], 3, replace=False)  # not across the space
    false = (true[between] + true[between + 1]) // 2
    order = rng.permutation(12)
    kept = boxes.drop_straddlers(np.vstack([true, false])[order])
    assert order[kept].tolist() == list(range(9))


@pytest.mark.parametrize(
    ("middle", "following", "options", "dropped"),
    [
        ((8, 4), 14, {}, True),
        ((8, 3), 14, {}, False),  # 3 short of the next
        ((9, 4), 14, {}, False),  # only 1 inside the previous
        ((8, 9), 17, {}, False),  # a gap of 0.7 pitches has room for a character
        ((8, 9), 17, {"ratio": 0.8}, True),
        ((9, 4), 14, {"tolerance": 1}, True),
    ],
)
def test_each_condition_at_its_limit(middle, following, options, dropped):
    xywh = [(0, 0, 10, 9), (middle[0], 0, middle[1], 9), (following, 0, 10, 9)]
    assert boxes.drop_straddlers(xywh, pitch=10, **options).tolist() == ([0, 2] if dropped else [0, 1, 2])


def test_the_box_after_a_dropped_one_meets_the_same_previous_box():
    assert boxes.drop_straddlers(
        [(0, 0, 10, 9), (5, 0, 10, 9), (7, 0, 10, 9), (12, 0, 10, 9)], 12
    ).tolist() == [0, 3]


def test_few_boxes_and_bad_ones():
    assert [boxes.drop_straddlers(xywh).tolist() for xywh in ([], [(5, 0, 1, 1), (0, 0, 1, 1)])] == [
        [],
        [1, 0],
    ]
    for xywh in ([(0, 0, 1)], [(0, 0, -1, 1)], [(np.nan, 0, 1, 1)]):
        with pytest.raises(ValueError, match="must be"):
            boxes.drop_straddlers(xywh)
