from pathlib import Path

from senseline.simd import WIDTH


def test_demo(senseline):
    done = senseline("demo", "--json")
    result = done.json["orb"]
    assert (done.status, result["equals_reference"]) == (0, True)
    assert result["correct_matches"] > 0.9 * result["matches"] > 200
    assert [Path(picture).read_bytes()[1:4] for picture in result["pictures"]] == [b"PNG", b"PNG"]
    assert done.json["doa"]["right_counts"] == 256
    assert done.json["doa"]["rms_error"] < 0.3
    assert Path("senseline-demo/doa.png").exists()
    assert done.json["conv"]["equals_reference"]
    assert Path("senseline-demo/conv.png").exists()


def test_info(senseline):
    assert senseline("info", "--json").json["vector_bytes"] == WIDTH
    assert "reference" in senseline("info").out


def test_control_characters_in_a_file_name_are_shown_not_obeyed(senseline):
    assert r"\x1b[2J.png" in senseline("orb", "\x1b[2J.png").err
