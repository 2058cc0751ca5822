import numpy as np
import pytest

from senseline import doa
from senseline.doa import cpu, reference
from senseline.doa.radio import occupancy

RATE, CARRIER, SAMPLES = 2.4e6, 100e6, 2**17
WAVELENGTH = 299_792_458 / CARRIER
LINE = doa.Array.linear(4, 0.48 * WAVELENGTH)
# Each transmitter has its offset from the carrier, its bandwidth, its azimuth and its power in decibels.
SIX = [
    (-900e3, 25e3, -50, 0),
    (-500e3, 0, 30, -10),
    (-100e3, 200e3, -10, 20),
    (300e3, 12e3, 55, -5),
    (325e3, 12e3, 5, -5),
    (1e6, 100e3, -30, 5),
]


def band(transmitters, seed=0):
    rng, frequencies = np.random.default_rng(seed), np.fft.fftfreq(SAMPLES, 1 / RATE)
    samples = rng.standard_normal((4, 2 * SAMPLES)).view(complex) / 2**0.5 + [[1], [-2j], [0.5], [1j]]
    for offset, width, azimuth, power_db in transmitters:
        signal = np.fft.ifft(rng.standard_normal(2 * SAMPLES).view(complex) * (abs(frequencies) <= width / 2))
        signal *= 10 ** (power_db / 20) / np.mean(abs(signal) ** 2) ** 0.5
        signal *= np.exp(2j * np.pi * offset / RATE * np.arange(SAMPLES))
        samples += LINE.steering([azimuth], 0, 299_792_458 / (CARRIER + offset)).T * signal
    return samples


def channels(backend="cpu", **options):
    return doa.Channels(doa.Music(LINE, WAVELENGTH, backend=backend), RATE, CARRIER, **options)


@pytest.mark.parametrize("frame", [32, 64, 2048])
@pytest.mark.parametrize("frames", [1, 7, 8, 15, 16, 17, 33])
def test_the_spectrogram_equals_numpys(frame, frames):
    samples = (
        np.random.default_rng(0).standard_normal((3, (frames + 1) * frame), np.float32).view(np.complex64)
    )
    arguments = samples, samples[:, 0].copy(), np.hanning(frame).astype(np.float32), range(-frame // 2, 9), 1
    np.testing.assert_allclose(
        cpu.spectrogram(*arguments), reference.spectrogram(*arguments), atol=5e-6 * frame
    )


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_survey_finds_six_transmitters_on_four_antennas(backend):
    found, (offsets, widths, azimuths, powers) = channels(backend)(band(SIX)), np.transpose(SIX)
    assert found.azimuth[0] == pytest.approx(azimuths, abs=0.5)
    assert (abs(found.frequency[0] - CARRIER - offsets) < 500 + widths / 20).all()
    assert found.power_db[0] == pytest.approx(powers, abs=0.7)


@pytest.mark.parametrize("seed", range(3))
def test_a_survey_of_noise_and_an_offset_finds_nothing(seed):
    assert channels()(band([], seed)).count.tolist() == [0]


def test_two_transmitters_on_one_channel_are_both_found():
    found = channels()(band([(2e5, 50e3, -20, 5), (2e5, 50e3, 35, 0)]))
    assert np.sort(found.azimuth[0]) == pytest.approx([-20, 35], abs=0.5)


@pytest.mark.parametrize(("offset", "width", "azimuth", "power_db"), SIX)
def test_tuning_takes_one_channel(offset, width, azimuth, power_db):
    found = channels(tune=CARRIER + offset, bandwidth=max(width, 5e3), block=SAMPLES)(band(SIX))
    assert found.azimuth[0] == pytest.approx([azimuth], abs=0.5)
    assert found.power_db[0] == pytest.approx([power_db], abs=0.7)


def test_tuning_to_an_empty_channel_finds_nothing():
    assert channels(tune=CARRIER + 600e3, bandwidth=25e3)(band(SIX)).count.tolist() == [0]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"tune": 3e5, "bandwidth": 1e4}, "own frequency"), ({"tune": CARRIER}, "go together")],
)
def test_bad_tuning_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        channels(**options)


def tones(*transmitters):
    samples = band([])
    for offset, azimuth, power_db in transmitters:
        tone = 10 ** (power_db / 20) * np.exp(2j * np.pi * offset / RATE * np.arange(SAMPLES))
        samples += LINE.steering([azimuth], 0, 299_792_458 / (CARRIER + offset)).T * tone
    return samples


def test_channels_that_touch_are_told_apart():
    found = channels()(band([(2e5, 50e3, -20, 10), (2.5e5, 50e3, 35, 10)]))
    assert found.azimuth[0] == pytest.approx([-20, 35], abs=0.5)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("offset", [20_010, 100_300, -700_001])
def test_a_strong_tone_leaves_no_copy_on_the_carrier(backend, offset):
    assert channels(backend)(tones((offset, -30, 60))).frequency[0] == pytest.approx(
        [CARRIER + offset], abs=50
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.real, "must be complex"),
        (lambda samples: np.stack([samples] * 2), "one block"),
        (lambda samples: samples * 1e22, "too large"),
        (lambda samples: samples * 1e-25, "too small"),
        (lambda samples: samples * [[1], [1], [np.nan], [1]], "channel 2 has NaN"),
    ],
)
def test_bad_samples_are_named(spoil, message):
    with pytest.raises((TypeError, ValueError), match=message):
        channels()(spoil(band([])))


def test_a_signal_that_spills_into_its_strong_neighbours_channel_is_listed_once():
    azimuths, powers_db = np.array([-30, 30, 30]), np.array([40, -14, -6])
    touching, apart = (np.array([[0, 20], [0, 20], [start, 40]]) for start in (20, 22))
    assert occupancy.is_own(azimuths, powers_db, touching).tolist() == [True, False, True]
    assert occupancy.is_own(azimuths, powers_db, apart).all()
