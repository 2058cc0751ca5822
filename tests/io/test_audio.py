import os
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile

from senseline import io

AUDIO = np.random.default_rng(0).integers(-9000, 9000, (20_001, 3)) / np.float32(32768)
CONTAINERS = ["WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU", "NIST", "FLAC"]
TAGS = b"LIST" + struct.pack("<I", 16) + b"INFOICMT" + struct.pack("<I", 4) + b"abc\0"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def encoded(container="WAV", audio=AUDIO, subtype="PCM_16", **how):
    soundfile.write("a.wav", audio, 16000, subtype, format=container, **how)
    return Path("a.wav").read_bytes()


def read(data):
    Path("a.wav").write_bytes(data)
    [segment] = io.open_recording("a.wav").segments
    return np.hstack([segment.read(0, 7), segment.read(7, segment.length)]).T


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_a_whole_file(container, subtype):
    np.testing.assert_array_equal(read(encoded(container, subtype=subtype)), AUDIO)


@pytest.mark.parametrize("container", [*CONTAINERS, "OGG"])
@pytest.mark.parametrize("lost", [6, 9000])
def test_a_cut_off_file_is_refused_when_it_is_opened(container, lost):
    data = encoded(container, subtype="VORBIS" if container == "OGG" else "PCM_16")
    assert len(read(data)) == len(AUDIO)
    Path("a.wav").write_bytes(data[:-lost])
    with pytest.raises(ValueError, match=r"cut off|not whole"):
        io.open_recording("a.wav")


@pytest.mark.parametrize("container", CONTAINERS[:-1])
@pytest.mark.parametrize("counted", [0, 1000, 20_000])
def test_a_header_that_counts_too_few_loses_nothing(container, counted):
    whole, stale = encoded(container), encoded(container, AUDIO[:counted])
    head = len(whole) - AUDIO.size * 2
    try:
        np.testing.assert_array_equal(read(stale[:head] + whole[head:]), AUDIO)
    except ValueError as error:
        assert container in {"AIFF", "CAF", "AU", "NIST"} and "cannot read a.wav" in str(error)


@pytest.mark.parametrize(
    ("counted", "message"),
    [(0, "does not give"), (4096, "goes on"), (20_000, "goes on"), (20_002, "cut off")],
)
def test_flac_with_a_wrong_count(counted, message):
    data = encoded("FLAC")
    with pytest.raises(ValueError, match=message):
        read(data[:22] + counted.to_bytes(4) + data[26:])


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000, 0])
def test_a_wav_file_that_was_written_to_a_pipe(size):
    data = encoded()
    np.testing.assert_array_equal(read(data[:40] + struct.pack("<I", size) + data[44:]), AUDIO)


@pytest.mark.parametrize(
    "tail",
    [
        TAGS,
        TAGS + bytes(9000),
        bytes(512),
        b"APETAGEX" + b"x" * 99,
        b"ID3\4\0" + bytes(99),
        b"TAG" + bytes(125),
    ],
)
def test_tags_after_the_samples_are_not_samples(tail):
    np.testing.assert_array_equal(read(encoded() + tail), AUDIO)


@pytest.mark.parametrize("tail", [b"", TAGS])
def test_a_length_that_has_wrapped_past_32_bits(tail):
    data = encoded(audio=AUDIO[:, :2])
    os.truncate("a.wav", len(data) + 2**32)  # The file is sparse, and takes no room.
    with Path("a.wav").open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(struct.pack("<2h", 16384, -8192) + tail)
    [segment] = io.open_recording("a.wav").segments
    assert segment.length == len(AUDIO) + 2**30
    assert segment.read(segment.length - 1, segment.length).tolist() == [[0.5], [-0.25]]


@pytest.mark.parametrize(
    ("container", "subtype"), [("WAV", "PCM_16"), ("FLAC", "PCM_16"), ("NIST", "PCM_16"), ("OGG", "VORBIS")]
)
def test_files_that_were_joined_are_refused(container, subtype):
    with pytest.raises(ValueError, match=r"joined|not whole"):
        read(encoded(container, subtype=subtype) + encoded(container, subtype=subtype))


def test_what_is_written_reads_back_and_replaces_only_simulations():
    for simulated in (True, True, False):
        io.write_wav("b.wav", AUDIO.T, 8000, simulated=simulated)
    np.testing.assert_array_equal(soundfile.read("b.wav")[0], AUDIO)
    with pytest.raises(FileExistsError, match="force="):
        io.write_wav("b.wav", AUDIO.T, 8000)


@pytest.mark.parametrize(("container", "subtype"), [("AIFF", "PCM_16"), ("CAF", "PCM_16"), ("OGG", "VORBIS")])
def test_padding_after_a_whole_file(container, subtype):
    assert len(read(encoded(container, subtype=subtype) + bytes(512))) == len(AUDIO)
