"""Numba checks no bounds, so arrays are placed against pages that must not be touched."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same_corners, guarded, noise, photo

from senseline import orb
from senseline.simd import scratch

sides = pytest.mark.parametrize("at_end", [True, False])


@sides
@pytest.mark.parametrize(
    "shape", [(7, 7), (40, 8), (15, 15), (31, 31), (39, 70), (67, 67), (71, 129), (130, 200)]
)
def test_nothing_outside_the_callers_arrays_is_read(shape, at_end):
    image = noise(*shape)
    fenced = guarded(image, at_end)
    for window in (3, 7, 15):
        assert_same_corners(orb.fast(fenced, window=window), orb.fast(image, window=window))
    assert orb.extract(fenced, fenced) == orb.extract(image, image)
    if min(shape) >= 31:
        xy = np.array([(15, 15), (shape[1] - 16, shape[0] - 16)], np.int32)
        np.testing.assert_array_equal(orb.moments(fenced, guarded(xy, at_end)), orb.moments(image, xy))
    rows = noise(shape[0], 32)
    assert len(orb.match(guarded(rows, at_end), guarded(rows, at_end))) == len(rows)


@sides
@pytest.mark.parametrize("seed", range(12))
def test_scratch_memory_is_large_enough_and_its_contents_do_not_matter(seed, at_end, monkeypatch):
    height, width = np.random.default_rng(seed).integers(67, 260, 2)
    dots = np.zeros((height, width), np.uint8)
    dots[::2, ::2] = noise(height, width, seed)[::2, ::2] | 64
    image = [noise(height, width, seed), photo(height, width), dots][seed % 3]

    def everything():
        features = orb.extract(image, n_features=[3, 400, 10**6, 90][seed % 4], scale_factor=1.1 + seed / 9)
        corners = orb.fast(image, 0, window=[7, 15, 3][seed % 3], nms=seed % 2)
        return features, corners.xy.tolist(), orb.match(features.descriptors, noise(width, 32)).pairs.tolist()

    def poisoned(size, dtype):
        return guarded(noise(1, size * np.dtype(dtype).itemsize, seed)[0].view(dtype), at_end)

    expected = everything()
    monkeypatch.setattr(scratch, "aligned", poisoned)
    with ThreadPoolExecutor(1) as fresh:  # a new thread has no scratch memory yet
        assert fresh.submit(everything).result() == expected


def test_results_do_not_share_scratch_memory():
    first = orb.extract(photo(200, 200))
    kept = first.descriptors.copy(), first.xy.copy()
    orb.extract(noise(200, 200))
    np.testing.assert_array_equal(first.descriptors, kept[0])
    np.testing.assert_array_equal(first.xy, kept[1])


@sides
@pytest.mark.parametrize("shape", [(400, 401), (107, 4000), (3000, 105)])
def test_the_memory_that_threads_share_is_large_enough_for_the_most_corners(shape, at_end, monkeypatch):
    dots = np.zeros(shape, np.uint8)
    dots[::2, ::2] = noise(*shape)[::2, ::2] | 64
    expected = orb.extract(dots, n_features=10**6, threads=1)
    monkeypatch.setattr(scratch, "aligned", lambda size, dtype: guarded(np.full(size, 77, dtype), at_end))
    with ThreadPoolExecutor(1) as fresh:
        assert fresh.submit(orb.extract, dots, n_features=10**6, threads=4).result() == expected
