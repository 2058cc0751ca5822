"""Video files, decoded by PyAV."""

import struct
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from senseline._base import extras, limits
from senseline._base.files import PathLike
from senseline.io.errors import reading
from senseline.io.images.bit_depth import Depth, Samples
from senseline.io.images.decoders.pictures import upright
from senseline.io.images.reading import to_bytes
from senseline.io.sequences import ffv1
from senseline.io.sequences.video_structure import Structure

SUFFIXES = {
    ".264", ".265", ".3gp", ".asf", ".avi", ".flv", ".h264", ".h265", ".hevc", ".ivf", ".m2ts", ".m2v",
    ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts",
    ".webm", ".wmv", ".y4m",
}  # fmt: skip
_SLACK = 0.5  # A whole file may fall short of its stated length by this many seconds.
#: These decoders report damage alike on any number of threads. The others, such as H.264's, get only one.
_THREADED = {"hevc", "vp9", "libdav1d", "ffv1", "prores"}
#: The EXIF orientation that has the effect of a display matrix, by the signs of its entries a, b, c and d.
_ORIENTATIONS = {
    (1, 0, 0, 1): 1, (-1, 0, 0, 1): 2, (-1, 0, 0, -1): 3, (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5, (0, 1, -1, 0): 6, (0, -1, -1, 0): 7, (0, -1, 1, 0): 8, (0, 0, 0, 0): 1,
}  # fmt: skip


def _orientation(frame: Any) -> int:
    """Return the EXIF orientation that turns and mirrors a frame as its display matrix does."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
    least = max(map(abs, (a, b, c, d))) / 100
    signs = tuple((entry > least) - (entry < -least) for entry in (a, b, c, d))
    if signs not in _ORIENTATIONS:
        raise ValueError(f"it is to be shown turned by {frame.rotation} degrees, which is no right angle")
    return _ORIENTATIONS[signs]


def _samples(frame: Any, reformatter: Any, depth: Depth, threads: int) -> Samples:
    limits.check_size(frame.width, frame.height)
    name, bits = frame.format.name, frame.format.components[0].bits
    if name.startswith("gray") or bits > 16:
        return Samples.of(frame.to_ndarray().copy(), (1 << bits) - 1)  # The decoder may still refer to it.
    if bits == 16 or (bits > 8 and (depth.range or (depth.bits or bits) < bits)):
        return Samples(
            reformatter.reformat(frame, format="rgb48le", threads=threads).to_ndarray() >> 16 - bits
        )
    # Colour of 10 or 12 bits is made for display, so unless it is flat it is converted as by a player.
    if bits > 8 and depth.is_undecided:
        depth.judge(frame.reformat(format="gray16le", threads=threads).to_ndarray() >> 16 - bits, 1 << bits)
    return Samples(reformatter.reformat(frame, format="rgb24", threads=threads).to_ndarray())


@dataclass
class _Clock:
    """How far the packets of one stream have come, in seconds. Some containers give them no duration."""

    period: float
    last_start: float | None = None
    longest_gap: float = 0
    end: float = 0
    knows_lengths: bool = False

    def note(self, packet: Any) -> None:
        if (stamp := packet.dts if packet.pts is None else packet.pts) is None:
            return
        start = float(stamp * packet.time_base)
        if self.last_start is not None:
            self.longest_gap = max(self.longest_gap, start - self.last_start)
        length = float((packet.duration or 0) * packet.time_base) or self.longest_gap or self.period
        self.knows_lengths |= bool(packet.duration and packet.duration > 1) or self.longest_gap > 0
        self.last_start, self.end = start, max(self.end, start + length)


def _check_duration(container: Any, stream: Any, clocks: list[_Clock], count: int) -> None:
    """Raise if the file ended before the time that its header states, as one cut between elements does."""
    stated, reached = (container.duration or 0) / 1e6, max((clock.end for clock in clocks), default=0)
    if is_avi := container.format.name == "avi":  # FFmpeg shortens its duration to fit what is left.
        stated = float(stream.frames * (stream.time_base or 0))
    cut_off = 0 < reached < stated - _SLACK and (count > 1 or clocks[stream.index].knows_lengths or is_avi)
    if container.format.name == "flv" and (size := float(container.metadata.get("filesize", 0))):
        cut_off = container.size < size  # Its packets have no durations, so the size is surer.
    if cut_off or not count:
        raise ValueError(f"it is cut off after {count} frames, at {reached:.1f} of {stated:.1f} s")


def _stream(container: Any, threads: int) -> Any:
    """Return the stream of moving pictures, set up to report damage. Cover art is a video stream too."""
    import av

    moving = [
        each for each in container.streams.video if av.stream.Disposition.attached_pic not in each.disposition
    ]
    best = container.streams.best("video")
    if not moving:
        raise ValueError("it has no video stream")
    stream = best if best in moving else moving[0]
    if (decoder := stream.codec_context) is None:
        raise ValueError("its video is in a codec that FFmpeg cannot decode")
    limits.check_size(decoder.width, decoder.height)
    decoder.thread_count = threads if decoder.name in _THREADED else 1
    if decoder.name == "mjpeg":  # It marks no frame as corrupt, so it is told to fail.
        decoder.options = {"err_detect": "crccheck+explode"}
    return stream


def _decoded(container: Any, structure: Structure, threads: int) -> Iterator[Any]:
    stream, count, last_byte = _stream(container, threads), 0, 0
    clocks = [_Clock(float(1 / (getattr(each, "guessed_rate", 0) or np.inf))) for each in container.streams]
    # AVI has only the times of decoding, so where frames are reordered they take those in turn.
    in_turn, turns = container.format.name == "avi" and stream.codec_context.has_b_frames, deque[int]()
    # FFV1 has a header outside its frames from version 3, which is the first with slices and checksums.
    has_slices = stream.codec_context.name == "ffv1" and bool(stream.codec_context.extradata)
    for packet in container.demux():
        clocks[packet.stream.index].note(packet)
        if packet.stream is not stream:
            continue
        fails_checksum = has_slices and ffv1.is_damaged(bytes(packet))
        if packet.is_corrupt or fails_checksum or not structure.is_whole_before(packet.pos or 0):
            raise ValueError(f"it is damaged or cut off after {count} frames")
        if in_turn and packet.dts is not None:
            turns.append(packet.dts)
        for frame in stream.decode(packet):
            frame.pts = turns.popleft() if turns else frame.pts
            if frame.is_corrupt:
                raise ValueError(f"it is damaged after {count} frames")
            yield frame
            count += 1
        last_byte = max(last_byte, (packet.pos or 0) + packet.size)
    # YUV4MPEG has no sizes, but nothing follows its last frame.
    if not structure.is_whole_before() or (
        container.format.name == "yuv4mpegpipe" and last_byte + 6 < container.size
    ):
        raise ValueError(f"it is damaged or cut off after {count} frames")
    _check_duration(container, stream, clocks, count)


def read_video(path: PathLike, depth: Depth, threads: int) -> Iterator[tuple[int | None, np.ndarray]]:
    """Yield each frame's time in nanoseconds, and the frame as upright grey.

    A damaged file raises after the frames before the damage.
    """
    with reading(path):
        with extras.importing("video needs PyAV", "video"):
            import av
        # An absolute path is never taken for a URL, and a playlist inside the file may not name one either.
        options = {"protocol_whitelist": "file", "flv_full_metadata": "1"}
        # Tags may be in any encoding. From version 19, PyAV allows for that without being asked.
        lenient: dict[str, Any] = (
            {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
        )
        with (
            av.open(str(Path(path).absolute()), options=options, **lenient) as container,
            Path(path).open("rb") as file,
        ):
            reformatter, orientation = av.video.reformatter.VideoReformatter(), 0
            # A bare stream has no times, and FFmpeg makes some up.
            timed = av.format.Flags.no_timestamps not in av.format.Flags(container.format.flags)
            for frame in _decoded(container, Structure(file, container.format.name), threads):
                orientation = orientation or _orientation(frame)
                pixels = to_bytes(_samples(frame, reformatter, depth, threads), depth)
                known = timed and frame.pts is not None and frame.time_base
                time_ns = round(frame.pts * frame.time_base * 10**9) if known else None
                yield time_ns, np.ascontiguousarray(upright(pixels, orientation))
