"""A frame of a free picture, from rectification to its bag of words, against recorded outputs.

They were recorded from the reference back end, while it equalled ORB-SLAM3 and DBoW2 on the outside data. So
a checkout without that data still notices if one of their roundings is lost. Run this file to record anew.
"""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import skimage.data

from senseline import cameras, orb

DATA = Path(__file__).parent / "data"


def digest(*arrays):
    return np.frombuffer(hashlib.sha256(b"".join(each.tobytes() for each in arrays)).digest(), np.uint8)


def frame(backend):
    left = cameras.Camera(431.17, 429.83, 247.21, 251.37, (-0.26, 0.061, 0.0003, 0.0001), size=(500, 512))
    right = cameras.Camera(430.59, 429.13, 249.93, 252.24, (-0.27, 0.067, -0.0002, 0.0001), size=(500, 512))
    pose = [
        [0.9999972565, -0.0023171357, -0.0003433931, 0.120411],
        [0.0023120672, 0.9999964105, -0.0013668752, -0.0001566121],
        [0.0003465591, 0.0013660775, 0.9999990069, 0.0008893828],
        [0, 0, 0, 1],
    ]
    rig, picture = cameras.Rig(left, right, pose), skimage.data.camera()
    images = rig.rectify(picture[:, :500], picture[:, 12:], backend=backend)
    stereo = orb.StereoExtractor(rig.bf, rig.fx, n_features=400, backend=backend)(*images)
    bag = orb.Vocabulary.load(DATA / "words.bin", backend=backend).transform(stereo.left, levels_up=1)
    found = {
        "pixels": digest(*images),
        "bf": np.array(rig.bf),
        "u_right": stereo.u_right,
        "depth": stereo.depth,
    }
    return found | vars(bag), np.array(rig.rectification.projections)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_equals_the_recording(backend):
    (found, projections), recorded = frame(backend), np.load(DATA / "camera_frame.npz")
    # A lost rounding to float32 moves these by a millionth, and another BLAS by far less.
    np.testing.assert_allclose(projections, recorded["projections"], rtol=1e-11)
    assert (found["depth"] > 0).sum() > 100
    for name, values in found.items():
        np.testing.assert_array_equal(values, recorded[name], err_msg=name, strict=True)


if __name__ == "__main__":
    outputs, matrices = frame("reference")
    np.savez_compressed(DATA / "camera_frame.npz", **outputs, projections=matrices)
