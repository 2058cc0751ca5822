"""Joining the streams of a SigMF recording or collection into segments of simultaneous samples."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from senseline.io.signals.recording import Recording, Segment
from senseline.io.signals.sigmf.storage import Archive, Folder, Storage
from senseline.io.signals.sigmf.stream import GEOMETRY, Capture, Stream, read_json

_META, _DATA, _COLLECTION = ".sigmf-meta", ".sigmf-data", ".sigmf-collection"
_ARCHIVE = re.compile(r"\.sigmf(\.(tar|zip|t?gz|t?xz|bz2))*$", re.IGNORECASE)
_COARSEST_DATE = 1.0  # A date may be rounded to this many seconds.


class _Overlap(NamedTuple):
    """The `length` samples from `number` in the receiver's count, and each stream's capture that has them."""

    number: int
    length: int
    captures: list[Capture]


def is_sigmf(path: Path) -> bool:
    """Return whether `path` is named as a SigMF file, or is a folder with SigMF metadata in it."""
    if path.is_dir():
        return any(path.glob(f"[!.]*{_META}")) or any(path.glob(f"[!.]*{_COLLECTION}"))
    return path.suffix in {_META, _DATA, _COLLECTION} or bool(_ARCHIVE.search(path.name))


def _only_recording(storage: Storage) -> PurePosixPath:
    """Return the name of the one collection, or else of the one recording, in an archive or a folder."""
    names = [name for name in storage.names() if not name.name.startswith("._")]  # macOS adds such files.
    found = [name for name in names if name.suffix == _COLLECTION] or [n for n in names if n.suffix == _META]
    if not found:
        raise ValueError("it holds no SigMF recording")
    if len(found) > 1:
        listed = ", ".join(name.name for name in found[:4]) + (", ..." if len(found) > 4 else "")
        raise ValueError(
            f"it holds {len(found)} recordings ({listed}), and no one collection joins them; "
            f"{'unpack it, and ' if isinstance(storage, Archive) else ''}name one"
        )
    return found[0]


def _locate(storage: Storage, collection: PurePosixPath, entry: Any) -> PurePosixPath:
    """Find the metadata of a collection's stream, beside the collection or in a folder named after it."""
    stem = str(entry["name"] if isinstance(entry, dict) else entry[0]).removesuffix(_META)
    name = PurePosixPath(stem + _META)
    places = [collection.parent / name, collection.parent / stem / name.name, PurePosixPath(stem) / name.name]
    return next(filter(storage.find, places), places[0])


def _streams(storage: Storage, name: PurePosixPath) -> tuple[list[Stream], list[Any]]:
    """Return the streams in channel order, and the geometry that they share."""
    if name.suffix != _COLLECTION or not (file := storage.find(name)):
        return [Stream(storage, name.with_suffix(_META))], []
    # Its hashes cover only metadata, which people edit, so they are not checked.
    collection = read_json(name, file, "collection")["collection"]
    if not (entries := collection.get("core:streams")):
        raise ValueError(f"{name.name} lists no streams")
    streams = [Stream(storage, _locate(storage, name, entry)) for entry in entries]
    if None not in (places := [stream.fields.get("spatial:channel_index") for stream in streams]):
        streams = [streams[index] for index in np.argsort(places, kind="stable")]
    return streams, collection.get(GEOMETRY, [])


def _overlaps(streams: list[Stream]) -> Iterator[_Overlap]:
    """Yield the runs of samples that all the streams have, in one pass over their captures."""
    waiting = [stream.captures[::-1] for stream in streams]
    while all(waiting):
        captures = [each[-1] for each in waiting]
        start, stop = (
            max(each.number for each in captures),
            min(each.number + each.length for each in captures),
        )
        if start < stop:
            yield _Overlap(start, stop - start, captures)
        for each in waiting:
            if each[-1].number + each[-1].length == stop:
                each.pop()


def _date(capture: Capture) -> datetime | None:
    if not (text := capture.fields.get("core:datetime")):
        return None
    text, leap_seconds = re.subn(r"(?<=\d\d:\d\d:)60", "59", str(text).upper())
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"core:datetime {text!r} is not a date such as 2026-01-31T12:00:00Z") from None
    return date.replace(tzinfo=date.tzinfo or UTC) + timedelta(seconds=leap_seconds)


def _times(overlaps: list[_Overlap], rate: float | None) -> Iterator[float | None]:
    """Yield each overlap's time in seconds after the first overlap.

    Times count on from the last date that says more than the count of samples does. They are None until there
    is such a date.
    """
    anchor: tuple[int, float] | None = None  # A sample's number and its time.
    origin, last_date = None, None
    for overlap in overlaps:
        capture = overlap.captures[0]
        if rate and (date := _date(capture)) and date != last_date:
            number, time = anchor or (overlaps[0].number, 0)
            counted, last_date = time + (capture.number - number) / rate, date
            origin = origin or (date, counted)
            dated = origin[1] + (date - origin[0]).total_seconds()
            coarse = "core:global_index" in capture.fields or not (date.microsecond or origin[0].microsecond)
            if abs(dated - counted) >= _COARSEST_DATE * coarse:
                anchor = capture.number, dated
        yield anchor[1] + (overlap.number - anchor[0]) / rate if anchor and rate else None


def _agreed(name: str, values: Iterable[Any]) -> Any:
    """Return the value that the streams state, or None if none does. Raise if they state different ones."""
    if len(stated := set(values) - {None}) > 1:
        raise ValueError(f"its streams differ in {name}: {', '.join(map(str, sorted(stated)))}")
    return next(iter(stated), None)


def _hertz(key: str, fields: Iterable[dict[str, Any]]) -> float | None:
    value = float(_agreed(key, (each.get(key) for each in fields)) or 0)
    if not np.isfinite(value):
        raise ValueError(f"{key} must be finite, not {value}")
    return value if value > 0 else None


def _positions(streams: list[Stream], shared: list[Any]) -> np.ndarray | None:
    """Return the sensors' positions, or None if any is unknown.

    A stream's own geometry takes precedence over the collection's. Either may describe the whole array.
    """
    points: list[Any] = []
    for stream in streams:
        own = (capture.fields[GEOMETRY] for capture in stream.captures if GEOMETRY in capture.fields)
        elements = next(own, stream.fields.get(GEOMETRY)) or shared
        if len(elements) != stream.channels:
            first = int(stream.fields.get("spatial:channel_index", len(points)))
            elements = elements[first : first + stream.channels]
        points += [element.get("point") if isinstance(element, dict) else element for element in elements]
    known = len(points) == sum(stream.channels for stream in streams) and None not in points
    return np.array(points, float) if known else None


def _read(streams: list[Stream], overlap: _Overlap, start: int, stop: int) -> np.ndarray:
    channels = []
    for stream, capture in zip(streams, overlap.captures, strict=True):
        skipped = overlap.number - capture.number
        channels.append(stream.read(capture, skipped + start, skipped + stop))
    return np.vstack(channels)


def _alignment_notes(streams: list[Stream], overlaps: list[_Overlap]) -> list[str]:
    """Refuse streams that do not belong together, and say what is doubtful about those that do."""
    lengths = [sum(capture.length for capture in stream.captures) for stream in streams]
    if len({capture.number - capture.first for stream in streams for capture in stream.captures}) <= 1:
        _agreed("length, so one may be cut off", lengths)
    if all(lengths) and not overlaps:
        raise ValueError("by their core:offset and core:global_index, its streams have no sample in common")
    notes = []
    if spare := max(lengths) - sum(overlap.length for overlap in overlaps):
        notes.append(f"up to {spare:,} samples of a stream are missing from another, and were left out")
    for captures in (overlap.captures for overlap in overlaps[:1]):
        if len({each.number for each in captures}) == 1 and len(set(map(_date, captures)) - {None}) > 1:
            notes.append("the streams are dated apart, but their samples are paired by their indices")
    return notes


def open_sigmf(path: Path) -> Recording:
    """Return a segment for each capture, except those that are marked as calibration."""
    path.stat()  # A name that is mistyped is reported as that.
    if path.is_dir() or _ARCHIVE.search(path.name):
        storage: Storage = Folder(path) if path.is_dir() else Archive(path)
        name = _only_recording(storage)
    else:
        storage, name = Folder(path.parent), PurePosixPath(path.name)
    streams, shared = _streams(storage, name)
    if (channels := sum(stream.channels for stream in streams)) == 1:
        raise ValueError("it has one channel; for a recording of each channel, name their .sigmf-collection")
    rate, overlaps = _hertz("core:sample_rate", (each.fields for each in streams)), list(_overlaps(streams))
    notes = _alignment_notes(streams, overlaps)
    segments = [
        Segment(
            overlap.captures[0].first + overlap.number - overlap.captures[0].number,
            overlap.length,
            partial(_read, streams, overlap),
            _hertz("core:frequency", (capture.fields for capture in overlap.captures)),
            time,
            overlap.number - overlaps[0].number,
        )
        for overlap, time in zip(overlaps, _times(overlaps, rate), strict=True)
        if not any("spatial:calibration" in capture.fields for capture in overlap.captures)
    ]
    if overlaps and not segments:
        raise ValueError("all its captures are marked as calibration")
    return Recording(
        files=[path, *storage.used],
        channels=channels,
        is_complex=_agreed("being complex", (stream.datatype.is_complex for stream in streams)),
        segments=segments,
        sample_rate=rate,
        positions=_positions(streams, shared),
        notes=notes,
    )
