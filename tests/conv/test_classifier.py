import numpy as np
import pytest
from networks import Graph, values
from support import outside

from senseline import conv

PICTURE = values((4, 6, 3), np.uint8)
IMAGENET = (np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225]))
SCALINGS = {
    "0 to 255": lambda pixels: pixels * 1.0,
    "0 to 1": lambda pixels: pixels / 255,
    "-1 to 1": lambda pixels: pixels / 127.5 - 1,
    "ImageNet's": lambda pixels: (pixels / 255 - IMAGENET[0]) / IMAGENET[1],
    "-128 to 127": lambda pixels: pixels - 128.0,
}


def calibrated(low, high, dtype):
    """A quantiser for that range, by the rule of onnxruntime and LiteRT."""
    scale = (high - min(low, 0)) / 255
    return np.float32(scale), dtype(round(np.iinfo(dtype).min - min(low, 0) / scale))


def model(tmp_path, scale, zero_point, integers=False, before=lambda g: "x"):
    """A network whose scores are its input, as the quantiser leaves it."""
    g = Graph((4, 6, 3), zero_point.dtype if integers else np.float32)
    g.Flatten(g.DequantizeLinear("x", scale, zero_point) if integers else g.qdq(before(g), scale, zero_point))
    return conv.load(g.save(tmp_path / "m.onnx"), backend="reference")


def seen(classifier):
    return np.reshape([each.score for each in sorted(classifier(PICTURE, top=99))], PICTURE.shape)


@pytest.mark.parametrize("name", SCALINGS)
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("integers", [False, True])
@pytest.mark.parametrize("darkest_and_brightest", [(0, 255), (3, 249)])
def test_the_usual_scalings_are_recognised(tmp_path, name, dtype, integers, darkest_and_brightest):
    ends = SCALINGS[name](np.array(darkest_and_brightest)[:, None])
    scale, zero_point = calibrated(ends.min(), ends.max(), dtype)
    classifier = conv.Classifier(model(tmp_path, scale, zero_point, integers))
    assert classifier.preprocessing.name == name
    expected = SCALINGS[name](PICTURE).clip(ends.min(), ends.max())
    np.testing.assert_allclose(seen(classifier), expected, atol=3.6 * scale)


def test_scaling_inside_the_model_is_not_applied_twice(tmp_path):
    network = model(tmp_path, *calibrated(0, 1, np.uint8), before=lambda g: g.Div("x", np.float32(255)))
    np.testing.assert_allclose(seen(conv.Classifier(network)), PICTURE / 255, atol=1e-6)


def test_symmetric_quantisers_and_blue_first(tmp_path):
    classifier = conv.Classifier(model(tmp_path, np.float32(2.64 / 127), np.int8(0)), bgr=True)
    np.testing.assert_allclose(seen(classifier), SCALINGS["ImageNet's"](PICTURE)[..., ::-1], atol=0.011)
    with pytest.raises(ValueError, match=r"fits 0 to 1 .* as well as -1 to 1 .*divide="):
        conv.Classifier(model(tmp_path, np.float32(1 / 127), np.int8(0)))


@pytest.mark.parametrize("ends", [(-1.99, 2.13), (-0.42, 2.82), (-123.7, 151.1), (-0.5, 0.5), (0, 6)])
def test_other_scalings_are_refused_until_they_are_given(tmp_path, ends):
    network = model(tmp_path, *calibrated(*ends, np.uint8))
    with pytest.raises(ValueError, match=r"none of the usual.*`divide=`, `mean=` and `std=`"):
        conv.Classifier(network)
    given = conv.Preprocessing(255 / (ends[1] - ends[0]), [-ends[0]])
    expected = np.interp(PICTURE, (0, 255), ends)
    np.testing.assert_allclose(
        seen(conv.Classifier(network, given)), expected, atol=(ends[1] - ends[0]) / 255
    )


def test_real_numbers_for_an_integer_input_are_quantised(tmp_path):
    network = model(tmp_path, *calibrated(0, 1, np.int8), integers=True)
    for given in (conv.Preprocessing(255), conv.Preprocessing(mean=[128])):
        np.testing.assert_allclose(seen(conv.Classifier(network, given)), PICTURE / 255, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize(
    ("ends", "name"), [((0, 0.9), 1), ((-0.85, 0.8), 2), ((-2.118, 2.2), 3), ((-3, 3), 3)]
)
def test_real_numbers_are_quantised_even_if_the_range_is_not_quite_theirs(tmp_path, ends, name, dtype):
    given = conv.classify.preprocessing.USUAL[name]
    classifier = conv.Classifier(model(tmp_path, *calibrated(*ends, dtype), integers=True), given)
    expected = ((PICTURE / given.divide - given.mean) / given.std).clip(*ends)
    np.testing.assert_allclose(seen(classifier), expected, atol=(ends[1] - ends[0]) / 255)
    assert classifier.is_plausible


@pytest.mark.parametrize("path", outside("conv/*.onnx"))
def test_trained_networks_are_right_by_default(path):
    sample, classifier = np.load(path.with_name("cifar10-sample.npz")), conv.Classifier(conv.load(path))
    recorded = np.load(path.with_suffix(".expected.npz"))["output"].argmax(axis=1)
    assert np.mean([classifier(image)[0].number for image in sample["images"]] == recorded) >= 0.99
