"""The extractor's result, and its files."""

import zipfile
import zlib
from dataclasses import asdict, dataclass, fields, replace
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from senseline import devices
from senseline.files import PathLike, atomic_write
from senseline.orb.arrays import ARRAYS
from senseline.orb.parameters import Parameters
from senseline.ownership import FEATURES_HEADER

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """The keypoints and descriptors of one image, a row of each array per feature.

    Attributes
    ----------
    xy : (N, 2) float32
        Position in pixels of the original image; x points right and y down.
    angle : (N,) float32
        Orientation in degrees from +x towards +y, 0 to 360.
    response : (N,) float32
        FAST score.
    size : (N,) float32
        Side of the described patch in pixels of the original image.
    octave : (N,) int32
        Pyramid level.
    descriptors : (N, 32) uint8
        256 brightness tests.
    parameters : Parameters
        The settings that gave these features.

    Examples
    --------
    >>> from senseline import io, orb
    >>> features = orb.extract(io.read_image("left.png"))
    >>> features.save("left.npz")
    >>> orb.Features.load("left.npz") == features
    True
    """

    xy: np.ndarray
    angle: np.ndarray
    response: np.ndarray
    size: np.ndarray
    octave: np.ndarray
    descriptors: np.ndarray
    parameters: Parameters

    def __len__(self) -> int:
        return len(self.xy)

    def __repr__(self) -> str:
        return f"<Features: {len(self)} keypoints>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Features):
            return NotImplemented
        ours, theirs = self.to_host(), other.to_host()
        return all(np.array_equal(getattr(ours, name), getattr(theirs, name)) for name in ARRAYS)

    def to_host(self) -> Self:
        """Return these features in NumPy arrays, which they are in already unless the image was on a GPU."""
        arrays: dict[str, Any] = {name: devices.to_host(getattr(self, name)) for name in ARRAYS}
        return replace(self, **arrays)

    def to_opencv(self) -> tuple[list[Any], np.ndarray]:
        """Return ``(keypoints, descriptors)``, as OpenCV's ``detectAndCompute`` does.

        Raises
        ------
        ImportError
            If OpenCV is not installed.
        """
        try:
            import cv2
        except ImportError as error:
            raise ImportError("to_opencv() needs OpenCV: pip install opencv-python-headless") from error
        host = self.to_host()
        columns = (*host.xy.T, host.size, host.angle, host.response, host.octave)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [cv2.KeyPoint(*row) for row in rows], host.descriptors

    def save(self, path: PathLike) -> None:
        """Write to exactly `path`, atomically: as CSV if it ends in ``.csv``, else as NumPy's ``.npz``.

        Raises
        ------
        OSError
            If the file cannot be written.
        """
        host = self.to_host()
        with atomic_write(path) as file:
            if Path(path).suffix.lower() == ".csv":
                host._write_csv(file)
            else:
                arrays = {name: getattr(host, name) for name in ARRAYS}
                content = BytesIO()  # A zip file that fails on a full disk complains again when it is freed.
                np.savez(content, **arrays, **asdict(self.parameters), format_version=FORMAT_VERSION)
                file.write(content.getbuffer())

    def _write_csv(self, file: BinaryIO) -> None:
        file.write(f"{FEATURES_HEADER}\n".encode())
        numbers = np.column_stack([*self.xy.T, self.angle, self.response, self.size]).astype(str)
        for row, octave, descriptor in zip(numbers, self.octave, self.descriptors, strict=True):
            # Without its prefix, a spreadsheet would round a descriptor that happens to look like a number.
            file.write(f"{','.join(row)},{octave},0x{descriptor.tobytes().hex()}\n".encode())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read an ``.npz`` file that `save` or ``senseline orb`` wrote.

        Raises
        ------
        OSError
            If the file cannot be opened.
        ValueError
            If it is not a file of features, or its format needs a newer senseline.
        """
        try:
            with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                if (version := int(stored["format_version"])) > FORMAT_VERSION:
                    raise ValueError(f"its format, version {version}, needs a newer senseline")
                arrays = {name: stored[name] for name in ARRAYS}
                settings = {field.name: stored[field.name].tolist() for field in fields(Parameters)}
            for name, (row, dtype) in ARRAYS.items():
                if arrays[name].shape != (len(arrays["xy"]), *row) or arrays[name].dtype != dtype:
                    raise ValueError(f"{name} has the wrong shape or type")
            return cls(**arrays, parameters=Parameters(**settings))
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"cannot read {path} as an .npz file of features: {error}") from error
