import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from support import ROOT, noise, photo, python

from senseline import orb
from senseline._base import parallel
from senseline.orb.cpu import pipeline
from senseline.simd import scratch

IMAGES = [photo(200 + 31 * n, 400 - 17 * n) for n in range(7)] + [noise(5, 5), photo(900, 1000)]


@pytest.fixture(scope="module")
def expected():
    return [orb.extract(image, threads=1) for image in IMAGES]


@pytest.mark.parametrize("threads", [None, 1, 2, 3, 16])
def test_the_thread_count_changes_nothing(expected, threads):
    extractor = orb.Extractor(threads=threads)
    assert extractor.batch(IMAGES) == expected
    assert extractor(IMAGES[-1]) == expected[-1]


def test_batch_takes_stacks_and_iterators_that_reuse_a_buffer():
    stack = np.stack([noise(90, 90, seed) for seed in range(70)])

    def camera():
        buffer = np.empty_like(stack[0])
        for frame in stack:
            buffer[:] = frame
            yield buffer

    extractor = orb.Extractor(threads=2)
    assert extractor.batch(stack) == extractor.batch(camera()) == list(map(extractor, stack))
    assert extractor.batch([]) == []


def test_batch_raises_for_a_bad_image():
    with pytest.raises(TypeError, match="uint8"):
        orb.Extractor(threads=2).batch([*IMAGES, np.zeros((90, 90)), *IMAGES])
    with pytest.raises(ValueError, match="to_grey"):
        orb.Extractor().batch(np.zeros((90, 90, 3), np.uint8))


def test_threads_share_an_extractor(expected):
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(orb.Extractor(threads=2), IMAGES * 6)) == expected * 6


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_survives_fork_after_its_threads_have_run(expected):
    extractor = orb.Extractor(threads=2)
    extractor.batch(IMAGES)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(extractor.batch, [IMAGES]).get(timeout=60) == expected


def test_pickles():
    extractor = orb.Extractor(300, 1.3, lapping_area=(0, 1000))
    assert pickle.loads(pickle.dumps(extractor))(IMAGES[0]) == extractor(IMAGES[0])


@pytest.mark.slow
def test_the_dask_example(tmp_path, expected):
    for index, image in enumerate(IMAGES):
        (tmp_path / "in" / f"cam{index % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "in" / f"cam{index % 2}" / f"{10**18 + index}.png")
    python(ROOT / "examples" / "orb_on_dask.py", tmp_path / "in", tmp_path / "out")
    times = [10**18 + index for index in range(len(IMAGES))]
    saved = [orb.Features.load(tmp_path / "out" / f"cam{time % 2}" / f"{time}.png.npz") for time in times]
    assert (saved, [each.time_ns for each in saved]) == (expected, times)


@pytest.mark.parametrize("options", [{}, {"n_levels": 2}, {"n_features": 7}, {"lapping_area": (100, 300)}])
def test_threads_that_share_a_frame_give_the_same_features(options):
    image, extractor = photo(480, 640), orb.Extractor(**options)
    for mask in (None, np.arange(640) % 200 < np.arange(480)[:, None] // 3):
        alone = extractor(image, mask, threads=1)
        assert len(alone) > 0
        assert all(extractor(image, mask, threads=threads) == alone for threads in [2, 3, 4, 16] * 3)


def test_a_large_frame_and_a_stereo_pair_give_the_same_features_in_any_number_of_bands():
    image, extractor = np.tile(photo(480, 640), (2, 3)), orb.Extractor(3000)
    alone, pair = extractor(image, threads=1), (image[:, :-8], image[:, 8:])
    assert all(extractor(image, threads=threads) == alone for threads in (2, 5, 8, 24))
    one, *more = (orb.StereoExtractor(bf=40, fx=400)(*pair, threads=threads) for threads in (1, 3, 4, 8))
    assert (one.depth > 0).any() and all(each == one for each in more)


def test_the_helpers_of_an_interrupted_frame_keep_its_memory_to_themselves(monkeypatch):
    image, extractor, sizes = photo(480, 640), orb.Extractor(threads=2), pipeline._Pyramid(1)
    expected, pyramid = extractor(image), scratch.take(sizes)[0].pixels

    def interrupt(job, copies):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(parallel._pool, "start", interrupt)
        extractor(image)
    assert extractor(image) == expected
    assert not np.shares_memory(pyramid, scratch.take(sizes)[0].pixels)
