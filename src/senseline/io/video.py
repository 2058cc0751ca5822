"""Video files, decoded by PyAV."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from senseline import limits
from senseline.files import PathLike
from senseline.io.errors import reading
from senseline.io.grey import Depth, to_grey

SUFFIXES = {
    ".3gp", ".avi", ".flv", ".h264", ".h265", ".m2ts", ".m4v", ".mjpeg", ".mkv", ".mov",
    ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv", ".y4m",
}  # fmt: skip
_SLACK = 0.5  # seconds by which a whole file may fall short of its stated length


def _grey(frame: Any, depth: Depth) -> np.ndarray:
    limits.check_size(frame.width, frame.height)
    if frame.format.name.startswith("gray16"):
        pixels = to_grey(depth.to_bytes(frame.to_ndarray()))
    elif frame.format.components[0].bits == 16:
        pixels = to_grey(depth.to_bytes(frame.to_ndarray(format="rgb48le")))
    elif frame.format.name == "gray":
        pixels = frame.to_ndarray()
    else:
        pixels = to_grey(frame.to_ndarray(format="rgb24"))
    return np.rot90(pixels, round(frame.rotation / 90)).copy()


def read_video(path: PathLike, depth: Depth) -> Iterator[np.ndarray]:
    """Each frame as upright grey. A damaged or cut-off file raises after the frames before the damage."""
    with reading(path):
        try:
            import av
        except ImportError as error:
            raise ValueError(
                "video needs PyAV: install senseline's 'video' extra, or pip install av"
            ) from error
        # An absolute path is never taken for a URL, and a playlist inside the file may not name one either.
        with av.open(str(Path(path).absolute()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise ValueError("it has no video stream")
            stream = container.streams.best("video")
            assert isinstance(stream, av.VideoStream)
            limits.check_size(stream.codec_context.width, stream.codec_context.height)
            count, reached = 0, 0.0
            for packet in container.demux():
                if (start := packet.dts if packet.pts is None else packet.pts) is not None:
                    reached = max(reached, float((start + (packet.duration or 0)) * packet.time_base))
                if packet.stream is not stream:
                    continue
                for frame in [] if packet.is_corrupt else stream.decode(packet):
                    if frame.is_corrupt:
                        raise ValueError(f"it is damaged after {count} frames")
                    yield _grey(frame, depth)
                    count += 1
                if packet.is_corrupt:
                    raise ValueError(f"it is damaged or cut off after {count} frames")
            stated = (container.duration or 0) / av.time_base
            if container.format.name == "avi":  # FFmpeg shortens its duration to fit what is left of the file
                stated = float(stream.frames * (stream.time_base or 0))
            if not count or 0 < reached < stated - _SLACK:
                raise ValueError(f"it is cut off after {count} frames, at {reached:.1f} of {stated:.1f} s")
