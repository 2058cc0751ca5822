import csv
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import ARRAYS, assert_same_features, noise, photo

from senseline import orb


@pytest.fixture(scope="module")
def features():
    return orb.extract(photo(200, 200), n_features=20, scale_factor=1.3)


def test_npz_holds_the_arrays_the_parameters_and_a_version(features, tmp_path):
    features.save(tmp_path / "f.npz")
    stored = np.load(tmp_path / "f.npz")
    assert_same_features(features, stored)
    assert (stored["format_version"], stored["n_features"], stored["scale_factor"]) == (1, 20, 1.3)


def test_a_version_1_file_opens_whole(features):
    loaded = orb.Features.load(Path(__file__).with_name("data") / "format-1.npz")
    assert_same_features(loaded, features)
    assert loaded.parameters == features.parameters


def test_empty_features_come_back(tmp_path):
    orb.extract(noise(5, 5)).save(tmp_path / "f.npz")
    assert orb.Features.load(tmp_path / "f.npz").descriptors.shape == (0, 32)


def test_csv_loses_no_bit(features, tmp_path):
    features.save(tmp_path / "f.CSV")
    rows = list(csv.DictReader((tmp_path / "f.CSV").read_text().splitlines()))
    np.testing.assert_array_equal(np.float32([[row["x"], row["y"]] for row in rows]), features.xy)
    for name in ARRAYS[1:5]:
        np.testing.assert_array_equal(np.float32([row[name] for row in rows]), getattr(features, name))
    assert bytes.fromhex("".join(row["descriptor"][2:] for row in rows)) == features.descriptors.tobytes()


def test_damaged_foreign_and_newer_files_are_refused(features, tmp_path):
    path = tmp_path / "f.npz"
    features.save(path)
    stored, whole = dict(np.load(path)), path.read_bytes()
    for change, message in [({"format_version": 2}, "newer senseline"), ({"angle": np.zeros(3)}, "angle")]:
        np.savez(path, **stored | change)
        with pytest.raises(ValueError, match=message):
            orb.Features.load(path)
    for data in (b"", b"x,y\n", whole[:-40]):
        path.write_bytes(data)
        with pytest.raises(ValueError, match="cannot read"):
            orb.Features.load(path)


def test_a_failed_save_leaves_the_old_file(features, tmp_path, monkeypatch):
    def disk_full(draft, target):
        raise OSError(28, "No space left on device")

    (tmp_path / "f.npz").write_bytes(b"old")
    monkeypatch.setattr(type(tmp_path), "replace", disk_full)
    with pytest.raises(OSError, match="No space"):
        features.save(tmp_path / "f.npz")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_to_opencv(features, monkeypatch):
    keypoints, descriptors = features.to_opencv()
    np.testing.assert_array_equal(cv2.KeyPoint_convert(keypoints), features.xy)
    np.testing.assert_array_equal(descriptors, features.descriptors)
    for name in ARRAYS[1:5]:
        assert [getattr(point, name) for point in keypoints] == getattr(features, name).tolist()
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(ImportError, match="pip install"):
        features.to_opencv()
