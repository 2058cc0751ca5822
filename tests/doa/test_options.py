"""The compiled stages against the reference: with every option, on imperfect input, in any layout."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import guarded

from senseline import doa
from senseline.simd import scratch

pytestmark = pytest.mark.filterwarnings("error")
LINE, CIRCLE = doa.Array.linear(8, 0.5), doa.Array.circular(5, 0.34)
TILTED = doa.Array(np.random.default_rng(0).uniform(-0.5, 0.5, (7, 3)))
FIELDS = "count", "azimuth", "snr_db", "fit", "signals", "unexplained"
CASES = {
    "four": (doa.Array.linear(4, 0.5), {}),
    "many": (doa.Array.linear(33, 0.5), {"sample_rate": 1e7}),
    "circle": (CIRCLE, {"sample_rate": 1e7, "squelch": 17}),
    "sector of a circle": (CIRCLE, {"azimuths": np.arange(-40, 41)}),
    "sector of a line": (LINE, {"azimuths": np.arange(-30, 31), "sample_rate": 1e7}),
    "elevations": (doa.Array.circular(6, 0.45), {"elevations": np.arange(0, 61, 5), "sample_rate": 1e7}),
    "tilted": (TILTED, {"gains": np.linspace(1, 1.1, 7) * np.exp(0.02j * np.arange(7)), "sample_rate": 1e7}),
    "one source": (LINE, {"sources": 1, "remove_dc": False, "sample_rate": 1e7}),
    "mirrored": (LINE, {"forward_backward": True}),
    "smoothed": (LINE, {"subarrays": 3, "sample_rate": 1e7}),
}


def white(rng, *shape):
    return rng.normal(size=(*shape, 2)).view(complex)[..., 0] / 2**0.5


def imperfect(array, batch, samples, seed=0):
    """Tones with an echo, a neighbour or neither, some of them raised, through gain errors and offsets."""
    rng, n = np.random.default_rng(seed), len(array)
    azimuths = rng.uniform(-45, 5, (batch, 1)) + [0, 1] * rng.choice([26 / n, 25, 45], (batch, 1))
    elevations = rng.choice([0, 0, 35], (batch, 1)) * (array.broadside() is None)
    cycles = rng.uniform(-0.4, 0.4, (batch, 2, 1))
    cycles[::2, 1] = cycles[::2, 0]
    levels = np.stack([np.full(batch, 10), rng.choice([0, 7, 7], batch)], axis=1) * 1j ** rng.uniform(
        0, 4, (batch, 2)
    )
    signals = levels[..., None] * np.exp(2j * np.pi * cycles * np.arange(samples))
    gains = 1 + 0.03 * white(rng, batch, n, 1)
    arriving = gains * array.steering(azimuths, elevations).mT @ signals
    return (arriving + white(rng, batch, n, samples) + 3 * white(rng, batch, n, 1)).astype(np.complex64)


def poisoned(size, dtype):
    return guarded(np.full(size * np.dtype(dtype).itemsize, 255, np.uint8).view(dtype))


def assert_agree(ours, theirs):
    for name in FIELDS:
        within = {"azimuth": 0.02, "snr_db": 0.05, "fit": 1e-3}.get(name, 0)
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=within, err_msg=name)


def assert_identical(ours, theirs, rows=slice(None)):
    for name in FIELDS:
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name)[rows], err_msg=name)


@pytest.mark.parametrize(("array", "options"), CASES.values(), ids=CASES)
def test_every_stage_agrees_with_the_reference_in_guarded_and_poisoned_memory(array, options, monkeypatch):
    music, snapshots = doa.Music(array, **options), guarded(imperfect(array, 37, 131))
    ratios, matrices = (
        np.linspace(0.97, 1.03, 37),
        guarded(doa.covariance(snapshots - snapshots.mean(2, keepdims=True))),
    )
    calls = (
        lambda **how: music(snapshots, **how),
        lambda **how: music.from_covariance(matrices, 131, frequency_ratio=ratios, **how),
        lambda **how: music(iter(np.array_split(snapshots[0], 3, axis=1)), pool=True, **how),
    )
    monkeypatch.setattr(scratch, "aligned", poisoned)
    with ThreadPoolExecutor(1) as fresh:  # A new thread has no scratch memory yet, and all ones is NaN.
        for call in calls:
            assert_agree(fresh.submit(call).result(), call(backend="reference"))


@pytest.mark.parametrize(("array", "options"), CASES.values(), ids=CASES)
def test_no_stage_depends_on_the_rest_of_the_batch(array, options):
    music, snapshots = doa.Music(array, **options), imperfect(array, 20, 64)
    whole = music(snapshots)
    for index in range(20):
        assert_identical(music(snapshots[index]), whole, slice(index, index + 1))


@pytest.mark.parametrize("samples", [17, 255, 256, 257, 513, 4095, 4096, 4097, 8193, 70_001])
def test_lengths_around_a_run_and_a_block_on_any_number_of_threads(samples):
    music, snapshots = doa.Music(CIRCLE, sample_rate=1e7), guarded(imperfect(CIRCLE, 14, samples))
    alone = music(snapshots, threads=1)
    assert_agree(alone, music(snapshots, backend="reference"))
    for threads in (2, 5):
        assert_identical(music(snapshots, threads=threads), alone)
        assert_identical(*(music(snapshots, pool=True, threads=each) for each in (threads, 1)))


def test_views_give_what_their_copies_do():
    music, snapshots = doa.Music(LINE, sample_rate=1e7), imperfect(LINE, 6, 600)
    framed = np.zeros(6, [("header", np.uint8, 3), ("samples", np.complex64, (8, 600))])
    framed["samples"] = snapshots
    views = (
        snapshots[::-2, ::-1, 5:],
        snapshots[..., ::2],
        np.asfortranarray(snapshots),
        np.broadcast_to(snapshots[0], (3, 8, 600)),
        snapshots[0].reshape(8, 4, 150).swapaxes(0, 1),
        snapshots.astype(">c8"),
        framed["samples"],
    )
    for view in views:
        assert_identical(music(view), music(np.array(view, np.complex64, order="C")))
    matrices = doa.covariance(snapshots)
    assert_identical(music.from_covariance(matrices.conj().mT), music.from_covariance(matrices))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("scale", [1e-200, 1e-15, 1, 1e25, 1e200])
def test_a_pool_takes_any_scale_and_an_offset_that_drifts(scale, backend):
    music = doa.Music(LINE, sample_rate=1e7, backend=backend)
    samples = imperfect(LINE, 2, 3000)[1].astype(complex) + np.repeat([0, 0.3, 0], 1000)
    pieces = np.array_split(samples * scale, 7, axis=1)
    assert_agree(music(iter(pieces), pool=True), music(samples))


def test_a_long_pool_thins_its_pairs_and_keeps_the_frequency():
    music, samples = doa.Music(LINE, sample_rate=1e7), imperfect(LINE, 2, 120_000)[1]
    assert_agree(music(iter(np.array_split(samples, 40, axis=1)), pool=True), music(samples))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(("value", "message"), [(0, "silent"), (1e6 + 0.1j, "silent"), (np.nan, "NaN")])
@pytest.mark.parametrize("samples", [300, 9000])
def test_a_bad_channel_is_named_when_it_is_long_or_pooled(value, message, samples, backend):
    snapshots = imperfect(LINE, 2, samples)
    snapshots[:, 3] = value
    for pool in (False, True):
        with pytest.raises(ValueError, match=f"channel 3 .*{message}"):
            doa.Music(LINE, backend=backend)(snapshots, pool=pool)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_covariances_that_are_rounded_indefinite_or_empty(backend):
    music = doa.Music(LINE, backend=backend)
    matrix = doa.covariance(doa.simulate(LINE, [-20, 35], 10, samples=4096, seed=0)[0])
    skewed, less_noise = matrix + 0.005 * np.tri(8, k=-1), matrix - 8 * np.eye(8)
    found = music.from_covariance([skewed, less_noise, 0 * matrix], 4096)
    assert found.count.tolist() == [2, 2, 0]
    assert abs(found.azimuth[:2, :2] - [-20, 35]).max() < 0.2
    matrix[5] = matrix[:, 5] = 0
    with pytest.raises(ValueError, match="channel 5 is silent"):
        music.from_covariance(matrix)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_three_point_sources_in_a_row_stay_three(backend):
    array = doa.Array.circular(5, 0.33)
    found = doa.Music(array, backend=backend)(doa.simulate(array, [30, 48, 66], 40, samples=8192, seed=0))
    assert found.azimuth[0, : found.count[0]] == pytest.approx([30, 48, 66], abs=1)
