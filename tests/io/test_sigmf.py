import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import sigmf

from senseline import io

SIGNAL = np.random.default_rng(0).normal(size=(3, 100, 2)).astype(np.float32).view(np.complex64)[..., 0]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def core(**fields):
    return {f"core:{name}": value for name, value in fields.items()}


def write(name, samples=SIGNAL, captures=({},), annotations=(), data=None, **fields):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(f"{name}.sigmf-data").write_bytes(samples.T.tobytes() if data is None else data)
    head = {
        "datatype": "cf32_le",
        "version": "1.2.0",
        "sample_rate": 10,
        "num_channels": len(samples),
    } | fields
    captures = [core(**{"sample_start": fields.get("offset", 0)} | each) for each in captures]
    document = {"global": core(**head), "captures": captures, "annotations": [core(**a) for a in annotations]}
    Path(f"{name}.sigmf-meta").write_text(json.dumps(document))
    return f"{name}.sigmf-meta"


def collect(name, *streams):
    listed = [{"name": stream, "hash": ""} for stream in streams]
    Path(f"{name}.sigmf-collection").write_text(json.dumps({"collection": core(streams=listed)}))
    return f"{name}.sigmf-collection"


def samples_of(name):
    return np.hstack([segment.read(0, segment.length) for segment in io.open_recording(name).segments])


def times_of(name):
    return [segment.time_of(0, 10) for segment in io.open_recording(name).segments]


@pytest.mark.parametrize("real", "rc")
@pytest.mark.parametrize(
    "kind", ["f32_le", "f32_be", "f64_be", "i32_le", "i16_be", "u16_le", "u32_be", "i8", "u8"]
)
def test_every_datatype_as_the_sigmf_library_reads_it(real, kind):
    dtype = np.dtype(f"{'>' if 'be' in kind else '<'}{kind[0]}{int(kind[1:3]) // 8}")
    data = np.random.default_rng(0).integers(0, 2**40, 600).astype(dtype).tobytes()
    name = write("a", data=data, datatype=real + kind)
    np.testing.assert_allclose(samples_of(name), sigmf.fromfile(name).read_samples().T, rtol=1e-6)


def test_what_the_schema_allows():
    for fields in ({"captures": []}, {"num_channels": 3.0}, {"captures": [{}, {"sample_start": 50.0}] * 2}):
        np.testing.assert_array_equal(samples_of(write("a", **fields)), SIGNAL)
    first, second = SIGNAL[:, :40].T.tobytes(), SIGNAL[:, 40:].T.tobytes()
    Path("other.bin").write_bytes(b"head" + first + b"xyz" + second + b"tail!")
    captures = [{"header_bytes": 4}, {"sample_start": 40, "header_bytes": 3}]
    name = write("a", captures=captures, data=b"", dataset="other.bin", trailing_bytes=5)
    np.testing.assert_array_equal(samples_of(name), SIGNAL)
    assert Path("other.bin") in io.open_recording(name).files


def test_indices_are_absolute():
    annotations = [{"sample_start": 1090, "sample_count": 10}]
    name = write("a", captures=[{}, {"sample_start": 1060}], annotations=annotations, offset=1000)
    assert [(each.first, each.length) for each in io.open_recording(name).segments] == [(0, 60), (60, 40)]
    np.testing.assert_array_equal(samples_of(name), SIGNAL)


@pytest.mark.parametrize(
    ("captures", "times"),
    [
        ([{"global_index": 500}, {"global_index": 600}, {}], [0, 10, 12]),
        (
            [{"datetime": "2026-01-01T00:00:00Z"}, {"datetime": "2026-01-01T00:00:02Z", "sample_start": 29}],
            [0, 2.9],
        ),
        ([{}, {"global_index": 100}, {"global_index": 120}], [0, 10, 12]),
        ([{"global_index": 500}, {"global_index": 0}, {"global_index": 50}], [0, 2, 7]),
        ([{"datetime": "2016-12-31T23:59:30Z"}, {"datetime": "2016-12-31T23:59:60.5Z"}, {}], [0, 30.5, 32.5]),
        (
            [{"datetime": "2026-01-01T00:00:00Z"}, {"datetime": "2026-01-01T00:00:02Z", "global_index": 25}],
            [0, 2.5],
        ),
    ],
)
def test_times_count_the_samples_that_were_dropped(captures, times):
    captures = [{"sample_start": 20 * index} | each for index, each in enumerate(captures)]
    assert times_of(write("a", captures=captures)) == pytest.approx(times)


def test_streams_that_start_apart_or_drop_samples_are_aligned():
    write("a", SIGNAL[:1, :90], offset=1000)
    write("b", SIGNAL[1:2, 7:], offset=1007)
    kept = np.r_[:30, 35:100]
    write("c", SIGNAL[2:, kept], [{"global_index": 1000}, {"sample_start": 30, "global_index": 1035}])
    name = collect("all", "a", "b", "c")
    np.testing.assert_array_equal(samples_of(name), SIGNAL[:, np.r_[7:30, 35:90]])
    assert times_of(name) == pytest.approx([0, 2.8])
    assert "left out" in io.open_recording(name).notes[0]


@pytest.mark.parametrize("kind", ["tar", "gztar", "xztar", "zip"])
@pytest.mark.parametrize("nested", [False, True])
def test_a_collection_in_an_archive_or_a_folder(kind, nested):
    for channel, name in enumerate("cab"):
        write(f"set/{name}/{name}" if nested else f"set/{name}", SIGNAL[channel : channel + 1])
    collect("set/all", *"cab")
    Path("set/._all.sigmf-collection").write_bytes(b"\0\5")
    suffix = {"tar": "", "gztar": ".gz", "xztar": ".xz", "zip": ".zip"}[kind]
    Path(shutil.make_archive("x", kind, ".", "set")).rename(f"x.sigmf{suffix}")
    for name in (f"x.sigmf{suffix}", "set"):
        np.testing.assert_array_equal(samples_of(name), SIGNAL)


def test_an_archive_of_two_recordings_is_refused():
    with tarfile.open("two.sigmf", "w") as archive:
        for name in "ab":
            write(f"{name}/{name}")
            archive.add(name)
    with pytest.raises(ValueError, match=r"2 recordings \(a.sigmf-meta, b.sigmf-meta\)"):
        io.open_recording("two.sigmf")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"annotations": [{"sample_start": 90, "sample_count": 11}]}, "cut off"),
        ({"captures": [{}, {"sample_start": 101}]}, "cut off"),
        ({"sha512": "0" * 128}, "checksum"),
        ({"datatype": "cf16_le"}, "unknown core:datatype"),
        ({"dataset": "gone.bin"}, "no gone.bin"),
        ({"offset": -1}, "whole number"),
        ({"sample_rate": float("nan")}, "finite"),
        ({"extensions": [{"name": "packed", "version": "1", "optional": False}]}, "'packed'"),
    ],
)
def test_what_is_wrong_is_named(fields, message):
    with pytest.raises(ValueError, match=message):
        io.open_recording(write("a", **fields))


def test_very_many_captures():
    samples = np.tile(SIGNAL, 300)
    name = write("a", samples, [{"sample_start": start} for start in range(30_000)])
    segments = io.open_recording(name).segments  # In quadratic time this would take many minutes.
    np.testing.assert_array_equal(segments[-1].read(0, 1), samples[:, -1:])


def test_what_is_written_is_valid():
    files = io.write_sigmf("a.sigmf-meta", SIGNAL, 1e6, 9e8, np.eye(3))
    sigmf.fromfile(files[0]).validate()
    np.testing.assert_array_equal(sigmf.fromfile(files[0]).read_samples().T, SIGNAL)
    np.testing.assert_array_equal(io.open_recording(files[1]).positions, np.eye(3))


def test_channels_follow_their_index_in_the_array():
    for channel, name in enumerate("abc"):
        meta = Path(write(name, SIGNAL[channel : channel + 1]))
        meta.write_text(
            meta.read_text().replace(
                '{"core:datatype"', f'{{"spatial:channel_index": {channel}, "core:datatype"'
            )
        )
    np.testing.assert_array_equal(samples_of(collect("all", *"cab")), SIGNAL)


def test_a_compressed_archives_checksum_is_checked():
    write("a/a")
    data = Path(shutil.make_archive("x", "gztar", ".", "a")).read_bytes()
    Path("x.sigmf.gz").write_bytes(data[:-8] + bytes(4) + data[-4:])
    with pytest.raises(ValueError, match="CRC"):
        io.open_recording("x.sigmf.gz")
