import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import guarded, noise, outside

from senseline import doa
from senseline.simd import scratch

LINE = doa.Array.linear(8, 0.5)
CIRCLE = doa.Array.circular(8, 0.6)
pytestmark = pytest.mark.filterwarnings("error")


def clean(array, azimuths, samples=128, batch=5):
    """Snapshots with no noise at all."""
    signals = np.random.default_rng(0).standard_normal((batch, len(azimuths), 2 * samples)).view(complex)
    return array.steering(azimuths).T @ signals


def found(music, snapshots):
    """The bearings, once both back ends agree on them."""
    ours, theirs = music(snapshots), music(snapshots, backend="reference")
    np.testing.assert_array_equal(ours.count, theirs.count, strict=True)
    np.testing.assert_allclose(ours.azimuth, theirs.azimuth, atol=0.02, strict=True)
    np.testing.assert_allclose(ours.fit, theirs.fit, atol=1e-3, strict=True)
    np.testing.assert_allclose(ours.snr_db.clip(max=40), theirs.snr_db.clip(max=40), atol=1.5, strict=True)
    np.testing.assert_array_equal(np.isfinite(ours.azimuth).sum(axis=1), ours.count)
    return ours


def assert_finds(music, snapshots, truth, within):
    bearings, sources = found(music, snapshots), np.shape(truth)[-1]
    assert set(bearings.count) == {sources}
    assert abs(bearings.azimuth[:, :sources] - truth).max(initial=0) <= within
    return bearings


def test_the_convention():
    phases = np.exp(1j * np.pi * np.arange(8) * np.sin(np.radians(-20)))
    assert_finds(doa.Music(LINE), np.outer(phases, np.exp(1j * np.arange(50))), [-20], 1e-3)
    np.testing.assert_array_equal(doa.Music(LINE).azimuths, np.linspace(-90, 90, 256))
    np.testing.assert_allclose(doa.Array.circular(4, 2).positions[:2], [[2, 0, 0], [0, 2, 0]], atol=1e-12)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("sensors", [2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 33, 64])
def test_the_spectrum_is_the_energy_in_the_noise_subspace(sensors, backend):
    array, sources = doa.Array.linear(sensors, 0.5), min(3, sensors - 1)
    snapshots = doa.simulate(array, [-40, 5, 50][:sources], 10, batch=3, samples=131, seed=0)
    steering = np.exp(
        1j * np.pi * np.outer(np.arange(sensors), np.sin(np.radians(np.linspace(-90, 90, 256))))
    )
    noise_space = np.linalg.svd(snapshots - snapshots.astype(complex).mean(axis=2, keepdims=True))[0][
        ..., sources:
    ]
    expected = (abs(noise_space.conj().mT @ steering) ** 2).sum(axis=1)
    music = doa.Music(array, backend=backend)
    np.testing.assert_allclose(music.spectrum(snapshots), expected, atol=2e-5 * sensors)
    assert_finds(music, snapshots, [-40, 5, 50][:sources], 2.5)


@pytest.mark.parametrize("samples", [1, 2, 3, 4, 5, 7, 8, 9, 63, 64, 65, 255, 256, 257, 100_001])
def test_lengths_around_each_vector_and_run(samples):
    assert_finds(doa.Music(LINE, sources=1), clean(LINE, [33], samples, 2), [33], 1e-3)


def test_a_snapshots_result_does_not_depend_on_the_batch_or_the_threads():
    music = doa.Music(LINE)
    snapshots = doa.simulate(LINE, [-50, 0, 20], noise(1000, 3) / 8 - 20, batch=1000, seed=0)
    whole = music(snapshots, threads=1).azimuth
    for size in (0, 1, 3, 4, 5, 8, 9, 15, 16, 17):
        np.testing.assert_array_equal(music(snapshots[7 : 7 + size]).azimuth, whole[7 : 7 + size])
    np.testing.assert_array_equal(music(snapshots, threads=3).azimuth, whole)
    with ThreadPoolExecutor(4) as pool:
        for bearings in pool.map(pickle.loads(pickle.dumps(music)), [snapshots] * 8):
            np.testing.assert_array_equal(bearings.azimuth, whole)


def test_angles_are_refined_between_grid_points():
    truth = np.random.default_rng(0).uniform(-60, 60, (200, 1))
    assert_finds(doa.Music(LINE), doa.simulate(LINE, truth, 30, batch=200, seed=1), truth, 0.05)
    assert_finds(doa.Music(LINE, azimuths=np.arange(-90, 91, 5)), clean(LINE, [12.3, 47]), [12.3, 47], 1e-3)
    assert_finds(doa.Music(LINE, azimuths=np.arange(-90, 90, 0.01)), clean(LINE, [10, 88]), [10, 88], 0.01)


@pytest.mark.parametrize("snr_db", [0, 20, 40])
def test_the_error_is_near_the_cramer_rao_bound(snr_db):
    snr, azimuth = 10 ** (snr_db / 10), np.radians(23.4)
    bound = np.degrees((6 * (1 + 1 / (8 * snr)) / (128 * snr * 8 * 63)) ** 0.5 / (np.pi * np.cos(azimuth)))
    errors = doa.Music(LINE)(doa.simulate(LINE, [23.4], snr_db, batch=2000, seed=0)).azimuth[:, 0] - 23.4
    assert 0.93 < np.mean(errors**2) ** 0.5 / bound < 1.07


@pytest.mark.parametrize(
    ("truth", "snr_db", "within"),
    [
        ([], 0, 0),
        ([-20, 35], [20, 0], 1),
        ([-20, 35], -4, 2),
        ([-20, 35], [60, 15], 0.2),
        ([-20, 35], 120, 1e-3),
    ],
)
def test_sources_are_counted(truth, snr_db, within):
    assert_finds(doa.Music(LINE), doa.simulate(LINE, truth, snr_db, batch=100, seed=0), truth, within)


@pytest.mark.parametrize("samples", [16, 128, 50_000])
@pytest.mark.parametrize("sources", [1, 2, 4, 7])
def test_sources_are_counted_without_noise(sources, samples):
    truth = np.linspace(-55, 60, sources)
    assert_finds(doa.Music(LINE), clean(LINE, truth, samples), truth, 0.01)


@pytest.mark.parametrize("scale", [1e-200, 1e-30, 1e-12, 1e-6, 32767, 2.0**31, 1e25, 1e200])
def test_scale_does_not_matter(scale):
    snapshots = doa.simulate(LINE, [-20, 35], [20, 0], batch=3, seed=0)
    expected = doa.Music(LINE)(snapshots).azimuth
    np.testing.assert_allclose(
        found(doa.Music(LINE), snapshots.astype(complex) * scale).azimuth, expected, atol=1e-3
    )


@pytest.mark.parametrize("truth", [[-87, 10], [10, 85.5], [10, 89.5], [1, 4]])
def test_the_tag_formats_blind_spots(truth):
    assert_finds(doa.Music(LINE), clean(LINE, truth), truth, 0.01)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_the_ends_of_a_half_wavelength_line_are_one_source(backend):
    bearings = doa.Music(LINE, backend=backend)(clean(LINE, [10, 90]))
    assert set(bearings.count) == {2}
    assert abs(bearings.azimuth[:, :2] - [10, 90]).max() < 0.15


@pytest.mark.parametrize("azimuths", [None, np.arange(-180, 180), np.linspace(0, 360, 361)])
@pytest.mark.parametrize("truth", [0.2, 359.8, 180.2, 179.7])
def test_a_full_circle_wraps(truth, azimuths):
    music = doa.Music(CIRCLE, azimuths=azimuths)
    start = music.azimuths[0]
    assert_finds(music, clean(CIRCLE, [truth, 90]), sorted([(truth - start) % 360 + start, 90]), 1e-3)


def test_a_line_along_any_axis_gets_its_own_half_plane():
    along_x = doa.Array([(0.5 * n, 0) for n in range(6)])
    assert_finds(doa.Music(along_x), clean(along_x, [55, 110]), [55, 110], 1e-3)


def test_no_bearing_is_invented():
    for sources in (None, 2):
        assert_finds(doa.Music(LINE, sources=sources), np.zeros((3, 8, 128), complex), [], 0)
    assert_finds(doa.Music(LINE, sources=3), clean(LINE, [10]), [10], 1e-3)
    sector = doa.Music(LINE, azimuths=np.linspace(-30, 30, 100))
    assert_finds(sector, doa.simulate(LINE, [10, 36], [10, 20], batch=20, seed=0), [10], 0.3)
    uneven = doa.simulate(LINE, [], batch=20, samples=4000, seed=0) * np.linspace(1, 2, 8)[:, None]
    assert_finds(doa.Music(LINE), uneven, [], 0)


@pytest.mark.parametrize(
    "options", [{"forward_backward": True}, {"subarrays": 3}, {"forward_backward": True, "subarrays": 2}]
)
def test_averaging_separates_coherent_sources(options):
    echo = LINE.steering([-20, 35]).T @ [[10], [8j]] * clean(LINE, [0])[:, :1]
    snapshots = echo + doa.simulate(LINE, [], batch=5, seed=1)
    assert set(doa.Music(LINE).count_signals(snapshots)) == {1}
    assert_finds(doa.Music(LINE, **options), snapshots, [-20, 35], 0.2)


@pytest.mark.parametrize(
    ("array", "options"), [(LINE, {}), (LINE, {"subarrays": 2}), (CIRCLE, {"forward_backward": True})]
)
def test_calibration(array, options):
    gains = np.linspace(0.5, 2, 8) * np.exp(1j * np.arange(8) ** 2)
    snapshots = doa.simulate(array, [15, 60], batch=5, seed=0) * gains[:, None]
    assert_finds(doa.Music(array, gains=gains, **options), snapshots, [15, 60], 0.2)


@pytest.mark.parametrize("elevation", [12, 61.3, 84])
def test_elevation(elevation):
    music = doa.Music(CIRCLE, elevations=np.arange(0, 91, 5))
    snapshots = doa.simulate(CIRCLE, [0.3, 250], 60, elevations=[elevation, 40], batch=3, seed=0)
    bearings = assert_finds(music, snapshots, [0.3, 250], 0.05)
    assert abs(bearings.elevation[:, :2] - [elevation, 40]).max() < 0.05
    assert music.spectrum(snapshots).shape == (3, 19, 384)


@pytest.mark.parametrize("seed", range(12))
def test_arbitrary_arrays_with_guarded_and_poisoned_memory(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    array = doa.Array(rng.uniform(-0.6, 0.6, (rng.integers(6, 20), 3)))
    truth, batch = np.sort(rng.uniform(1, 100, 2) + np.array([0, 200])), rng.integers(1, 40)
    snapshots = guarded(
        doa.simulate(array, truth, 25, batch=batch, samples=rng.integers(60, 99), seed=rng), seed % 2
    )
    grid = np.linspace(0, 360, rng.integers(120, 200), endpoint=False)
    music = doa.Music(array, azimuths=grid, elevations=[-9, -2, 5] if seed % 3 else None)
    monkeypatch.setattr(
        scratch,
        "aligned",
        lambda size, dtype: guarded(np.full(size, -1).astype(np.int32).view(dtype), seed % 2),
    )
    with ThreadPoolExecutor(1) as fresh:  # a new thread has no scratch memory yet; all ones is NaN
        fresh.submit(assert_finds, music, snapshots, truth, 0.5).result()


def test_pooling_an_iterator_equals_one_long_snapshot():
    music, snapshots = doa.Music(LINE), doa.simulate(LINE, [-20, 35], -15, batch=200, seed=0)
    expected = assert_finds(music, np.hstack(list(snapshots)), [-20, 35], 0.5).azimuth
    for pieces in (snapshots, iter(snapshots)):
        np.testing.assert_allclose(music(pieces, pool=True).azimuth, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (doa.Array.linear(4, 0.94), {"azimuths": np.arange(-90, 91)}),
        (doa.Array.linear(8, 0.52), {"azimuths": np.arange(-90, 91)}),
        (LINE, {"azimuths": np.arange(360)}),
        (LINE, {"elevations": np.arange(0, 60, 5)}),
        (CIRCLE, {"elevations": np.arange(-60, 61, 5)}),
        (doa.Array([(0, 0), (1, 0), (0, 1), (1, 1)]), {}),
    ],
)
def test_ambiguity_is_said(array, options):
    with pytest.warns(doa.AmbiguityWarning, match="cannot tell"):
        assert doa.Music(array, **options).ambiguity


@pytest.mark.parametrize("path", outside("doa/powder/*.npy"))
def test_real_recordings(path):
    [truth] = (t for t in json.loads((path.parents[1] / "truth.json").read_text()) if path.name in t["file"])
    array, wavelength = doa.Array(truth["sensor_positions_m"]), 299_792_458 / truth["carrier_hz"]
    samples, azimuth = np.load(path), -truth["true_angle_deg"][0]
    assert abs(doa.Music(array, wavelength, sources=1)(samples, pool=True).azimuth[0, 0] - azimuth) < 2.5
    # The second client's eigenvalues all lie within 2.4 dB, so it cannot be counted.
    expected = [] if path.stem == "client2" else [azimuth]
    assert_finds(doa.Music(array, wavelength), np.hstack(list(samples)), expected, 2.5)


def damaged(value, where=np.s_[2, 5, 77]):
    snapshots = doa.simulate(LINE, [10], batch=4, seed=0)
    snapshots[where] = value
    return snapshots


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(
    ("snapshots", "message"),
    [
        (damaged(np.nan), "channel 5 of snapshot 2 has NaN"),
        (damaged(np.inf), "channel 5 of snapshot 2 has NaN or infinite"),
        (damaged(0, np.s_[1, 3]), "channel 3 of snapshot 1 is silent"),
        (damaged(0).mT, "swapped"),
        (damaged(0)[:, :7], "7 channels, for 8 sensors"),
        (damaged(0).real, "must be complex"),
        (damaged(0)[..., :7], "at least 16 samples"),
        (damaged(0)[..., :0], "no samples"),
        (damaged(0)[0, 0], "must be .sensors, samples"),
    ],
)
def test_bad_snapshots_are_named(snapshots, message, backend):
    with pytest.raises((TypeError, ValueError), match=message):
        doa.Music(LINE, backend=backend)(snapshots)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: doa.Music(LINE, sources=8), "sources, for 8 sensors, must be from 1 to 7"),
        (lambda: doa.Music(LINE, sources=6, subarrays=3), "from 1 to 5"),
        (lambda: doa.Music(LINE, wavelength=0), "wavelength"),
        (lambda: doa.Music(LINE, wavelength=1e-9), "check the units"),
        (lambda: doa.Music(LINE, azimuths=[3, 2, 1]), "ascend"),
        (lambda: doa.Music(LINE, azimuths=[0, 1, np.nan]), "azimuths"),
        (lambda: doa.Music(LINE, gains=[1, 0] * 4), "gains"),
        (lambda: doa.Music(CIRCLE, subarrays=2), "evenly spaced"),
        (lambda: doa.Music(doa.Array.circular(5, 0.3), forward_backward=True), "symmetric"),
        (lambda: doa.Music(LINE.positions), "doa.Array"),
        (lambda: doa.Music(LINE, backend="fpga"), "no back end"),
        (lambda: doa.Music(doa.Array([(0, 0, 0), (0, 0, 1)])), "vertical"),
        (lambda: doa.Array.linear(65, 0.5), "from 2 to 64"),
        (lambda: doa.Array([(0, 0), (1, 0), (0, 0)]), "sensors 0 and 2"),
        (lambda: doa.Array(np.zeros((3, 8))), "2 or 3"),
    ],
)
def test_bad_options_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
