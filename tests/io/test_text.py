import pytest

from senseline import io

NAMES = ["airplane", "猫", "tench, Tinca tinca", "naïve"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("airplane\n猫\ndeer", each) for each in ("utf-8", "utf-8-sig", "utf-16")),
        *((text, each) for text in ("é", "x;y\n5 µm – “a” €") for each in ("utf-8", "cp1252")),  # noqa: RUF001
        ('<meta charset="koi8-r"> é', "utf-8"),
        ("", "utf-8"),
    ],
)
def test_encodings(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert io.read_text(tmp_path / "a") == text


@pytest.mark.parametrize(
    "text",
    [
        "airplane\r\n\r\n猫 \rtench, Tinca tinca\nnaïve",
        'airplane,\n猫,\n"tench, Tinca tinca",\n,\nnaïve,\n',
        'airplane, 猫, "tench, Tinca tinca", naïve\n',
        "airplane;猫;tench, Tinca tinca;naïve",
        '["airplane", "猫", "tench, Tinca tinca", "na\\u00efve"]',
        '[\n "airplane",\n "猫",\n "tench, Tinca tinca",\n "naïve"\n]\n',
        '{"3": "naïve", "0": "airplane", "1": "猫", "2": "tench, Tinca tinca"}',
    ],
)
def test_labels(tmp_path, text):
    (tmp_path / "labels.txt").write_bytes(text.encode())
    assert io.read_labels(tmp_path / "labels.txt") == NAMES


@pytest.mark.parametrize(
    "text", ["['a', 'b']", '["a", "b"', '{"1": "a", "2": "b"}', '[["a"], ["b"]]', "a\0\n\0b\0"]
)
def test_labels_that_would_be_misread_are_refused(tmp_path, text):
    (tmp_path / "labels.txt").write_text(text)
    with pytest.raises(ValueError, match=r"cannot read .*labels\.txt"):
        io.read_labels(tmp_path / "labels.txt")
