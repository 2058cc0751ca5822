"""MUSIC under default settings, on what real receivers add to a signal."""

import numpy as np
import pytest

from senseline import doa

LIGHT = 299_792_458
ARRAYS = {
    "line4": doa.Array.linear(4, 0.5),
    "line8": doa.Array.linear(8, 0.5),
    "circle5": doa.Array.circular(5, 0.34),
}
pytestmark = pytest.mark.filterwarnings("error")
each_array = pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)


@pytest.fixture(params=["cpu", "reference"])
def backend(request):
    return request.param


def white(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal((*shape, 2)).view(complex)[..., 0] / 2**0.5


def scene(array, azimuths, snr_db=15, samples=1024, batch=20):
    return doa.simulate(array, azimuths, snr_db, samples=samples, batch=batch, seed=1)


def share_right(found, truth, within=2):
    near = (abs(found.azimuth[:, : len(truth)] - truth) <= within).all(axis=1)
    return np.mean(near & (found.count == len(truth)))


@each_array
@pytest.mark.parametrize("truth", [[], [25]])
def test_band_limited_noise_is_no_source(array, truth, backend):
    spectra = np.fft.fft(scene(array, truth)) * (abs(np.fft.fftfreq(1024)) < 0.05)
    assert share_right(doa.Music(array, backend=backend)(np.fft.ifft(spectra)), truth) >= 0.95


@each_array
@pytest.mark.parametrize("level", [0.3, 1, 1000])
@pytest.mark.parametrize("truth", [[], [25]])
def test_an_offset_is_no_source(array, level, truth, backend):
    samples, music = scene(array, truth), doa.Music(array, backend=backend)
    for offset in (white(20, len(array), 1), 1 + 1j):  # A converter may give all channels the same one.
        assert share_right(music(samples + level * offset), truth) >= 0.95
    assert share_right(music(samples + level * white(len(array), 1), pool=True), truth) == 1


@each_array
def test_a_beacon_on_the_carrier_is_found(array, backend):
    beacon = 3 * array.steering([40]).T
    music = doa.Music(array, backend=backend)
    assert share_right(music(scene(array, []) + beacon), [40]) == 1
    assert share_right(music(scene(array, []) + beacon, pool=True), [40]) == 1
    assert share_right(music(scene(array, [5], 10) + beacon), [5, 40]) == 1
    assert not doa.Music(array, remove_dc=True, backend=backend)(scene(array, []) + beacon).count.any()


def test_a_source_outside_the_sector_neither_hides_nor_joins_one_inside(backend):
    music = doa.Music(ARRAYS["line8"], azimuths=np.arange(-20, 21), backend=backend)
    samples = scene(music.array, [10, 50], [10, 25])
    assert (share_right(music(samples), [10]), music.spectrum(samples).shape) == (1, (20, 41))


def test_a_wide_line_searches_its_unambiguous_sector(backend):
    music = doa.Music(doa.Array.linear(4, 0.94), backend=backend)
    assert music.azimuths[[0, -1]] == pytest.approx(np.degrees(np.arcsin([-0.5 / 0.94, 0.5 / 0.94])))
    assert share_right(music(scene(music.array, [-28])), [-28]) == 1


@each_array
def test_a_signal_off_the_carrier_is_steered_at_its_own_wavelength(array, backend):
    offsets, truth = np.array([[0.3], [-0.2]]), [-30 if array.broadside() is not None else 280, 55]
    responses = [array.steering(truth[k], 0, 1 / (1 + 0.05 * offsets[k, 0])) for k in range(2)]
    samples = 30 * np.transpose(responses) @ np.exp(2j * np.pi * offsets * np.arange(4096)) + white(
        len(array), 4096
    )
    music = doa.Music(array, sample_rate=0.05 * LIGHT, backend=backend)
    assert [share_right(music(samples, pool=pool), sorted(truth), 0.2) for pool in (False, True)] == [1, 1]


@each_array
@pytest.mark.parametrize("apart", [20, 45])
def test_coherent_paths_give_both_and_not_the_angle_between(array, apart, backend):
    truth, phases = [10, 10 + apart], np.exp(2j * np.pi * np.arange(20) / 20)[:, None]
    response = array.steering(truth[0]) + 0.9 * phases * array.steering(truth[1])
    samples = 30 * response[..., None] * white(20, 1, 1024, seed=5) + scene(array, [])
    found = doa.Music(array, backend=backend)(samples)
    assert abs(found.azimuth[..., None] - truth).min(axis=2)[np.isfinite(found.azimuth)].max() < 2
    assert share_right(found, truth) >= 0.9


@pytest.mark.parametrize(
    "array", [doa.Array.linear(2, 0.5), doa.Array.linear(3, 0.5), doa.Array.circular(3, 0.28)]
)
@pytest.mark.parametrize("sources", [None, 1])
def test_the_back_ends_agree_on_two_or_three_sensors(array, sources):
    rng = np.random.default_rng(0)
    response = array.steering(rng.uniform(-90, 90, (300, 2))) * rng.uniform(0, 9, (300, 2, 1))
    coherent = response.sum(axis=1)[..., None] * white(300, 1, 128)
    for samples in (coherent, response.mT @ white(300, 2, 128)):
        noisy = samples + white(300, len(array), 128, seed=9)
        ours, theirs = (
            doa.Music(array, sources=sources, backend=each)(noisy) for each in ("cpu", "reference")
        )
        # Rounding decides whether two sources that have almost merged count as one.
        assert np.isclose(ours.azimuth, theirs.azimuth, atol=0.1, equal_nan=True).all(axis=1).sum() >= 299


@each_array
def test_each_bearing_has_its_own_snr_and_fit_and_the_squelch_drops_the_weak(array, backend):
    samples = scene(array, [5, 60], [25, 3], 8192, 3)
    found = doa.Music(array, backend=backend)(samples)
    assert abs(found.snr_db[:, :2] - [25, 3]).max() < 0.5
    assert found.fit[:, :2].min() > 0.99
    assert share_right(doa.Music(array, squelch=10, backend=backend)(samples), [5]) == 1


def test_the_fit_is_the_steering_vectors_share_in_the_signal(backend):
    array, errors = ARRAYS["line8"], np.exp(0.3j * np.array([1, -1, -1, 1, 1, -1, -1, 1]))
    found = doa.Music(array, backend=backend)(scene(array, [20], 40) * errors[:, None])
    assert found.fit[:, 0] == pytest.approx(np.cos(0.3) ** 2, abs=0.002)


@each_array
def test_covariances_give_what_their_samples_do(array, backend):
    music, samples = doa.Music(array, remove_dc=False, backend=backend), scene(array, [5, 60], [20, 5])
    covariances, expected = samples @ samples.conj().mT, music(samples)
    for scale in (1e-15, 1, 1e15):
        found = music.from_covariance(covariances * scale, samples=1024)
        np.testing.assert_allclose(
            [found.azimuth, found.snr_db], [expected.azimuth, expected.snr_db], atol=0.02
        )
    assert music.from_covariance(covariances[0]).count.tolist() == [2]
    assert music.from_covariance(np.eye(len(array))).count.tolist() == [0]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.eye(3), r"\(4, 4\)"),
        (np.tri(4), "Hermitian"),
        (-np.eye(4), "negative"),
        (np.eye(4) * np.nan, "NaN"),
    ],
)
def test_a_bad_covariance_is_named(matrix, message):
    with pytest.raises(ValueError, match=message):
        doa.Music(ARRAYS["line4"]).from_covariance(matrix)


@each_array
@pytest.mark.parametrize("is_beacon", [False, True])
def test_calibration_recovers_the_gains(array, is_beacon, tmp_path):
    n = len(array)
    gains = np.linspace(0.5, 1.5, n) * np.exp(1j * np.arange(n) ** 2)
    signal = 5 * array.steering([15]).T * (1 if is_beacon else white(20_000, seed=3))
    samples = gains[:, None] * signal + white(n, 20_000) * np.linspace(2, 1, n)[:, None]
    measured = doa.calibrate(array, samples, azimuth=15, wavelength=1.0)
    np.testing.assert_allclose(measured, gains, atol=0.02)
    for name in ("gains.csv", "gains.json"):
        doa.save_calibration(tmp_path / name, measured)
        np.testing.assert_allclose(doa.load_calibration(tmp_path / name), measured)


@pytest.mark.parametrize(("truth", "message"), [([], "no source"), ([0, 40], "more than one")])
def test_calibration_needs_exactly_one_source(truth, message):
    with pytest.raises(ValueError, match=message):
        doa.calibrate(ARRAYS["line4"], scene(ARRAYS["line4"], truth), 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("channel,gain,phase\n0,1,0\n1,nan,5\n", "channel 1 has the gain nan"),
        ("channel,gain,phase\n0,1,0\n1,-0.5,5\n", "not decibels"),
        ("channel,gain,phase\n0,1,0\n1,1,n/a\n", "line 3: its phase must be a number, not 'n/a'"),
        ('{"gains": [1, 1]}', "one gain and one phase"),
    ],
)
def test_a_bad_calibration_file_is_named(text, message, tmp_path):
    (tmp_path / "gains.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        doa.load_calibration(tmp_path / "gains.csv")


@pytest.mark.parametrize("ratio", [0, -1, np.nan, [1, 1]])
def test_a_bad_frequency_ratio_is_named(ratio):
    with pytest.raises(ValueError, match="frequency_ratio"):
        doa.Music(ARRAYS["line4"]).from_covariance(np.eye(4), frequency_ratio=ratio)


def test_a_scene_needs_a_rate_and_a_carrier(tmp_path):
    with pytest.raises(ValueError, match="sample_rate"):
        doa.simulate_audio(ARRAYS["line4"], [0], sample_rate=0)
    with pytest.raises(ValueError, match="carrier"):
        doa.simulate_recording(tmp_path / "a.sigmf-meta", "line:4:0.5wl", [0], carrier=0)


def test_resolved_paths_are_steered_at_their_own_frequency_whatever_else_is_in_the_batch():
    line = doa.Array.linear(7, 0.5)
    music, tone = doa.Music(line, sample_rate=3e7), np.exp(0.6j * np.pi * np.arange(128))
    paths = 10 * line.steering([-40, 30]).sum(axis=0)[:, None] * tone + doa.simulate(line, [], seed=0)
    expected = np.degrees(np.arcsin(np.sin(np.radians([-40, 30])) / 1.03))
    for batch in (paths, np.concatenate([paths, doa.simulate(line, [10], seed=1)])):
        np.testing.assert_allclose(music(batch).azimuth[0, :2], expected, atol=0.1)


@pytest.mark.parametrize(
    "array", [doa.Array.circular(n, radius) for n, radius in ((4, 0.3), (5, 0.34), (8, 0.6))]
)
@pytest.mark.parametrize(("elevation", "size"), [(25, 1), (40, 1), (60, 1), (0, 1 / 1.15), (0, 1.1)])
def test_a_raised_source_or_a_wrong_radius_gives_one_bearing(array, elevation, size, backend):
    truth = np.linspace(10, 350, 20)[:, None]
    response = doa.Array(array.positions * size).steering(truth, elevation).mT
    found = doa.Music(array, backend=backend)(10 * response * white(20, 1, 1024, seed=5) + scene(array, []))
    assert found.count.tolist() == [1] * 20
    assert abs(found.azimuth[:, :1] - truth).max() < 4


def test_a_source_overhead_has_no_azimuth(backend):
    array = doa.Array.circular(8, 0.6)
    found = doa.Music(array, backend=backend)(10 * white(20, 1, 1024, seed=5) + scene(array, []))
    assert (found.count.any(), found.unexplained.all()) == (False, True)


@pytest.mark.parametrize("sensors", [6, 8, 12])
@pytest.mark.parametrize("truth", [[], [25]])
def test_coupled_noise_is_no_source_in_a_long_block(sensors, truth, backend):
    array = doa.Array.linear(sensors, 0.5)
    gaps = abs(np.arange(sensors) - np.arange(sensors)[:, None])
    coupling = np.where(gaps, 0.1 * (-1.0) ** gaps / gaps.clip(1), 1)
    samples = coupling @ scene(array, truth, samples=32768, batch=3)
    assert share_right(doa.Music(array, backend=backend)(samples), truth) == 1


@each_array
@pytest.mark.parametrize("snr_db", [20, 30, 50])
def test_a_source_that_moves_within_a_block_is_one_bearing(array, snr_db, backend):
    path = array.steering(30 + np.linspace(-2.5, 2.5, 1024)).T
    samples = 10 ** (snr_db / 20) * path * white(20, 1, 1024, seed=5) + scene(array, [])
    found = doa.Music(array, backend=backend)(samples)
    assert share_right(found, [30], 2.5) == 1
    assert np.median(abs(found.snr_db[:, 0] - snr_db)) < 5


def test_a_close_pair_stays_two_if_it_is_strong_or_its_count_is_given(backend):
    line, truth = ARRAYS["line8"], [10, 12.5]
    assert share_right(doa.Music(line, backend=backend)(scene(line, truth, 45)), truth, 0.1) == 1
    assert share_right(doa.Music(line, backend=backend)(scene(line, truth, 22)), [11.25], 0.3) == 1
    assert share_right(doa.Music(line, sources=2, backend=backend)(scene(line, truth, 22)), truth, 0.5) == 1


def test_the_two_ends_of_a_line_are_not_merged_into_its_middle(backend):
    line = ARRAYS["line8"]
    assert share_right(doa.Music(line, backend=backend)(scene(line, [-76, 78], 25)), [-76, 78]) == 1


@pytest.mark.parametrize("sensors", [2, 3])
def test_a_faint_source_on_few_antennas_is_found(sensors, backend):
    array = doa.Array.linear(sensors, 0.5)
    assert share_right(doa.Music(array, backend=backend)(scene(array, [25], -8, 16384, 5)), [25], 3) == 1
