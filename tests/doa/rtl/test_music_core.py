"""The music core against its model, and the model against NumPy's eigenvectors."""

import json
from pathlib import Path

import numpy as np
import pytest
from hardware import check
from music_inputs import any_table, hard_snapshots
from support import needs_compiler, outside

from senseline import doa, hw
from senseline.doa.rtl import MusicCore
from senseline.doa.rtl.music import model
from senseline.doa.rtl.music.core import sample_words, steering_words
from senseline.hw.design import elaborate

LINE, GRID = doa.Array.linear(8, 0.5), np.linspace(-90, 90, 256)
SMALL = MusicCore(sensors=3, samples=5, points=6, region=2, lanes=4)
CORES = [MusicCore(), SMALL, MusicCore(sensors=2, samples=1, points=2, region=2, lanes=3)]


@pytest.mark.parametrize("sensors", [2, 3, 4, 5, 8, 11, 16])
def test_the_model_equals_numpys_decomposition(sensors):
    array, sources = doa.Array.linear(sensors, 0.5), min(sensors - 1, 3)
    samples = sample_words(doa.simulate(array, [-40, 5, 30][:sources], 10, batch=50, seed=sensors))
    found = model.run(samples, steering_words(array.steering(GRID)), sources)
    exact = samples @ [1, 1j]
    values, vectors = np.linalg.eigh(exact @ exact.conj().mT)
    np.testing.assert_allclose(found.eigenvalues, values[:, ::-1], rtol=5e-3)
    spectrum = (abs(array.steering(GRID) @ vectors[..., :-sources].conj()) ** 2).sum(axis=2)
    np.testing.assert_allclose(found.spectrum, spectrum, atol=1e-3 * sensors)


def test_weak_input_loses_nothing():
    samples = sample_words(doa.simulate(LINE, [10], 10, batch=5, seed=0)) >> 10
    weak, strong = (
        model.run(each, steering_words(LINE.steering(GRID)), 1) for each in (samples, samples << 10)
    )
    np.testing.assert_array_equal(weak.spectrum, strong.spectrum)
    np.testing.assert_array_equal(weak.eigenvalues * 2**20, strong.eigenvalues)


def test_a_source_40_db_under_another_is_found():
    samples = sample_words(doa.simulate(LINE, [-20, 35], [50, 10], batch=500, seed=0))
    spectrum = model.run(samples, steering_words(LINE.steering(GRID)), 2).spectrum
    assert (abs(GRID[128 + spectrum[:, 128:].argmin(axis=1)] - 35) < 1).mean() >= 0.99


@needs_compiler
@pytest.mark.parametrize("core", CORES, ids=lambda core: f"{core.sensors} sensors")
@pytest.mark.parametrize("stalls", [False, True])
def test_the_verilog_equals_the_model_as_tables_and_settings_change(core, stalls):
    rng = np.random.default_rng(0)
    trials = [
        core.trial(
            hard_snapshots(core, seed)[seed:], any_table(core, seed), 1 + seed % (core.sensors - 1), 9 * seed
        )
        for seed in (0, 8, 7, 8, 3)
    ]
    patterns = {"offer": rng.random(97) < 0.3, "accept": rng.random(1009) < 0.1} if stalls else {}
    check(core, [*trials, *core.examples()], **patterns)


@needs_compiler
def test_snapshots_follow_each_other_within_2048_clocks_whatever_they_hold():
    core = MusicCore()
    run = check(core, [core.trial(hard_snapshots(core), any_table(core), 1)])
    assert np.diff(run.sent_at[run.output.last]).max() <= 2048


@needs_compiler
def test_what_is_cut_short_is_dropped():
    (stimulus, expected), other = SMALL.trial(hard_snapshots(SMALL), any_table(SMALL)), any_table(SMALL, 1)
    half_table, half_snapshot = SMALL.stimulus(hard_snapshots(SMALL), other, 1)[:3], stimulus[6:9]
    run = hw.simulate(SMALL, hw.Beats.join([stimulus[:6], half_table, half_snapshot, stimulus[6:]]))
    assert (run.output.differences(expected), run.frame_errors) == (0, 2)


@needs_compiler
def test_samples_before_the_first_table_are_refused():
    stimulus, expected = SMALL.trial(hard_snapshots(SMALL), any_table(SMALL))
    early, stimulus.first[:] = stimulus[6:13], False
    run = hw.simulate(SMALL, hw.Beats.join([early, stimulus]))
    assert (run.output.differences(expected), run.frame_errors) == (0, 7)


@needs_compiler
@pytest.mark.parametrize("length", [1, SMALL.points - 1])
def test_a_marked_table_replaces_one_that_was_cut_short(length):
    stimulus, expected = SMALL.trial(hard_snapshots(SMALL), any_table(SMALL))
    stimulus.first[0] = True
    run = hw.simulate(SMALL, hw.Beats.join([stimulus[:length], stimulus]))
    assert (run.output.differences(expected), run.frame_errors) == (0, 1)


@needs_compiler
def test_snapshots_need_no_mark_and_a_wrong_count_is_clipped():
    for given, taken in ((0, 1), (200, 2)):
        stimulus, expected = SMALL.trial(hard_snapshots(SMALL), any_table(SMALL), taken)
        stimulus.first[:] = False
        stimulus.settings["sources"][:] = given
        assert hw.simulate(SMALL, stimulus).output.differences(expected) == 0


@needs_compiler
@pytest.mark.parametrize(
    ("azimuths", "snr_db", "options"),
    [
        ([-20, 35], 0, {}),
        ([-20, 35], [50, 10], {}),
        ([-86, 3, 60], 30, {"sources": 3}),
        ([12], 70, {"gains": np.exp(1j * np.arange(8) / 9)}),
        ([], 0, {}),
    ],
)
def test_the_back_end_agrees_with_the_cpu(azimuths, snr_db, options):
    snapshots = doa.simulate(LINE, azimuths, snr_db, batch=8, seed=1) * np.float32(1e-9)
    music = doa.Music(LINE, **options)
    found, expected = music(snapshots, backend="rtl"), music(snapshots)
    np.testing.assert_allclose(found.azimuth, expected.azimuth, atol=np.diff(music.azimuths)[0] / 2)
    if np.max(snr_db) <= 30:  # Beyond that, the noise's eigenvalues are rounded away.
        np.testing.assert_allclose(found.snr_db, expected.snr_db, atol=0.5)
        np.testing.assert_allclose(
            music.spectrum(snapshots, backend="rtl"), music.spectrum(snapshots), atol=0.02
        )


@needs_compiler
def test_a_circle_wraps_and_short_snapshots_are_padded():
    array = doa.Array.circular(8, 0.6)
    music = doa.Music(array, azimuths=np.arange(0, 360, 2), sources=2)
    snapshots = doa.simulate(array, [140, 359.4], 30, samples=50, batch=3, seed=0)
    np.testing.assert_allclose(music(snapshots, backend="rtl").azimuth, music(snapshots).azimuth, atol=0.1)


@needs_compiler
@pytest.mark.parametrize("path", outside("doa/powder/*.npy"))
def test_real_recordings(path):
    [truth] = (t for t in json.loads((path.parents[1] / "truth.json").read_text()) if path.name in t["file"])
    music = doa.Music(doa.Array(truth["sensor_positions_m"]), 299_792_458 / truth["carrier_hz"], sources=1)
    snapshots = np.load(path)[:8, :, :128]
    found, expected = (music(snapshots, backend=backend).azimuth for backend in ("rtl", "cpu"))
    np.testing.assert_allclose(found, expected, atol=np.diff(music.azimuths)[0] / 2)


def test_every_register_has_a_name():
    assert "unnamed" not in elaborate(SMALL).verilog


def test_the_datasheet_is_made_without_warnings(senseline, caplog):
    senseline("datasheet", "music-core", "--no-simulate", "-o", "sheet.html")
    assert Path("sheet.html").exists()
    assert "warning" not in caplog.text


def test_what_is_over_the_limits_is_refused():
    with pytest.raises(ValueError, match="at most 16 sensors, not 17"):
        doa.Music(doa.Array.linear(17, 0.5), backend="rtl")(
            np.exp(1j * np.arange(17 * 40).reshape(17, 40) ** 2)
        )
    with pytest.raises(ValueError, match="too few for 4 lanes"):
        MusicCore(sensors=2, lanes=4)


@needs_compiler
def test_the_command_simulates_a_recording(senseline):
    np.save("samples.npy", doa.simulate(LINE, [10], samples=400, seed=0)[0])
    done = senseline("hw", "simulate", "music", "samples.npy", "--array", "line:8:0.5wl", "--json").json
    assert (done["equals_reference"], done["words_out"], done["cycles_per_frame"] <= 2048) == (
        True,
        3 * 296,
        True,
    )
    assert "give --array" in senseline("hw", "simulate", "music", "samples.npy").err
    assert "give --sensors 8" in senseline("hw", "simulate", "music", "samples.npy", "--sensors", 5).err
