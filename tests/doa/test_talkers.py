import json

import numpy as np
import pytest
import soundfile
from support import outside

from senseline import doa, io
from senseline.doa import cpu, reference
from senseline.doa.common import onsets
from senseline.doa.sound.voting import Tally

MICS = doa.Array.circular(4, 0.032)
FREQUENCIES = np.fft.rfftfreq(64_000, 1 / 16000)


def arriving(array, signal, azimuth, elevation=0, delay=0):
    leads = array.positions @ doa.common.array.unit_vectors(azimuth, elevation) / 343 - delay
    return np.fft.irfft(np.fft.rfft(signal) * np.exp(2j * np.pi * FREQUENCIES * leads[:, None]))


def talker(array, azimuth, seed):
    """Syllables of noise, which echo from all sides."""
    rng = np.random.default_rng(seed)
    voice = rng.standard_normal(64_000) * np.repeat(rng.random(40) < 0.4, 1600)
    echoes = (
        0.3 * np.exp(-delay / 0.08) * arriving(array, voice, rng.uniform(0, 360), rng.uniform(-60, 60), delay)
        for delay in rng.uniform(0.005, 0.2, 30)
    )
    return arriving(array, voice, azimuth, 0 if array.broadside() is not None else 20) + sum(echoes)


def diffuse(array, seed=0):
    distances = np.linalg.norm(array.positions[:, None] - array.positions, axis=2)
    powers, vectors = np.linalg.eigh(np.sinc(2 * FREQUENCIES[:, None, None] * distances / 343))
    parts = np.random.default_rng(seed).standard_normal((len(powers), 2 * len(array))).view(complex)
    audio = np.fft.irfft(np.einsum("fij,fj->if", vectors, powers.clip(0) ** 0.5 * parts))
    return audio / audio.std()


def heard(array, audio, **options):
    ours, theirs = (doa.Talkers(array, backend=each, **options)(audio) for each in ("cpu", "reference"))
    np.testing.assert_allclose(ours.azimuth, theirs.azimuth, atol=0.1)
    return ours.azimuth[0, : ours.count[0]].tolist()


@pytest.mark.parametrize("frames", [1, 2, 3, 15, 16, 17, 33])
def test_the_votes_equal_the_references(frames):
    talkers = doa.Talkers(MICS)
    audio = talker(MICS, 70, 3)[None, :, 1000:][..., : (frames + 1) * 256] * np.geomspace(
        1, 1.5**frames, (frames + 1) * 256
    )
    bins = reference.stft(audio + 0.01, talkers._framing.window, talkers._bins, 1)[0, talkers._voting]
    ours, theirs = (
        each.vote(talkers._ballot, np.ascontiguousarray(bins, np.complex64)) for each in (cpu, reference)
    )
    assert (ours.shape, frames < 15 or len(ours) > 0) == (theirs.shape, True)
    assert np.bitwise_count(ours ^ theirs).sum() <= len(ours) / 100  # Rounding may tip a rare direction.


@pytest.mark.parametrize(
    ("array", "truth"),
    [
        (MICS, [200]),
        (MICS, [30, 100, 250]),
        (doa.Array.circular(8, 0.1), [10, 45, 180, 300]),
        (doa.Array.linear(4, 0.035), [-30, 10, 45]),
        (doa.Array.linear(2, 0.06), [-30, 25]),
    ],
)
def test_people_who_speak_at_once_are_counted(array, truth):
    audio = sum(talker(array, azimuth, seed) for seed, azimuth in enumerate(truth)) + 0.05 * diffuse(array)
    assert heard(array, audio) == pytest.approx(truth, abs=4)
    assert len(heard(array, audio, sources=1)) == 1


@pytest.mark.parametrize("array", [MICS, doa.Array.circular(6, 0.046), doa.Array.linear(4, 0.03)])
def test_diffuse_noise_gives_nothing(array):
    for estimator in (doa.Talkers(array), doa.WidebandMusic(array)):
        assert [estimator(diffuse(array), block=block).count.sum() for block in (None, 8000)] == [0, 0]


@pytest.mark.parametrize("hertz", [None, 220, 440, 1000, 5000])
def test_a_steady_source_is_found(hertz):
    noise = np.random.default_rng(0).standard_normal(64_000)
    signal = np.sin(np.arange(64_000) * 2 * np.pi * hertz / 16000) if hertz else noise
    assert heard(MICS, arriving(MICS, signal, 130) + 0.2 * diffuse(MICS)) == pytest.approx([130], abs=3)


def test_snr_ranks_the_talkers_and_the_squelch_and_the_sector_drop_some():
    audio = 3 * talker(MICS, 40, 0) + talker(MICS, 220, 1)
    loud, quiet = doa.Talkers(MICS)(audio).snr_db[0, :2]
    assert loud > quiet + 5
    assert heard(MICS, audio, squelch=(loud + quiet) / 2) == pytest.approx([40], abs=3)
    assert heard(MICS, audio, azimuths=np.arange(180, 300)) == pytest.approx([220], abs=3)


@pytest.mark.parametrize("path", outside("doa/respeaker/*.wav"))
def test_real_recordings(path):
    [truth] = (
        t
        for t in json.loads((path.parents[1] / "truth.json").read_text())
        if t["file"].endswith(f"/{path.name}")
    )
    found = heard(doa.Array(truth["sensor_positions_m"]), soundfile.read(path)[0].T)
    assert found == pytest.approx(truth["true_angle_deg"], abs=4)


def test_tracks_follow_a_walker_across_zero_and_outlast_pauses():
    tracks = doa.Tracks()
    for step in range(40):
        walker, seated = [(330 + 3 * step) % 360], [180 + step % 3] * (step < 5 or step > 30)
        assert tracks.join(walker + seated) == [1, 2][: 1 + len(seated)]


@pytest.mark.parametrize("frequency", [950, 1000, 1030, 1540])
def test_a_tones_leakage_does_not_move_its_bearing(frequency):
    line = doa.Array.linear(8, 0.04)
    audio = arriving(line, np.sin(2 * np.pi * frequency / 16000 * np.arange(64_000)), 40)
    audio += 0.05 * np.random.default_rng(0).standard_normal(audio.shape)
    assert heard(line, audio) == pytest.approx([40], abs=1)


def test_tracks_take_arrays_but_not_their_padding():
    tracks = doa.Tracks(frequency_gate=10)
    assert tracks.join(np.array([10.0, 12]), np.array([100.0, 500])) == [1, 2]
    assert tracks.join(np.array([10.0, 12]), np.array([500.0, 100])) == [2, 1]
    with pytest.raises(ValueError, match="padding"):
        tracks.join([10, np.nan])


@pytest.mark.parametrize("array", [MICS, doa.Array.circular(6, 0.046)])
def test_common_hiss_and_a_reversed_microphone_give_no_bearing_and_say_so(array):
    rng = np.random.default_rng(5)
    hiss = rng.normal(size=64_000) + rng.normal(0, 0.5, (len(array), 64_000))
    speech = talker(array, 70, 0) + 0.05 * diffuse(array)
    miswired = speech * np.where(np.arange(len(array)) == 2, -1, 1)[:, None]
    for estimator in (doa.Talkers(array), doa.WidebandMusic(array)):
        found = estimator(np.stack([hiss, miswired, speech, diffuse(array)]))
        assert (found.count.tolist(), found.unexplained.tolist()) == (
            [0, 0, 1, 0],
            [True, True, False, False],
        )
    segment = io.Segment(0, 64_000, lambda start, stop: miswired[:, start:stop])
    walk = doa.track(io.Recording([], len(array), False, [segment], 16000), array)
    assert not any(block.azimuth for block in walk)
    assert "wired in reverse" in walk.notes[-1]


def test_a_faint_tone_is_not_taken_for_a_poor_fit():
    tone = arriving(MICS, 0.5 * np.sin(np.arange(64_000) * 2 * np.pi / 16), 130)
    assert heard(MICS, tone + np.random.default_rng(0).normal(size=tone.shape)) == pytest.approx([130], abs=5)


def test_the_flank_of_a_peak_is_no_second_talker():
    directions = onsets.directions(MICS)

    def winners(counts):
        """Each onset votes for one azimuth, and only that one explains it."""
        masks = np.zeros((counts.sum(), 2, 576), bool)
        masks[np.arange(counts.sum()), :, np.arange(90).repeat(counts)] = True
        tally = Tally(directions, reference)
        tally.add(np.packbits(masks, axis=2, bitorder="little").view("<u8"))
        return sorted(round(winner.azimuth) for winner in tally.winners(6, 8, counting=True)[0])

    def peak(azimuth, width):
        return np.rint(100 * np.exp(-(((directions.azimuths - azimuth) / width) ** 2))).astype(int)

    assert winners(peak(180, 22)) == [180]
    assert winners(peak(180, 5) + peak(208, 5) // 2) == [180, 208]


@pytest.mark.parametrize("path", outside("doa/one-talker/*.flac"))
def test_one_real_talker_has_one_bearing_nearby(path):
    audio, rate = soundfile.read(path)
    found = heard(doa.Array.circular(4, 0.041), audio.T, sample_rate=rate)
    assert [azimuth for azimuth in found if abs(azimuth - 234) < 40] == pytest.approx([234], abs=4)


@pytest.mark.parametrize("kind", [doa.Talkers, doa.WidebandMusic])
def test_a_sound_from_outside_the_search_neither_hides_a_talker_nor_is_a_fault(kind):
    array, rng = doa.Array.circular(6, 0.046), np.random.default_rng(1)
    voice = rng.standard_normal(64_000) * np.repeat(rng.random(40) < 0.4, 1600)
    fan, hiss = arriving(array, rng.standard_normal(64_000), -90), rng.normal(0, 0.02, (6, 64_000))
    found = kind(array, azimuths=np.arange(61.0))(np.stack([arriving(array, voice, 30) + fan, fan]) + hiss)
    assert (found.count.tolist(), found.unexplained.any()) == ([1, 0], False)
    assert found.azimuth[0, 0] == pytest.approx(30, abs=4)


@pytest.mark.parametrize("kind", [doa.Talkers, doa.WidebandMusic])
def test_a_raised_steady_sound_keeps_its_azimuth(kind):
    array, rng = doa.Array.circular(8, 0.1), np.random.default_rng(1)
    found = kind(array)(
        arriving(array, rng.standard_normal(64_000), 40, 55) + rng.normal(0, 0.02, (8, 64_000))
    )
    assert found.azimuth[0, : found.count[0]] == pytest.approx([40], abs=2)
