from pathlib import Path

import numpy as np
import pytest
from networks import Graph
from PIL import Image
from support import needs_compiler


@pytest.fixture(autouse=True)
def files(senseline):
    """Models whose three scores are their channels' means."""
    identity = np.eye(3, dtype=np.int8)[..., None, None]
    for name, g in (("float", Graph((3, 4, 6))), ("int8", Graph((4, 6, 3), np.int8))):
        x = (
            g.qdq("x", 1, np.uint8(0))
            if name == "float"
            else g.DequantizeLinear(g.Transpose("x", perm=[0, 3, 1, 2]), np.float32(1))
        )
        mixed = g.qdq(g.Conv(x, g.DequantizeLinear(identity, np.float32(1))), 1, np.uint8(0))
        g.Flatten(g.qdq(g.GlobalAveragePool(mixed), 1, np.uint8(0)))
        g.save(f"{name}.onnx")
    Image.new("RGB", (50, 40), (200, 140, 160)).save("a.png")


def top(done):
    return [(each["label"], each["score"]) for each in done.json["results"][0]["top"]]


@pytest.mark.parametrize(
    "labels",
    [
        "red\ngreen\nblue",
        "\ufeffred\r\n\r\ngreen \r\nblue\r\n",
        "red, green, blue\n",
        '["red", "green", "blue"]',
    ],
)
def test_labels_and_order(senseline, labels):
    Path("labels.txt").write_text(labels)
    done = senseline("classify", "float.onnx", "a.png", "--labels", "labels.txt", "--top", 2, "--json")
    assert top(done) == [("red", 200), ("blue", 160)]


def test_preprocessing(senseline):
    line = ["--bgr", "--divide", 2, "--mean", "10,20,30", "--std", 0.5, "--fit", "crop", "--json"]
    assert top(senseline("classify", "float.onnx", "a.png", *line)) == [
        ("class 0", 140),
        ("class 2", 140),
        ("class 1", 100),
    ]
    assert "--mean 128" in senseline("classify", "int8.onnx", "a.png", "--divide", 1).err
    default = senseline("classify", "int8.onnx", "a.png", "--json")
    assert (top(default)[0], default.json["preprocessing"]["name"]) == (("class 0", 72), "-128 to 127")
    assert "-128 to 127" in default.err
    assert (
        senseline("classify", "int8.onnx", "a.png", "--mean", 128, "--top", 1).out == "a.png: class 0 (72)\n"
    )


def test_errors(senseline):
    assert "do not suit" in senseline("classify", "float.onnx", "a.png", "--divide", 255).err
    done = senseline("classify", "float.onnx", "missing.png", "a.png", "--json")
    assert (done.status, len(done.json["results"]), len(done.json["errors"])) == (1, 1, 1)
    Path("labels.txt").write_text("red\ngreen\n")
    assert "2 labels" in senseline("classify", "float.onnx", "a.png", "--labels", "labels.txt").err
    assert "as an ONNX model" in senseline("classify", "a.png", "a.png").err
    assert (
        "choose from 0: 'Conv_3'"
        in senseline("hw", "export", "conv", "--model", "float.onnx", "--layer", "x", "-o", "rtl").err
    )


@needs_compiler
def test_a_named_layer_as_hardware(senseline):
    done = senseline(
        "hw", "simulate", "conv", "a.png", "--model", "int8.onnx", "--layer", "Conv_3", "--json"
    ).json
    assert (done["equals_reference"], done["words_out"], done["multipliers"]) == (True, 24, 9)
