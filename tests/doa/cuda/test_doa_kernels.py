"""The cuda back end against the reference: on a GPU, the emulator or, at small sizes, Numba's simulator."""

import numpy as np
import pytest
from support import SIMULATED, full_size, random_spectra

from senseline import doa

pytestmark = pytest.mark.usefixtures("cupy")
LINE, CIRCLE = doa.Array.linear(8, 0.5), doa.Array.circular(8, 0.6)
BATCH = 1 if SIMULATED else 60


def checked(music, snapshots, within=0.01, against="reference", **options):
    ours, theirs = (music(snapshots, backend=backend, **options) for backend in ("cuda", against))
    np.testing.assert_array_equal(ours.count, theirs.count, strict=True)
    np.testing.assert_array_equal(ours.unexplained, theirs.unexplained, strict=True)
    np.testing.assert_allclose(ours.azimuth, theirs.azimuth, atol=within, strict=True)
    np.testing.assert_allclose(ours.fit, theirs.fit, atol=1e-3, strict=True)
    np.testing.assert_allclose(ours.snr_db.clip(max=40), theirs.snr_db.clip(max=40), atol=0.5, strict=True)
    if theirs.elevation is not None:
        np.testing.assert_allclose(ours.elevation, theirs.elevation, atol=5 * within, strict=True)
    return ours


def clean(array, azimuths, samples=64):
    signals = np.random.default_rng(0).standard_normal((BATCH, len(azimuths), 2 * samples)).view(complex)
    return array.steering(azimuths).T @ signals


@pytest.mark.parametrize(
    "sensors", [2, 5, 8, 9, *(pytest.param(n, marks=full_size) for n in (3, 16, 17, 33, 64))]
)
def test_sensors_around_the_size_of_a_team(sensors):
    array, truth = doa.Array.linear(sensors, 0.5), [-40, 5, 50][: sensors - 1]
    snapshots = doa.simulate(array, truth, 10, batch=min(BATCH, 200 // sensors), samples=131, seed=0)
    assert set(checked(doa.Music(array), snapshots, 2e-4).count) == {len(truth)}


@pytest.mark.parametrize("truth", [[], [20], [-20, 35]])
def test_the_spectrum_is_the_energy_in_the_noise_subspace(truth):
    snapshots, music = doa.simulate(LINE, truth, 10, batch=BATCH, seed=0), doa.Music(LINE, backend="cuda")
    noise_space = np.linalg.svd(snapshots - snapshots.astype(complex).mean(axis=2, keepdims=True))[0][
        ..., len(truth) :
    ]
    expected = (abs(noise_space.conj().mT @ LINE.steering(music.azimuths).T) ** 2).sum(axis=1)
    np.testing.assert_allclose(music.spectrum(snapshots), expected, atol=1e-4)
    assert set(music.count_signals(snapshots)) == {len(truth)}


@full_size
@pytest.mark.parametrize("samples", [1, 2, 8, 9, 15, 16, 17, 33, 127, 128, 129, 20_001])
def test_lengths_around_a_chunk(samples):
    assert checked(doa.Music(LINE, sources=1), clean(LINE, [33], samples)[:3], 1e-3).azimuth == pytest.approx(
        33
    )


@full_size
def test_a_snapshots_result_does_not_depend_on_the_batch():
    music, snapshots = doa.Music(LINE, backend="cuda"), doa.simulate(LINE, [-50, 20], 0, batch=50, seed=0)
    whole = music(snapshots).azimuth
    for size in (0, 1, 3, 4, 5, 11, 12, 13, 16, 17):
        np.testing.assert_array_equal(music(snapshots[7 : 7 + size]).azimuth, whole[7 : 7 + size])


@full_size
def test_random_scenes_give_the_cpus_counts_and_angles():
    rng, music = np.random.default_rng(0), doa.Music(LINE)
    truth = np.array([-50, 0, 45]) + rng.uniform(-15, 15, (2000, 3))
    snapshots = doa.simulate(LINE, truth, rng.uniform(-25, 30, (2000, 3)), batch=2000, seed=0)
    ours, theirs = music(snapshots, backend="cuda"), music(snapshots)
    assert set(theirs.count) == {0, 1, 2, 3}
    np.testing.assert_array_equal(ours.count, theirs.count)
    np.testing.assert_allclose(ours.azimuth, theirs.azimuth, atol=0.01)


@full_size
@pytest.mark.parametrize("truth", [[0], [-87, 10], [10, 89.5], [1, 4], np.linspace(-55, 60, 7)], ids=str)
def test_without_noise(truth):
    assert set(checked(doa.Music(LINE), clean(LINE, truth), 0.02).count) == {len(truth)}


def test_offsets_beacons_coloured_noise_and_coherent_paths():
    noise, rng = doa.simulate(LINE, [], batch=4, samples=256, seed=0), np.random.default_rng(0)
    noise[0] += 3 * rng.standard_normal((8, 2)).view(complex)
    noise[1] += 3 * LINE.steering([40]).T
    noise[2] = np.fft.ifft(np.fft.fft(noise[2]) * (np.arange(256) < 30))
    noise[3] += 9 * LINE.steering([5, 18]).sum(axis=0)[:, None] * clean(LINE, [0], 256)[0, 0]
    assert checked(doa.Music(LINE), noise).count.tolist() == [0, 1, 0, 2]


def test_scattered_and_raised_sources_and_coupled_noise():
    samples = doa.simulate(CIRCLE, [], batch=3, samples=512, seed=0)
    samples[0] += 20 * CIRCLE.steering(np.linspace(27, 33, 512)).T * clean(CIRCLE, [0], 512)[0, 0]
    samples[1] += 9 * CIRCLE.steering([100], 55).T * clean(CIRCLE, [0], 512)[0, 0]
    assert checked(doa.Music(CIRCLE), samples).count.tolist() == [1, 1, 0]
    gaps = abs(np.arange(8) - np.arange(8)[:, None])
    coupling = np.where(gaps, 0.1 * (-1.0) ** gaps / gaps.clip(1), 1)
    assert doa.Music(LINE, backend="cuda").from_covariance(coupling @ coupling, 65536).count.tolist() == [0]


def imperfect(array, batch, seed=0):
    """One source with gain errors, with an echo, spread over some degrees, or above the array."""
    rng, snapshots = np.random.default_rng(seed), doa.simulate(array, [], batch=batch, samples=128, seed=seed)
    for kind, snapshot in enumerate(snapshots):
        azimuth, signal = (
            rng.uniform(-50, 20),
            10 ** rng.uniform(0.3, 1.3) * np.exp(2j * np.pi * rng.random(128)),
        )
        heard = array.steering([azimuth], 50 * (kind % 4 == 3)).T
        if kind % 4 == 1:
            heard = heard + rng.uniform(0.4, 1) * 1j**kind * array.steering([azimuth + rng.uniform(15, 50)]).T
        if kind % 4 == 2:
            heard = array.steering(azimuth + np.linspace(0, rng.uniform(2, 15), 128)).T
        errors = 1 + (0.04 if kind % 4 == 0 else 0.005) * rng.normal(size=(len(array), 2)).view(complex)
        snapshot += errors * heard * signal
    return snapshots


@full_size
@pytest.mark.parametrize(
    ("array", "options"),
    [
        (LINE, {}),
        (LINE, {"sources": 1}),
        (LINE, {"subarrays": 3, "forward_backward": True}),
        (CIRCLE, {"squelch": 12}),
        (doa.Array.circular(5, 0.35), {"azimuths": np.arange(-40, 30)}),
        (doa.Array.linear(17, 0.5), {}),
    ],
)
def test_imperfect_scenes_give_the_references_bearings(array, options):
    assert checked(doa.Music(array, **options), imperfect(array, 100), 0.05).count.any()


@pytest.mark.parametrize(
    ("array", "options", "samples"),
    [
        (LINE, {}, 64),
        (CIRCLE, {"azimuths": np.arange(0, 360, 3), "gains": np.exp(1j * np.arange(8))}, 33),
        pytest.param(CIRCLE, {"elevations": np.arange(0, 90, 10)}, 200, marks=full_size),
        pytest.param(LINE, {}, 4096, marks=full_size),
        pytest.param(LINE, {}, 9000, marks=full_size),
    ],
)
def test_tones_off_the_carrier_are_steered_at_their_own_wavelengths(array, options, samples):
    music, batch = doa.Music(array, sample_rate=3e7, **options), min(BATCH, 3)
    ratios, truth = 1 + 0.1 * (cycles := np.array([0.3, -0.2, 0])), [20, 60, -40]
    elevation = 30 * ("elevations" in options)
    heard = np.stack(
        [array.steering(a, elevation, 1 / r) for a, r in zip(truth, ratios, strict=True)], axis=1
    )
    tones = 30 * np.exp(2j * np.pi * cycles[:, None] * np.arange(samples))
    noise = doa.simulate(array, [], batch=batch, samples=samples, seed=0)
    offsets = 20 * np.exp(1j * np.arange(8) ** 2)[:, None]
    snapshots = (heard[:, :2] @ tones[:2] + noise + offsets) * music.gains[:, None]
    np.testing.assert_allclose(checked(music, snapshots).azimuth[:, :2], [truth[:2]] * batch, atol=0.5)
    checked(music, snapshots, pool=True)
    checked(music, (heard[:, 2:] @ tones[2:] + noise) * music.gains[:, None])  # a beacon
    covariances, ratios = noise @ noise.conj().mT + 1e4 * heard[:, :1] @ heard[:, :1].conj().T, ratios[:batch]
    ours, theirs = (
        music.from_covariance(covariances, frequency_ratio=ratios, backend=b) for b in ("cuda", "cpu")
    )
    np.testing.assert_allclose(ours.azimuth, theirs.azimuth, atol=0.01)


@full_size
@pytest.mark.parametrize("sensors", [8, 9])
def test_offsets_of_any_size_cost_a_weak_source_nothing(sensors):
    array, rng = doa.Array.linear(sensors, 0.5), np.random.default_rng(0)
    snapshots = doa.simulate(array, [-20, 35], [45, 5], batch=8, samples=300, seed=0)
    sizes = np.array([0, 0.1, 0.55, 0.6, 1, 10, 100, 1000]) * snapshots.std()
    snapshots += sizes[:, None, None] * np.exp(2j * np.pi * rng.random((8, sensors, 1)))
    assert set(checked(doa.Music(array, remove_dc=True), snapshots).count) == {2}
    for constant in rng.standard_normal((10, 2)).view(complex) * 1e6:
        snapshots[0, 3] = constant
        with pytest.raises(ValueError, match="channel 3 is silent"):
            doa.Music(array, backend="cuda")(snapshots[0])


@full_size
def test_minima_on_a_grid_of_more_columns_than_the_screen_has_bits():
    # The sources are 256 points apart, so they share a lane and a bit.
    music = doa.Music(LINE, azimuths=np.linspace(-90, 90, 721))
    assert set(checked(music, doa.simulate(LINE, [-64, 0, 64], 20, batch=BATCH, seed=0)).count) == {3}


def test_a_signal_that_fits_no_direction_is_unexplained():
    phases = np.exp(1j * np.pi * np.arange(8) ** 2 / 8)[:, None]  # A chirp's fit is flat, and poor.
    snapshots = doa.simulate(LINE, [0], 20, batch=2, seed=0) * np.stack([phases, phases**0])
    assert checked(doa.Music(LINE), snapshots).unexplained.tolist() == [True, False]


def test_a_circle_wraps():
    snapshots = doa.simulate(CIRCLE, [0.2, 200], 15, batch=BATCH, samples=32, seed=0)
    assert set(checked(doa.Music(CIRCLE, azimuths=np.arange(0, 360, 3)), snapshots).count) == {2}


@pytest.mark.parametrize("elevations", [[20, 50], pytest.param([88, 30], marks=full_size)])
def test_elevations_on_a_grid_too_large_for_shared_memory(elevations):
    music = doa.Music(CIRCLE, azimuths=np.arange(0, 360, 4), elevations=np.linspace(0, 90, 13))
    snapshots = doa.simulate(CIRCLE, [70, 250], 25, elevations=elevations, batch=BATCH, samples=32, seed=0)
    # At the pole azimuth means nothing, and only float32 makes the same choice of it.
    assert set(checked(music, snapshots, 0.02, "cpu").count) == {2}


@pytest.mark.parametrize("options", [{"forward_backward": True}, {"subarrays": 3, "forward_backward": True}])
def test_gains_and_averaging(options):
    gains = np.random.default_rng(0).normal(1, 0.3, 16).view(complex)
    coherent = LINE.steering([-25, 30]).T @ [[1], [0.8j]] * np.exp(1j * np.arange(40))
    snapshots = (30 * coherent + doa.simulate(LINE, [], batch=BATCH, samples=40, seed=0)) * gains[:, None]
    assert set(checked(doa.Music(LINE, sources=2, gains=gains, **options), snapshots).count) == {2}


@full_size
def test_extreme_silent_and_faulty_snapshots():
    music, snapshots = doa.Music(LINE), doa.simulate(LINE, [-20, 35], batch=4, seed=0).astype(complex)
    snapshots *= np.array([1e-200, 1, 0, 1e25])[:, None, None]
    assert checked(music, snapshots).count.tolist() == [2, 2, 0, 2]
    assert checked(music, snapshots[1:3], pool=True).count.tolist() == [2]
    for value, message in ((0, "channel 3 of snapshot 1 is silent"), (np.nan, "NaN")):
        snapshots[1, 3] = value
        with pytest.raises(ValueError, match=message):
            music(snapshots, backend="cuda")


@pytest.mark.parametrize(
    ("shape", "region"),
    [((2, 48), 8), ((0, 16), 8), ((9,), 1), *(pytest.param((n, 256), 8, marks=full_size) for n in (7, 8, 9))],
)
def test_tags(shape, region):
    spectra = random_spectra(shape)
    tags = doa.scan(spectra, region=region, backend="cuda")
    np.testing.assert_array_equal(tags, doa.scan(spectra, region=region, backend="reference"), strict=True)
    ours, theirs = (doa.find(spectra, tags, backend=backend) for backend in ("cuda", "reference"))
    np.testing.assert_array_equal(ours, theirs, strict=True)


def test_wideband_is_refused_at_once():
    with pytest.raises(ValueError, match=r"cuda back end has no doa.WidebandMusic or doa.Talkers; use cpu"):
        doa.WidebandMusic(doa.Array.circular(4, 0.03), backend="cuda")


@full_size
@pytest.mark.parametrize(
    ("sensors", "samples"), [(5, 4095), (5, 4096), (5, 4097), (5, 33 * 256 - 1), (9, 5000), (5, 10_241)]
)
@pytest.mark.parametrize("centres", [False, True])
def test_a_long_snapshot_is_summed_in_pieces(sensors, samples, centres, monkeypatch):
    from senseline import gpu
    from senseline.doa.cuda import layout, pieces, sums

    monkeypatch.setattr(pieces, "_MOST", 40)
    array = doa.Array.linear(sensors, 0.5)
    drift = np.linspace(300, 301, samples) * np.exp(1j * np.arange(sensors))[:, None]
    snapshots = (doa.simulate(array, [20], 10, batch=2, samples=samples, seed=0) + drift).astype(np.complex64)
    pairs = layout.setup(doa.Music(array)._plan).value.pairs
    found = sums.summed(gpu.upload(snapshots), pairs, centres).get()
    means = snapshots.mean(axis=2, dtype=complex)
    centred = snapshots - centres * means[..., None]
    expected = (centred @ centred.conj().mT)[:, *np.tril_indices(sensors)]
    np.testing.assert_allclose(found[:, :-sensors], expected, atol=1e-5 * abs(expected).max())
    np.testing.assert_allclose(found[:, -sensors:], means, rtol=1e-6)
    if centres:
        checked(doa.Music(array), snapshots - drift.astype(np.complex64))
