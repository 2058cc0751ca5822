"""The extractor's result, and its files."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from senseline._base import devices
from senseline._base.files import PathLike
from senseline._base.objects import Rows
from senseline._base.ownership import Mark, Stamp
from senseline.orb.common.arrays import ARRAYS
from senseline.orb.common.parameters import Parameters
from senseline.orb.features import npz

_AS_CSV = Stamp("a table of features", "x,y,angle,response,size,octave,descriptor\n")
#: The marks of a file of features, by its format.
FEATURES = {
    "npz": Mark("one image's features", lambda path: npz.holds(path, "xy", but="depth")),
    "csv": _AS_CSV,
}


@dataclass(frozen=True, eq=False, repr=False)
class Features(Rows):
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
    time_ns : int or None
        When the frame was taken, in nanoseconds, if its recording says so.

    Examples
    --------
    >>> from senseline import io, orb
    >>> features = orb.extract(io.read_image("left.png"))
    >>> features.save("left.npz")
    >>> orb.Features.load("left.npz") == features
    True
    >>> len(features[features.octave > 99]), len(features[[0, 5]])
    (0, 2)
    """

    xy: NDArray[np.float32]
    angle: NDArray[np.float32]
    response: NDArray[np.float32]
    size: NDArray[np.float32]
    octave: NDArray[np.int32]
    descriptors: NDArray[np.uint8]
    parameters: Parameters = field(compare=False)
    time_ns: int | None = field(default=None, compare=False)

    def __len__(self) -> int:
        return len(self.xy)

    def __repr__(self) -> str:
        return f"<Features: {len(self)} keypoints>"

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
        return list(map(cv2.KeyPoint, *(column.tolist() for column in columns))), host.descriptors

    def save(self, path: PathLike) -> None:
        """Write to exactly `path`, atomically: as CSV if it ends in ``.csv``, else as NumPy's ``.npz``.

        Raises
        ------
        OSError
            If the file cannot be written.
        """
        if Path(path).suffix.lower() != ".csv":
            return npz.write(path, self.stored())
        with _AS_CSV.writing(path) as file:
            self.to_host()._write_csv(file)

    def stored(self, prefix: str = "") -> dict[str, Any]:
        """Return the entries of an ``.npz`` file, with `prefix` on those that are this image's own."""
        own: dict[str, Any] = {name: devices.to_host(getattr(self, name)) for name in ARRAYS}
        own |= {} if self.time_ns is None else {"time_ns": np.int64(self.time_ns)}
        return {prefix + name: value for name, value in own.items()} | vars(self.parameters)

    @classmethod
    def restored(cls, entries: Mapping[str, np.ndarray], prefix: str = "") -> Self:
        """Return the features whose `stored` entries these are."""
        arrays = {name: entries[prefix + name] for name in ARRAYS}
        for name, (row, dtype) in ARRAYS.items():
            if arrays[name].shape != (len(arrays["xy"]), *row) or arrays[name].dtype != dtype:
                raise ValueError(f"{name} has the wrong shape or type")
        settings = {each.name: entries[each.name].tolist() for each in fields(Parameters)}
        time_ns = int(entries[f"{prefix}time_ns"]) if f"{prefix}time_ns" in entries else None
        return cls(**arrays, parameters=Parameters(**settings), time_ns=time_ns)

    def _write_csv(self, file: BinaryIO) -> None:
        file.write(_AS_CSV.start.encode())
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
        with npz.opened(path, "features") as entries:
            return cls.restored(entries)
