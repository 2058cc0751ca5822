"""Pictures and checks that several test files share."""

import ctypes
import mmap
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

from senseline import orb

ROOT = Path(__file__).parent.parent
#: Real frames and ORB-SLAM3's output for them. Their licences keep them out of the repository.
OUTSIDE_DATA = Path(os.environ.get("SENSELINE_TEST_DATA", ROOT / "tests" / "no-outside-data"))
needs_compiler = pytest.mark.skipif(not shutil.which("c++"), reason="simulation needs a C++ compiler")
SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
full_size = pytest.mark.skipif(SIMULATED, reason="too slow for Numba's simulator, or needs device arrays")
ARRAYS = ("xy", "angle", "response", "size", "octave", "descriptors")


def outside(pattern):
    """Test parameters for the outside files that match, or one that skips."""
    absent = pytest.param(None, marks=pytest.mark.skip(reason=f"no {pattern} under SENSELINE_TEST_DATA"))
    return [pytest.param(path, id=path.stem) for path in sorted(OUTSIDE_DATA.glob(pattern))] or [absent]


def photo(height=512, width=512):
    """A crop of a real photograph, tiled if it must be larger."""
    return np.tile(skimage.data.camera()[60:, 130:], (height // 452 + 1, width // 382 + 1))[
        :height, :width
    ].copy()


def noise(height, width, seed=0, values=None):
    """Random pixels: any byte, or only `values`, which makes ties."""
    return np.random.default_rng(seed).choice(np.array(values or range(256), np.uint8), (height, width))


def assert_same_features(actual, expected):
    for name in ARRAYS:
        wanted = expected[name] if hasattr(expected, "keys") else getattr(expected, name)
        np.testing.assert_array_equal(getattr(actual, name), wanted, err_msg=name, strict=True)


def assert_equals_recorded(image, path, backend):
    recorded = np.load(path)
    names = ("nfeatures", "scale_factor", "nlevels", "ini_threshold", "min_threshold")
    extractor = orb.Extractor(*(recorded[name].item() for name in names), backend=backend)
    assert_same_features(extractor(image), recorded)


def assert_same_corners(actual, expected):
    np.testing.assert_array_equal(actual.xy, expected.xy, strict=True)
    np.testing.assert_array_equal(actual.score, expected.score, strict=True)


def guarded(values, at_end=True):
    """A copy of `values` that ends at, or starts after, a page whose use kills the process."""
    pages = -(-values.nbytes // mmap.PAGESIZE)
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE), np.uint8)
    for page in (0, pages + 1):
        address = ctypes.c_void_p(memory.ctypes.data + page * mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = (pages + 1) * mmap.PAGESIZE - values.nbytes if at_end else mmap.PAGESIZE
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def python(*arguments, cwd=None, **environment):
    """Run a fresh interpreter, which must succeed."""
    line = [sys.executable, *map(str, arguments)]
    done = subprocess.run(line, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def write_video(path, frames, codec="ffv1", pixels="gray", rotation=0, rate=10):
    """Encode `frames`, by default losslessly."""
    import av  # The kernels' tests also run on machines that have only the kernels' packages.

    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, options={"qmax": "2"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = pixels
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            layout = "gray" if frame.dtype == np.uint8 else "gray16le" if frame.ndim == 2 else "rgb48le"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, layout)))
        container.mux(stream.encode())


def random_spectra(shape, seed=0):
    """Float32 spectra with many ties, and every special value."""
    rng = np.random.default_rng(seed)
    special = [-np.inf, -2, -1e-45, -0.0, 0, 1e-45, 0.1, 0.25, 0.3, 5, np.inf, np.nan, -np.nan]
    return np.where(rng.random(shape) < 0.5, rng.choice(special, shape), rng.normal(1, 1, shape)).astype(
        np.float32
    )


def kitti_sequence(folder, frames, step=6):
    """Write a rig that slides to the right before walls 2 and 4 m away, by `step` / 200 m a frame."""
    walls = photo(100, 600)[::-1], photo(300, 600)[200:]
    for side in (0, 1):
        Path(folder, f"image_{side}").mkdir(parents=True)
        for frame in range(frames):
            shift = frame * step + 20 * side
            image = np.vstack([walls[0][:, shift // 2 :][:, :320], walls[1][:, shift:][:, :320]])
            image = image // 8 * 7 + noise(200, 320, 2 * frame + side) // 64
            Image.fromarray(image).save(Path(folder, f"image_{side}", f"{frame:06}.png"))
    Path(folder, "times.txt").write_text("".join(f"{frame / 10:e}\n" for frame in range(frames)))
    Path(folder, "calib.txt").write_text(
        "".join(f"P{n}: 400 0 160 {-40 * n} 0 400 100 0 0 0 1 0\n" for n in (0, 1))
    )
