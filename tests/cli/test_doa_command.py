import csv
import json
import struct
import subprocess
import sys
import tracemalloc
from io import BytesIO, TextIOWrapper
from pathlib import Path

import numpy as np
import pytest
import sigmf
import soundfile

from senseline import doa

pytestmark = pytest.mark.usefixtures("senseline")

CARRIER = 915e6
WAVELENGTH = 299_792_458 / CARRIER
LINE = doa.Array.linear(4, WAVELENGTH / 2)
SHORT_FORM = f"line:4:{WAVELENGTH / 2}"
MICS = doa.Array.circular(4, 0.04)


def iq(azimuth, samples=4096, wavelength=WAVELENGTH):
    return doa.simulate(LINE, [azimuth], wavelength=wavelength, samples=samples, seed=0)[0]


def azimuths(done):
    assert done.status == 0, done.err
    return [[round(angle) for angle in block["azimuth"]] for block in done.json["blocks"]]


def kraken(samples, frame_type=0, milliseconds=0, noise_source=0, in_sync=1, overdrive=0):
    header = bytearray(1024)
    struct.pack_into("<II16sII", header, 0, 0x2BF7B95A, frame_type, b"k5", 0, len(samples))
    struct.pack_into(
        "<QQQIxxxxQ", header, 40, int(CARRIER), 2_400_000, 1_000_000, samples.shape[1], milliseconds
    )
    struct.pack_into("<III", header, 96, 3, 32, overdrive)
    struct.pack_into("<IIII", header, 236, 1, in_sync, 6, noise_source)
    return bytes(header) + samples.astype("<c8").tobytes()


def write_sigmf(name, data, datatype="cf32_le", channels=1, captures=({},), **more):
    data.tofile(f"{name}.sigmf-data")
    facts = {"core:datatype": datatype, "core:sample_rate": 1e6, "core:num_channels": channels, **more}
    recording = sigmf.SigMFFile(data_file=f"{name}.sigmf-data", global_info=facts)
    for capture in captures:
        recording.add_capture(capture.get("core:sample_start", 0), {"core:frequency": CARRIER, **capture})
    Path(f"{name}.sigmf-meta").write_text(recording.dumps())


def test_a_simulated_recording_describes_itself(senseline):
    line = ["t.sigmf-meta", "--array", "Line:8:0.5wl", "--azimuth", -20, "--azimuth", 35, "--samples", 3500]
    assert [senseline("doa-simulate", *line).status for _ in range(2)] == [0, 0]
    sigmf.fromfile("t.sigmf-meta").validate()
    done = senseline("doa", "t.sigmf-data", "--json", "--plot", "p.png", "-o", "b.csv")
    assert azimuths(done) == [[-20, 35]] * 3
    assert [(b["time"], b["length"]) for b in done.json["blocks"]] == [
        (0, 1024),
        (0.001024, 1024),
        (0.002048, 1452),
    ]
    assert Path("p.png").stat().st_size > 10_000

    printed = senseline("doa", "t.sigmf-meta", "--format", "csv").out
    assert printed == Path("b.csv").read_text()
    assert [round(float(row["azimuth"])) for row in csv.DictReader(printed.splitlines())] == [-20, 35] * 3
    heading, *rows = senseline("doa", "t.sigmf-meta", "--whole").out.splitlines()
    assert heading.split() == ["time,", "s", "sources", "azimuth", "SNR,", "dB", "fit", "track"]
    assert list(map(float, " ".join(rows).split())) == pytest.approx(
        [0, 2, -20, 20, 1, 1, 35, 20, 1, 2], abs=0.2
    )


def test_sigmf_counts_with_an_offset_retuning_and_a_calibration_capture(senseline):
    signal = np.hstack([iq(20, 1024), iq(0, 1024), iq(-40, 1024, 2 * WAVELENGTH)]).T.copy()
    captures = [
        {},
        {"core:sample_start": 1024, "spatial:calibration": {}},
        {"core:sample_start": 2048, "core:frequency": CARRIER / 2},
    ]
    write_sigmf("a", np.rint(signal.view(np.float32) * 50 + 700).astype("<i2"), "ci16_le", 4, captures)
    assert azimuths(senseline("doa", "a.sigmf-meta", "--array", SHORT_FORM, "--json")) == [[20], [-40]]
    assert "carrier changes" in senseline("doa", "a.sigmf-meta", "--array", SHORT_FORM, "--whole").err


def test_a_sigmf_collection_with_geometry_and_phase_offsets(senseline):
    names, signal = ["d", "b", "c", "a"], iq(25)
    for channel, name in enumerate(names):
        shifted = (signal[channel] * np.exp(1j * np.radians(50 * channel**2))).astype("<c8")
        write_sigmf(name, shifted, captures=[{"spatial:phase_offset": 50 * channel**2}])
    streams = [{"name": name, "hash": ""} for name in names]
    geometry = [{"point": point} for point in LINE.positions.tolist()]
    Path("all.sigmf-collection").write_text(
        json.dumps({"collection": {"core:streams": streams, "spatial:element_geometry": geometry}})
    )
    assert azimuths(senseline("doa", "all.sigmf-collection", "--whole", "--json")) == [[25]]


def test_kraken_data_frames_only(senseline):
    frames = [
        kraken(iq(0), frame_type=3),
        kraken(iq(0)[:, :0], frame_type=1),
        kraken(iq(10, 1024), milliseconds=5000),
        kraken(iq(0), noise_source=1),
        kraken(iq(0), in_sync=0),
        kraken(iq(-30, 1024), milliseconds=5500),
    ]
    Path("frames").mkdir()
    for index, frame in enumerate(frames):
        Path(f"frames/{index * 4}.iqf").write_bytes(frame)
    Path("all.bin").write_bytes(b"".join(frames))
    for name in ("frames", "all.bin"):
        done = senseline("doa", name, "--array", SHORT_FORM, "--json")
        assert (azimuths(done), [block["time"] for block in done.json["blocks"]]) == ([[10], [-30]], [0, 0.5])


def test_krakens_own_recorder_pads_its_files_and_reports_overdrive(senseline):
    frames = [kraken(iq(10, 1024), overdrive=flags) + bytes(2**18) for flags in (0, 0b1010, 0b10)]
    Path("a.iqf").write_bytes(b"".join(frames))
    done = senseline("doa", "a.iqf", "--array", SHORT_FORM, "--json")
    assert azimuths(done) == [[10]] * 3
    assert "overdrive in 2 of 3 data frames, on channels 1, 3" in done.json["warnings"][0] in done.err


def test_npy_snapshots_calibration_and_ambiguity(senseline):
    gains = np.array([1, 2, 0.5, 1]) * np.exp(1j * np.radians([0, 90, -30, 200]))
    np.save("a.npy", np.stack([iq(angle, 128) for angle in (5, 5, 15)]) * gains[:, None])
    line = [
        "doa",
        "a.npy",
        "--array",
        SHORT_FORM,
        "--gains",
        "1,2,.5,1",
        "--phases",
        "0,90,-30,200",
        "--json",
    ]
    assert azimuths(senseline(*line, "--carrier", "915MHz")) == [[5], [5], [15]]
    assert "ambiguous" in senseline(*line, "--carrier", 2e9).json["warnings"][0]
    assert senseline(*line, "--carrier", 2e9, "--azimuths", -25, 25).json["warnings"] == []


@pytest.mark.parametrize("name", ["a.wav", "a.FLAC"])
def test_sound_with_a_pause_and_spare_channels(senseline, name):
    audio = np.hstack([doa.simulate_audio(MICS, [200], 30, samples=8000, seed=0), np.zeros((4, 8000))]) / 200
    soundfile.write(name, np.vstack([0 * audio[:1], audio]).T, 16000)
    np.savetxt("mics.csv", MICS.positions, delimiter=",")
    line = ["doa", name, "--array", "mics.csv", "--channels", "1,2,3,4", "--json"]
    assert azimuths(senseline(*line, "--plot", "p.svg")) == [[200], []]
    assert azimuths(senseline(*line, "--whole", "--elevations", 0, 90, "--plot", "p.png")) == [[200]]


def test_simulated_sound(senseline):
    for _ in range(2):
        assert senseline("doa-simulate", "s.wav", "--array", "circle-cw:6:5cm", "--azimuth", 70).status == 0
    assert azimuths(senseline("doa", "s.wav", "--array", "circle:6:50mm", "--whole", "--json")) == [[290]]


def test_sigmf_with_an_offset_dates_and_a_carrier_at_zero(senseline):
    steady = LINE.steering(20, 0, WAVELENGTH) * 900 + doa.simulate(LINE, [], samples=2048, seed=0)[0].T * 9
    captures = [
        {"core:sample_start": 5000 + 1024 * n, "core:datetime": f"2026-01-01T00:0{n}:00Z"} for n in (0, 1)
    ]
    write_sigmf("a", steady.copy().view(float).astype("<i2"), "ci16_le", 4, captures, **{"core:offset": 5000})
    done = senseline("doa", "a.sigmf-meta", "--array", SHORT_FORM, "--keep-dc", "--json")
    assert (azimuths(done), [block["time"] for block in done.json["blocks"]]) == ([[20], [20]], [0, 60])


def test_channels_in_the_wrong_order_earn_advice(senseline):
    np.save(
        "a.npy",
        doa.simulate(doa.Array.linear(8, 0.5), [30], samples=4096, seed=0)[0, [0, 5, 1, 7, 2, 3, 6, 4]],
    )
    done = senseline("doa", "a.npy", "--array", "line:8:0.5wl", "--json")
    assert (azimuths(done), "fits no direction" in done.err) == ([[]] * 4, True)


@pytest.mark.parametrize("block", [50, 128, 300])
def test_blocks_need_not_follow_the_saved_snapshots(senseline, block):
    np.save("flat.npy", iq(10, 1280))
    np.save("cut.npy", iq(10, 1280).reshape(4, 10, 128).transpose(1, 0, 2))
    flat, cut = (
        senseline("doa", name, "--array", "line:4:0.5wl", "--block", block).out
        for name in ("flat.npy", "cut.npy")
    )
    assert flat == cut != ""


def test_one_bad_block_is_a_gap(senseline):
    signal = iq(10, 5 * 1024)
    signal[2, 3100] = np.nan
    np.save("a.npy", signal)
    done = senseline("doa", "a.npy", "--array", "line:4:0.5wl", "--json", "--plot", "p.png")
    assert azimuths(done) == [[10], [10], [10], [], [10]]
    assert (done.json["blocks"][3]["gap"], "1 block of 5" in done.err) == (
        "channel 2 has NaN or infinite samples",
        True,
    )


@pytest.mark.parametrize("more", [[], ["--whole"]])
def test_a_long_recording_takes_little_memory(senseline, more):
    np.save("a.npy", np.tile(iq(10), 1000))  # 131 MB
    tracemalloc.start()
    done = senseline("doa", "a.npy", "--array", "line:4:0.5wl", "--sources", 1, "-o", "b.csv", *more)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (done.status, peak < 70e6) == (0, True)


def cut(name, length):
    Path(name).write_bytes(Path(name).read_bytes()[:-length])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("good.npy", "give --array"),
        ("good.npy --array line:4:0.16", "give --carrier"),
        ("good.npy --array line:5:0.5wl", "4 channels and the array 5"),
        ("good.npy --array line:4", "not understood"),
        ("good.npy --array none.csv", "cannot read none.csv"),
        ("good.npy --array line:4:0.5wl --sources 4", "from 1 to 3"),
        ("good.npy --array line:4:0.5wl --block 5", "too short"),
        ("good.npy --array line:4:0.5wl --channels 0,1,2,2", "distinct"),
        ("good.npy --array line:4:0.5wl --phases 1,2", "4 numbers"),
        ("good.npy --array mics.csv --carrier 1G -o mics.csv", "one of the inputs"),
        ("swapped.npy --array line:4:0.5wl", "swapped"),
        ("nan.npy --array line:4:0.5wl -o b.csv", "NaN"),
        ("nan.npy --array line:4:0.5wl --whole", "NaN"),
        ("real.npy --array mics.csv", "--sample-rate"),
        ("cut.npy --array line:4:0.5wl", "cut off"),
        ("cut.iqf --array line:4:0.5wl", "cut off"),
        ("calibration.iqf --array line:4:0.5wl", "no KrakenSDR data frames"),
        ("cut.sigmf-meta --array line:4:0.5wl", "cut off"),
        ("even.sigmf-meta --array line:4:0.5wl", "cut off"),
        ("cut.wav --array mics.csv", "cut off"),
        ("cut.flac --array mics.csv -o b.csv", "cut off"),
        ("mics.csv --array mics.csv", "not whole WAV"),
        ("missing.wav --array mics.csv", "No such file"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(senseline, line, message):
    signal = iq(10)
    arrays = {"good": signal, "cut": signal, "swapped": signal.T, "nan": signal * np.nan, "real": signal.real}
    for name, values in arrays.items():
        np.save(name, values)
    Path("cut.iqf").write_bytes(kraken(signal))
    Path("calibration.iqf").write_bytes(kraken(signal, 3))
    np.savetxt("mics.csv", MICS.positions, delimiter=",")
    for name in ("cut", "even"):
        write_sigmf(name, signal.T.copy(), channels=4)
    for name in ("cut.wav", "cut.flac"):
        soundfile.write(name, np.tile(signal.real.T / 99, (9, 1)), 16000)
    for name in ("cut.npy", "cut.iqf", "cut.sigmf-data", "cut.wav", "cut.flac"):
        cut(name, 9001)
    cut("even.sigmf-data", 3200)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = senseline("doa", *line.split(), "--json")
    assert (done.status, message in done.err) == (1, True), done.err
    assert message in done.json["errors"][0]["error"]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_simulation_does_not_replace_a_recording(senseline):
    soundfile.write("real.wav", np.ones((9, 4)), 16000)
    assert "not a simulation" in senseline("doa-simulate", "real.wav", "--array", "circle:4:0.04").err
    assert soundfile.info("real.wav").frames == 9


def test_calibrating_and_then_finding(senseline):
    gains = np.array([[1], [2j], [-0.5], [1 - 1j]])
    np.save("known.npy", iq(15) * gains)
    np.save("a.npy", iq(-40, 1024) * gains)
    for name in ("gains.csv", "gains.json") * 2:
        assert (
            senseline(
                "doa-calibrate", "known.npy", "--array", "line:4:0.5wl", "--azimuth", 15, "-o", name
            ).status
            == 0
        )
        assert azimuths(
            senseline("doa", "a.npy", "--array", "line:4:0.5wl", "--calibration", name, "--json")
        ) == [[-40]]


def test_survey_tune_and_squelch(senseline):
    tones = np.exp(2j * np.pi * np.outer([-0.3, 0.1], np.arange(2**16))) * [[1], [10]]
    signal = (
        LINE.steering([40, -10], 0, WAVELENGTH).T @ tones + doa.simulate(LINE, [], samples=2**16, seed=0)[0]
    )
    write_sigmf("a", signal.T.astype("<c8").copy(), channels=4)
    line = ["doa", "a.sigmf-meta", "--array", SHORT_FORM, "--json"]
    done = senseline(*line, "--survey", "--plot", "p.png")
    [block] = done.json["blocks"]
    assert (azimuths(done), block["track"]) == ([[40, -10]], [1, 2])
    assert block["frequency"] == pytest.approx([914.7e6, 915.1e6], abs=100)
    assert block["power_db"] == pytest.approx([0, 20], abs=0.2)
    tuned = senseline(*line, "--tune", "914.7MHz", "--bandwidth", "12.5kHz", "--plot", "p.png")
    assert azimuths(tuned) == [[40]]
    assert azimuths(senseline(*line, "--whole", "--squelch", 10)) == [[-10]]


def piped(senseline, monkeypatch, data, *options):
    monkeypatch.setattr(sys, "stdin", TextIOWrapper(BytesIO(data)))
    return senseline("doa", "-", *options, "--json")


def test_a_pipe_gives_what_a_file_does(senseline, monkeypatch):
    signal = iq(25)
    soundfile.write("a.wav", doa.simulate_audio(MICS, [200], samples=16000, seed=0).T / 99, 16000, "PCM_24")
    counts = np.rint(signal.T.copy().view(np.float32) * 3 + 127.5).astype("u1")
    for data, options, expected in [
        (Path("a.wav").read_bytes(), ["--array", "circle:4:4cm"], [[200]] * 2),
        (kraken(signal, 3) + (kraken(signal) + bytes(99)) * 2, ["--array", SHORT_FORM], [[25]] * 2),
        (counts.tobytes(), ["--array", "line:4:0.5wl", "--raw", "cu8"], [[25]] * 4),
    ]:
        assert azimuths(piped(senseline, monkeypatch, data, *options)) == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "empty"), (b"what is this", "--raw"), (kraken(iq(0))[:-9], "cut off")],
    ids=["empty", "text", "cut"],
)
def test_a_bad_pipe_is_named(senseline, monkeypatch, data, message):
    done = piped(senseline, monkeypatch, data, "--array", SHORT_FORM)
    assert (done.status, message in done.err) == (1, True)


def test_each_block_of_a_pipe_is_printed_before_the_next_arrives():
    line = [
        sys.executable,
        "-m",
        "senseline",
        "doa",
        "-",
        "--array",
        "line:4:0.5wl",
        "--raw",
        "cf32",
        "--format",
        "csv",
    ]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        rows = csv.DictReader(TextIOWrapper(process.stdout))
        for azimuth in (10, -30):
            process.stdin.write(iq(azimuth, 1024).T.astype("<c8").tobytes())
            process.stdin.flush()
            assert round(float(next(rows)["azimuth"])) == azimuth
    assert process.returncode == 0


def test_a_first_block_that_is_a_gap_hides_no_column(senseline):
    signal = iq(25)
    signal[0, 0] = np.nan
    np.save("a.npy", signal)
    done = senseline("doa", "a.npy", "--array", "line:4:0.5wl", "--elevations", 0, 0)
    heading, row = done.out.splitlines()[2:4]
    assert ("elevation" in heading, len(row.split())) == (True, 7)


def test_a_pipe_warns_of_its_settings_before_it_ends(senseline, monkeypatch):
    data = kraken(iq(5)) + kraken(iq(5))[:-9]
    done = piped(senseline, monkeypatch, data, "--array", "line:4:0.9wl")
    assert (done.status, done.err.count("over half a wavelength")) == (1, 1)


def test_a_pipe_cannot_have_no_channels(senseline, monkeypatch):
    line = "--array", SHORT_FORM, "--raw", "cu8", "--raw-channels", 0
    assert piped(senseline, monkeypatch, bytes(99), *line).status == 2
