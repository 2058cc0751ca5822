"""Video whose decoder would hand over wrong or useless pixels without complaint."""

import av
import numpy as np
import pytest
from support import noise, photo, write_video

from senseline import io


def write_ffv1(path, frames, **options):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("ffv1", rate=10, options=options)
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape, "gray"
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        file.mux(stream.encode())


@pytest.mark.parametrize("options", [{"level": "1"}, {"level": "3", "slicecrc": "0"}, {"level": "3"}])
def test_whole_ffv1_passes_with_or_without_checksums(tmp_path, options):
    frames = [np.zeros((64, 80), np.uint8), photo(64, 80), noise(64, 80)]
    write_ffv1(tmp_path / "a.mkv", frames, **options)
    np.testing.assert_array_equal(list(io.read_frames(tmp_path / "a.mkv")), frames)


@pytest.mark.parametrize("threads", [1, 2])
def test_no_flipped_bit_passes_ffv1s_checksums(tmp_path, threads):
    path, frames = tmp_path / "a.mkv", [noise(32, 32, seed) for seed in range(3)]
    write_ffv1(path, frames, level="3", slicecrc="1")
    whole = path.read_bytes()
    with av.open(str(path)) as file:
        packets = [bytes(packet) for packet in file.demux() if packet.size]
    for packet in packets:
        for place in [*range(0, len(packet), 97), *range(len(packet) - 9, len(packet))]:
            at = whole.index(packet) + place
            path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
            with pytest.raises(ValueError, match="cannot read"):
                list(io.read_frames(path, threads=threads))


@pytest.mark.parametrize(("pixels", "bits"), [("gbrp12le", 12), ("yuv444p12le", 12), ("yuv420p10le", 10)])
def test_flat_deep_colour_is_refused_as_grey_is(tmp_path, pixels, bits):
    path, values = tmp_path / "a.mkv", photo(64, 80).astype(np.uint16)
    write_video(path, [np.dstack([values * 10 + 16_000] * 3)], pixels=pixels)
    with pytest.raises(ValueError, match="flatten"):
        next(io.read_frames(path))
    assert np.ptp(next(io.read_frames(path, bits=bits))) < 16
    assert np.ptp(next(io.read_frames(path, range=(16_000 >> 16 - bits, 18_550 >> 16 - bits)))) > 150
    write_video(path, [np.dstack([values * 257] * 3)], pixels=pixels)
    assert abs(next(io.read_frames(path)) - values.astype(int)).max() <= 3
