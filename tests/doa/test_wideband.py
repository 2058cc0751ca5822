import json

import numpy as np
import pytest
import soundfile
from support import guarded, outside

from senseline import doa
from senseline.doa import cpu, reference

MICS = doa.Array.circular(6, 0.06)


def found(music, audio, **options):
    ours = music(audio, **options)
    np.testing.assert_allclose(ours.azimuth, music(audio, **options, backend="reference").azimuth, atol=0.01)
    return ours


@pytest.mark.parametrize("frame", [32, 64, 512, 1024])
@pytest.mark.parametrize("frames", [1, 3, 4, 5, 8, 15, 16, 17, 40])
def test_the_transform_equals_numpys(frame, frames):
    audio = np.random.default_rng(0).standard_normal(
        (2, 3, (frames + 1) * frame // 2 + frames % 2), np.float32
    )
    arguments = guarded(audio), np.hanning(frame).astype(np.float32), range(2, frame // 2), 1
    np.testing.assert_allclose(
        cpu.stft(*arguments), reference.stft(*arguments), atol=2e-6 * frame**0.5, strict=True
    )


def test_a_delay_of_whole_samples():
    sound = np.random.default_rng(0).standard_normal(8003)
    spacing = 2 * 343 / 16000  # so one sample's lead at each next microphone is sin(30°)
    audio = np.stack([sound[lead : 8000 + lead] for lead in range(4)])
    assert found(doa.WidebandMusic(doa.Array.linear(4, spacing)), audio).azimuth[0, 0] == pytest.approx(
        30, abs=0.1
    )


@pytest.mark.parametrize(
    ("truth", "snr_db", "sources", "within"),
    [
        ([359.8], 40, 1, 0.1),
        ([130], -5, 1, 1.5),
        ([60], 10, 2, 0.5),
        ([60, 130], [20, 5], 2, 1),
        ([60, 200], 10, None, 1),
    ],
)
def test_sources(truth, snr_db, sources, within):
    bearings = found(
        doa.WidebandMusic(MICS, sources=sources), doa.simulate_audio(MICS, truth, snr_db, seed=0)
    )
    assert bearings.count.tolist() == [len(truth)]
    np.testing.assert_allclose(bearings.azimuth[0, : len(truth)], truth, atol=within)


def test_of_two_talkers_one_is_reported_not_a_place_between():
    small = doa.Array.circular(4, 0.032)
    bearings = found(
        doa.WidebandMusic(small), doa.simulate_audio(small, [0.5, 90], samples=40_000, seed=0), block=8000
    )
    assert bearings.azimuth.shape == (5, 1)
    assert abs(bearings.azimuth - [0.5, 90]).min(axis=1).max() < 0.5


@pytest.mark.parametrize("radius", [0.03, 0.2])
def test_a_bins_width_is_no_second_source(radius):
    array = doa.Array.circular(6, radius)
    for azimuth in (17.3, 130, 250.6):
        audio = doa.simulate_audio(array, [azimuth], 100, seed=0)
        bearings = found(doa.WidebandMusic(array, sources=None), audio)
        assert (bearings.count[0], bearings.azimuth[0, 0]) == (1, pytest.approx(azimuth, abs=0.05))


def test_a_slope_at_the_zenith_is_no_source():
    audio = doa.simulate_audio(MICS, [100], 0, elevations=60, seed=0)
    bearings = found(doa.WidebandMusic(MICS, sources=2, elevations=np.arange(0, 91, 5)), audio)
    assert (bearings.count[0], bearings.elevation[0, 0]) == (1, pytest.approx(60, abs=2))


def test_a_pure_tone_and_elevation():
    lead = MICS.positions @ doa.common.array.unit_vectors(130, 35) / 343
    tone = np.sin(2 * np.pi * 1234 * (np.arange(16000) / 16000 + lead[:, None]))
    bearings = found(doa.WidebandMusic(MICS, elevations=np.arange(0, 90, 3)), tone)
    np.testing.assert_allclose([bearings.azimuth[0, 0], bearings.elevation[0, 0]], [130, 35], atol=2.5)


def test_blocks_follow_a_talker_and_pauses_give_nothing():
    talk = [doa.simulate_audio(MICS, where, samples=4000, seed=0) for where in ([40], [], [300])]
    audio = np.hstack([*talk, np.zeros((6, 4000)), np.full((6, 4000), 3.3), talk[0], talk[0][:, :700]])
    bearings = found(doa.WidebandMusic(MICS), audio, block=4000)
    np.testing.assert_allclose(bearings.azimuth[:, 0], [40, np.nan, 300, np.nan, np.nan, 40], atol=0.3)


def test_noise_gives_no_bearing_even_in_short_blocks():
    audio = doa.simulate_audio(MICS, [], samples=200_000, seed=0)
    assert [doa.WidebandMusic(MICS)(audio, block=block).count.sum() for block in (1024, 3000, 16000)] == [
        0,
        0,
        0,
    ]


def test_pieces_integers_and_scale_give_the_same():
    music, audio = doa.WidebandMusic(MICS), doa.simulate_audio(MICS, [77], 0, samples=400_000, seed=0)
    expected = music(audio).azimuth
    assert expected[0, 0] == pytest.approx(77, abs=0.2)
    pieces = iter(np.split(audio, [100, 130, 5000, 5001], axis=1))
    for other in (pieces, audio * 1e-9, np.rint(audio * 3000).astype(np.int16), np.asfortranarray(audio)):
        np.testing.assert_allclose(music(other).azimuth, expected, atol=0.01)


@pytest.mark.parametrize("path", outside("doa/respeaker/a180e20_[0-9]*.wav"))
def test_real_recordings(path):
    [truth] = (t for t in json.loads((path.parents[1] / "truth.json").read_text()) if path.name in t["file"])
    music = doa.WidebandMusic(doa.Array(truth["sensor_positions_m"]))
    assert found(music, soundfile.read(path)[0].T).azimuth[0, 0] == pytest.approx(180, abs=3)


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({}, np.transpose, "swapped"),
        ({}, lambda audio: audio[:5], "5 channels"),
        ({}, lambda audio: audio[:, :500], "at least one frame"),
        ({}, lambda audio: audio * 1j, "use Music"),
        ({}, lambda audio: np.where(audio > 3, np.nan, audio), "NaN"),
        ({}, lambda audio: audio * np.arange(6)[:, None], "channel 0 is silent"),
        ({}, lambda audio: np.vstack([audio[:5], 0 * audio[5] - 1]), "channel 5 is silent"),
        ({}, lambda audio: audio * 1e-25, "too small"),
        ({"speed": 0.343}, np.copy, "check its units"),
        ({"band": (500, 9000)}, np.copy, "half the rate"),
        ({"band": (505, 510)}, np.copy, "no bin"),
        ({"frame": 500}, np.copy, "power of two"),
        ({"sources": 6}, np.copy, "from 1 to 5"),
    ],
)
def test_bad_input_is_named(options, change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        doa.WidebandMusic(MICS, **options)(change(doa.simulate_audio(MICS, [10], seed=0)))
