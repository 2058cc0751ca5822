"""What all public objects have in common, in Python and under a user's type checker."""

import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import ROOT, photo, python, write_video

from senseline import cameras, conv, doa, hw, io, orb
from senseline.cli.console import as_options

LINE, MICS = doa.Array.linear(4, 0.5), doa.Array.circular(4, 0.032)
LEFT, RIGHT = photo(120, 200)[:, :190], photo(120, 200)[:, 10:]


@pytest.mark.parametrize(
    ("make", "setting", "shown"),
    [
        (lambda: doa.Array.circular(4, 2), "positions", "[0.0, 2.0, 0.0]"),
        (lambda: doa.Music(LINE, wavelength=1.25), "wavelength", "wavelength=1.25"),
        (lambda: doa.WidebandMusic(MICS, sources=2), "sources", "sources=2"),
        (lambda: doa.Talkers(MICS, azimuths=np.arange(90.0)), "squelch", "azimuths=<90 values>"),
        (lambda: doa.Channels(doa.Music(LINE), 1e6), "sample_rate", "music=Music("),
        (lambda: orb.Extractor(500), "n_features", "n_features=500"),
        (lambda: orb.StereoExtractor(40, 400, n_levels=3), "bf", "n_levels=3"),
        (lambda: conv.Conv2d(np.ones((1, 1, 3, 3), np.int8), stride=2), "stride", "stride 2x2"),
        (lambda: cameras.Rig.rectified(cameras.Camera(9, 9, 4, 4), 18), "pose", "2 apart"),
    ],
)
def test_settings_are_printed_and_cannot_be_assigned(make, setting, shown):
    for made in (make(), pickle.loads(pickle.dumps(make()))):
        assert shown in repr(made)
        for name in (setting, "misspelt"):
            with pytest.raises(AttributeError, match="make a new"):
                setattr(made, name, 2)
        with pytest.raises(AttributeError, match="make a new"):
            delattr(made, setting)
        public = [value for name, value in vars(made).items() if not name.startswith("_")]
        assert not any(each.flags.writeable for each in public if isinstance(each, np.ndarray))


def test_settings_do_not_follow_what_the_caller_gave():
    gains = np.ones(4)
    music = doa.Music(LINE, gains=gains)
    gains[0] = 7
    assert ("gains=[1.0, 1.0" in repr(music), music.gains[0]) == (True, 1)
    assert {LINE} == {doa.Array.linear(4, 0.5)} != {MICS}


def test_a_users_subclass_may_keep_its_own_attributes():
    class Counting(orb.Extractor):
        def __init__(self):
            super().__init__(50)
            self.calls = 0

    extractor = Counting()
    extractor.calls += 1
    assert (extractor.calls, extractor.parameters.n_features) == (1, 50)
    assert "(n_features=50" in repr(extractor)
    with pytest.raises(AttributeError, match="make a new"):
        extractor.threads = 1


@pytest.mark.parametrize(
    "result",
    [
        orb.fast,
        orb.extract,
        lambda image: orb.match(orb.extract(image), orb.extract(RIGHT)),
        lambda image: orb.StereoExtractor(40, 400)(image, RIGHT),
        lambda image: orb.Vocabulary.train([orb.extract(RIGHT)], levels=2).transform(orb.extract(image)),
        lambda image: doa.Music(LINE)(doa.simulate(LINE, [int(image[0, 0]) / 4], batch=3, seed=0)),
    ],
)
def test_results_compare_by_value(result):
    assert result(LEFT) == result(LEFT.copy()) != result(LEFT[::-1] // 2)
    assert result(LEFT) != "other"


def test_rows_of_results_can_be_picked():
    matches, found = (
        orb.match(orb.extract(LEFT), orb.extract(RIGHT)),
        doa.Music(LINE)(doa.simulate(LINE, [9], batch=3)),
    )
    assert matches[matches.distance < 9].distance.tolist() == [each for each in matches.distance if each < 9]
    assert (len(orb.fast(LEFT)[:5]), len(found[1:]), found[0].elevation) == (5, 2, None)
    with pytest.raises(IndexError, match="one axis"):
        found[0, 1]


def test_a_missing_extra_is_an_import_error(tmp_path, monkeypatch):
    write_video(tmp_path / "a.mkv", [LEFT.copy()])
    (tmp_path / "a.bag").touch()
    for package, name, extra in (("av", "a.mkv", "video"), ("rosbags", "a.bag", "bags")):
        monkeypatch.setitem(sys.modules, package, None)
        with pytest.raises(ImportError, match=f"'{extra}' extra"):
            list(orb.extract_files(tmp_path / name))
    monkeypatch.setitem(hw.tools._PACKAGES, "yosys", "absent")
    with pytest.raises(ImportError, match="'hw' extra"):
        hw.tools.version("yosys")


def test_a_missing_extra_does_not_stop_the_other_inputs(senseline, monkeypatch):
    write_video("a.mkv", [LEFT.copy()])
    Image.fromarray(LEFT).save("b.png")
    monkeypatch.setitem(sys.modules, "av", None)
    done = senseline("orb", "a.mkv", "b.png", "-o", "out")
    assert "a.mkv: video needs PyAV" in done.err
    assert [path.stem for path in Path("out").glob("*.npz")] == ["b"]
    assert "--n-features must be from" in senseline("orb", "b.png", "--n-features", 0).err
    assert "a`x=1`.png" in senseline("orb", "a`x=1`.png").err


def test_a_scaling_takes_plain_numbers():
    assert conv.Preprocessing(mean=128).table(3)[0].tolist() == [-128] * 3
    assert str(conv.Preprocessing(255, (0.5, 0.4, 0.3))) == "as given (`divide=255` `mean=(0.5,0.4,0.3)`)"


def test_errors_name_keywords_and_the_command_names_options(senseline):
    np.save("a.npy", doa.simulate(LINE, [20], samples=2048, seed=0)[0])
    with pytest.raises(ValueError, match="give `carrier=`"):
        doa.track(io.open_recording("a.npy"), LINE)
    done = senseline("doa", "a.npy", "--array", "line:4:0.5", "--json")
    assert "give --carrier," in done.json["errors"][0]["error"] in done.err
    message = "`range=(1, 2)`, `force=True`, `route=False`, `raw='ci16'`, `sample_rate=` in a=b.png"
    assert as_options(message) == "--range 1 2, --force, --no-route, --raw ci16, --sample-rate in a=b.png"


def test_no_message_of_the_library_names_an_option():
    programs = {"cli", "hw", "native"}  # The last two run other programs, which have options of their own.
    files = [path for path in (ROOT / "src/senseline").rglob("*.py") if not programs & set(path.parts[-3:])]
    assert [path.name for path in files if re.search(r"[ (\"]--[a-z]", path.read_text("utf-8"))] == []


def test_a_subject_is_imported_when_it_is_named():
    assert python("-c", "import senseline; print(senseline.orb.Extractor.__name__)").stdout == "Extractor\n"
