"""A live run keeps what it has printed, and reads a pipe as it would the same bytes in a file."""

import json
import signal
import struct
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import soundfile

from senseline import doa, io

pytestmark = pytest.mark.usefixtures("senseline")
LIVE = [sys.executable, "-m", "senseline", "doa", "-", "--array", "line:4:0.5wl", "-o", "b.csv", "--json"]


def kraken(number, calibrated=True, state=0):
    """A frame of a tenth of a second."""
    samples = doa.simulate(
        doa.Array.linear(4, 0.5), [20 if calibrated else -50], 20, samples=256, seed=number
    )
    header = bytearray(1024)
    struct.pack_into(
        "<I24xI8xQ8xQI4xQ", header, 0, 0x2BF7B95A, 4, 433_000_000, 2560, 256, 10**12 + 100 * number
    )
    struct.pack_into("<I132xIII", header, 100, 32, calibrated, calibrated, state)
    return bytes(header) + samples.astype("<c8").tobytes()


def rows():
    return Path("b.csv").read_text().splitlines()[1:]


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143), (signal.SIGINT, 0)]
)
def test_the_file_has_every_printed_row_however_the_run_is_stopped(number, status):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        LIVE, **pipes, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as run:
        run.stdin.write(b"".join(map(kraken, range(5))))
        run.stdin.flush()
        printed = b""
        while printed.count(b'"sample"') < 5:
            printed += run.stdout.read1()
            assert run.poll() is None
        run.send_signal(number)
        assert run.wait() == status
    assert [round(float(row.split(",")[3])) for row in rows()] == [20] * 5


def test_a_stream_that_breaks_keeps_its_rows_and_its_picture():
    data = b"".join(map(kraken, range(5)))
    for length, blocks in (
        (len(data) - 9, 4),
        (2000, 0),
    ):  # The second run gives nothing, so it replaces nothing.
        done = subprocess.run([*LIVE, "--plot", "p.png"], input=data[:length], capture_output=True)
        result = json.loads(done.stdout)
        assert (done.returncode, len(result.get("blocks", [])), len(rows())) == (1, blocks, 4)
        assert "cut off" in result["errors"][0]["error"] and Path("p.png").exists()


@pytest.mark.parametrize(
    ("flags", "state", "kept", "note"),
    [
        ([0, 0, 1, 0, 1], 0, [2, 4], "3 of 5 data frames are not calibrated, and were left out"),
        ([0] * 120 + [1], 3, [120], "120 of 121 data frames are not calibrated, and were left out"),
        ([0] * 3, 0, range(3), "no frame is marked as calibrated"),
        ([0] * 120 + [1], 0, range(121), "the first 120 frames were not calibrated"),
    ],
)
def test_uncalibrated_frames_wait_and_the_note_is_true(flags, state, kept, note):
    live = io.open_stream(BytesIO(b"".join(kraken(*each, state) for each in enumerate(flags))))
    assert [segment.first // 256 for segment in live.stream(1)] == list(kept)
    assert len(live.notes) == 1 and live.notes[0].startswith(note)


def wav(**options):
    file = BytesIO()
    soundfile.write(
        file, np.random.default_rng(0).uniform(-1, 1, (3001, 3)), 8000, **{"format": "WAV"} | options
    )
    return file.getvalue()


def stating(size, data=None):
    data = data or wav()
    at = data.index(b"data") + 4
    return data[:at] + struct.pack("<I", size) + data[at + 4 :]


class OnlyRead:
    def __init__(self, data):
        self.read = BytesIO(data).read


@pytest.mark.parametrize(
    "data",
    [
        *(wav(subtype=each) for each in ("PCM_U8", "PCM_24", "FLOAT", "ULAW")),
        *(wav(format=each) for each in ("WAVEX", "RF64", "W64")),
        wav(endian="BIG"),
        *(stating(size) for size in (0, 600, 6000, 6001, 17_994, 0x7FFFFFFF, 0xFFFFFFFF, 90_000)),
        wav() + b"LIST" + struct.pack("<I", 6000) + bytes(range(200)) * 30,
        wav(subtype="PCM_U8") + b"ID3\3\0" + bytes(5000),
        wav() + bytes(100),
        wav() + bytes(6000),
        wav() * 2,
        wav()[:-1000],
        wav()[:30],
    ],
    ids=len,
)
def test_a_piped_wav_is_read_as_its_file_is(data):
    def samples(opener):
        try:
            recording = opener()
            segments = recording.stream(500) if recording.stream else recording.segments
            return np.hstack([each.read(0, each.length) for each in segments]).tolist()
        except ValueError:
            return None

    Path("a.wav").write_bytes(data)
    expected = samples(lambda: io.open_recording("a.wav"))
    for pipe in (BytesIO, OnlyRead):
        assert samples(lambda pipe=pipe: io.open_stream(pipe(data))) == expected
