"""One SigMF metadata file with its dataset, which a collection calls a stream."""

import hashlib
import json
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from senseline.io.signals.datatypes import Datatype
from senseline.io.signals.sigmf.storage import Span, Storage

GEOMETRY = "spatial:element_geometry"
#: SigMF's own extensions. Only ``spatial`` affects what the samples mean.
_KNOWN_EXTENSIONS = {"adsb", "antenna", "capture_details", "signal", "spatial", "traceability", "wifi"}


class Capture(NamedTuple):
    """A run of samples that were taken without a break.

    Attributes
    ----------
    first, length
        Its place among the dataset's samples.
    number
        The number of its first sample in the receiver's own count, which includes any that were dropped.
    byte
        Where that sample lies in the dataset.
    fields
        Its metadata.
    """

    first: int
    length: int
    number: int
    byte: int
    fields: dict[str, Any]


def read_json(name: PurePosixPath, file: Span, section: str) -> dict[str, Any]:
    """Return a metadata or collection file, which must have the object `section`."""
    try:
        document = json.loads(file.read(0, file.size))
    except ValueError as error:
        raise ValueError(f"{name.name} is not valid JSON: {error}") from error
    if not isinstance(document, dict) or not isinstance(document.get(section), dict):
        raise ValueError(f"{name.name} has no {section!r} object, as SigMF requires")
    for extension in document[section].get("core:extensions", []):
        required = isinstance(extension, dict) and extension.get("optional") is False
        if required and extension.get("name") not in _KNOWN_EXTENSIONS:
            raise ValueError(
                f"{name.name} needs the extension {extension.get('name')!r}, which is not supported"
            )
    return document


def _count(fields: dict[str, Any], key: str, default: int = 0) -> int:
    """Return a field that must be a whole number from 0. JSON may write such a number as 4.0."""
    value = fields.get(key, default) if isinstance(fields, dict) else fields
    if type(value) not in {int, float} or not 0 <= value < 2**64 or value % 1:
        raise ValueError(f"{key} must be a whole number from 0, not {value!r}")
    return int(value)


class Stream:
    """The metadata called `name` in `storage`, checked against its dataset."""

    def __init__(self, storage: Storage, name: PurePosixPath) -> None:
        if not (metadata := storage.find(name)):
            raise ValueError(f"{name.name} is missing")
        document = read_json(name, metadata, "global")
        self.name, self.fields = name.name, document["global"]
        self._storage = storage  # Any unpacked copies last as long as this does.
        self._dataset = self._find_dataset(storage, name)
        self.channels = _count(self.fields, "core:num_channels", 1) or 1
        self.datatype = Datatype(self.fields.get("core:datatype"), self.channels)
        self._sample_bytes = self.datatype.size
        self.captures = self._lay_out(document.get("captures") or [], document.get("annotations") or [])
        if len({str(each.fields[GEOMETRY]) for each in self.captures if GEOMETRY in each.fields}) > 1:
            raise ValueError(f"the geometry in {self.name} changes between captures, which is not supported")
        self._check_hash()

    def _find_dataset(self, storage: Storage, name: PurePosixPath) -> Span:
        stated = self.fields.get("core:dataset")
        wanted = name.with_name(PurePosixPath(stated).name) if stated else name.with_suffix(".sigmf-data")
        if dataset := storage.find(wanted):
            return dataset
        if self.fields.get("core:metadata_only"):
            raise ValueError(f"{self.name} is metadata only, and has no samples")
        raise ValueError(f"{self.name} has no {wanted.name} file beside it")

    def _lay_out(self, listed: list[dict[str, Any]], annotations: list[dict[str, Any]]) -> list[Capture]:
        """Find each capture in the dataset, and make sure that all which the metadata names is there."""
        listed = sorted(listed, key=lambda fields: _count(fields, "core:sample_start"))
        starts, offset = (
            [_count(each, "core:sample_start") for each in listed],
            _count(self.fields, "core:offset"),
        )
        # Indices should count from the offset, but some writers count from the start of the file.
        if not starts or starts[0] >= offset:
            starts = [start - offset for start in starts]
        if starts[:1] != [0]:  # No capture describes the first samples.
            listed, starts = [{}, *listed], [0, *starts]
        headers = [_count(fields, "core:header_bytes") for fields in listed]
        size = self._dataset.size - sum(headers) - _count(self.fields, "core:trailing_bytes")
        length, rest = divmod(size, self._sample_bytes)
        ends = (
            start - offset * (start >= offset) + _count(each, "core:sample_count")
            for each in annotations
            for start in [_count(each, "core:sample_start")]
        )
        if rest or length < max(starts[-1], *ends, 0):
            where = "within a sample" if rest else "before its last capture or annotation"
            raise ValueError(f"the dataset of {self.name} is cut off {where}")

        captures, byte, number, restart = list[Capture](), 0, offset, 0
        for fields, header, (first, stop) in zip(listed, headers, pairwise([*starts, length]), strict=True):
            if "core:global_index" in fields:
                stated = _count(fields, "core:global_index") + restart
                # A receiver's count may begin again, and then says nothing of the time between.
                restart += max(number - stated, 0) if captures else 0
                number = max(stated, number) if captures else stated
            captures.append(Capture(first, stop - first, number, byte + header, fields))
            byte, number = byte + header + (stop - first) * self._sample_bytes, number + stop - first
        return [capture for capture in captures if capture.length]

    def _check_hash(self) -> None:
        if stated := self.fields.get("core:sha512"):
            digest = hashlib.sha512()
            for piece in self._dataset.pieces():
                digest.update(piece)
            if digest.hexdigest() != str(stated).lower():
                raise ValueError(f"the samples of {self.name} are cut off or damaged: their checksum differs")

    def read(self, capture: Capture, start: int, stop: int) -> np.ndarray:
        """Return (channels, samples) from `start` within `capture`. Integers are scaled to -1 to 1."""
        data = self._dataset.read(
            capture.byte + start * self._sample_bytes, (stop - start) * self._sample_bytes
        )
        values = self.datatype.decode(data)
        if degrees := capture.fields.get("spatial:phase_offset"):
            values = values * np.complex64(np.exp(-1j * np.radians(degrees)))
        return values
