"""SigMF recordings and collections, with the ``spatial`` extension's geometry and phase offsets."""

import warnings
from datetime import datetime
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from senseline.io.segments import Recording, Segment

_GEOMETRY = "spatial:element_geometry"


def _load(path: Path) -> Any:
    import sigmf

    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Data source")
        try:
            # A collection's hashes cover only metadata, which people edit. A dataset's shows a cut.
            return sigmf.fromfile(path, skip_checksum=path.suffix == ".sigmf-collection")
        except (UserWarning, sigmf.error.SigMFError) as error:
            if isinstance(error, UserWarning) or "hash" in str(error):
                raise ValueError(f"the samples of {path.name} are cut off or damaged: {error}") from error
            raise


def _capture(stream: Any, sample: int) -> dict[str, Any]:
    """The capture that holds a sample, counted from the start of the file."""
    earlier = (capture for capture in reversed(stream.get_captures()) if _start(stream, capture) <= sample)
    return next(earlier, {})


def _start(stream: Any, capture: dict[str, Any]) -> int:
    """Indices should count from the stream's offset, but not every writer's do."""
    offset = stream.get_global_field("core:offset", 0)
    return capture["core:sample_start"] - (
        offset if stream.get_captures()[0]["core:sample_start"] >= offset else 0
    )


def _time(stream: Any, sample: int) -> float | None:
    """Seconds from the first capture to the one at `sample`, if both are dated and differ."""
    stamps = [_capture(stream, at).get("core:datetime") for at in (0, sample)]
    if None in stamps or stamps[0] == stamps[1]:
        return None
    return (datetime.fromisoformat(str(stamps[1])) - datetime.fromisoformat(str(stamps[0]))).total_seconds()


def _positions(streams: list[Any], shared: list[Any] | None) -> np.ndarray | None:
    """A stream's own geometry comes before the collection's. Either may be of the whole array."""
    points: list[Any] = []
    for stream in streams:
        elements = _capture(stream, 0).get(_GEOMETRY) or shared or []
        if len(elements) != stream.num_channels:
            first = stream.get_global_field("spatial:channel_index", len(points))
            elements = elements[first : first + stream.num_channels]
        points += [element.get("point") if isinstance(element, dict) else element for element in elements]
    known = len(points) == sum(stream.num_channels for stream in streams) and None not in points
    return np.array(points, float) if known else None


def _read(streams: list[Any], first: int, start: int, stop: int) -> np.ndarray:
    channels = []
    for stream in streams:
        samples = stream.read_samples(first + start, stop - start).reshape(stop - start, -1).T
        offset = _capture(stream, first).get("spatial:phase_offset", 0)
        channels.append(samples * np.complex64(np.exp(-1j * np.radians(offset))) if offset else samples)
    return np.vstack(channels)


def _agreed(name: str, values: list[Any]) -> Any:
    """The one value that the streams state, if any does."""
    if len(stated := set(values) - {None}) > 1:
        raise ValueError(f"its streams differ in {name}: {', '.join(map(str, sorted(stated)))}")
    return next(iter(stated), None)


def open_sigmf(path: Path) -> Recording:
    """A segment for each capture, except those that are marked as calibration."""
    opened, shared, names = _load(path), None, [path]
    streams = [opened]
    if hasattr(opened, "get_collection_field"):
        shared = opened.get_collection_field(_GEOMETRY)
        listed = (
            s["name"] if isinstance(s, dict) else s[0] for s in opened.get_collection_field("core:streams")
        )
        names = [path.parent / f"{name.removesuffix('.sigmf-meta')}.sigmf-meta" for name in listed]
        streams = list(map(_load, names))
    for name, stream in zip(names, streams, strict=True):
        if stream.data_file is None and stream.data_buffer is None:
            raise ValueError(f"{name.name} has no .sigmf-data file beside it")
        if any(capture.get("core:header_bytes") for capture in stream.get_captures()[1:]):
            raise ValueError(f"{name.name} has headers among its samples, which is not supported")
        if len({str(capture[_GEOMETRY]) for capture in stream.get_captures() if _GEOMETRY in capture}) > 1:
            raise ValueError(f"the geometry in {name.name} changes between captures, which is not supported")

    length = _agreed("length, so one may be cut off", [stream.sample_count for stream in streams]) or 0
    starts = {0} | {_start(stream, capture) for stream in streams for capture in stream.get_captures()}
    if max(starts) > length:
        raise ValueError("it is cut off before its last capture")
    segments = []
    for first, stop in pairwise(sorted(starts | {length})):
        captures = [_capture(stream, first) for stream in streams]
        if not any("spatial:calibration" in capture for capture in captures):
            carrier = _agreed("frequency", [capture.get("core:frequency") for capture in captures])
            segments.append(
                Segment(
                    first,
                    stop - first,
                    partial(_read, streams, first),
                    float(carrier or 0) or None,
                    _time(streams[0], first),
                )
            )
    if length and not segments:
        raise ValueError("all its captures are marked as calibration")
    channels = sum(stream.num_channels for stream in streams)
    if channels == 1:
        raise ValueError(
            "it has one channel; for a recording of each channel, name their .sigmf-collection, unpacked"
        )
    rate = _agreed("sample rate", [stream.get_global_field("core:sample_rate") for stream in streams])
    return Recording(
        files=[path, *names, *(stream.data_file for stream in streams if stream.data_file)],
        channels=channels,
        is_complex=_agreed("being complex", [stream.is_complex_data for stream in streams]),
        segments=segments,
        sample_rate=float(rate or 0) or None,
        positions=_positions(streams, shared),
        has_offset=any(stream.get_global_field("core:datatype")[1] in "iu" for stream in streams),
    )
