"""Opening a bag of any kind, and going through the messages of one topic."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from senseline._base import extras
from senseline.io.errors import reading

_SUFFIXES = {".bag", ".db3", ".mcap"}
_IMAGES = {"sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"}
_INFOS = {"sensor_msgs/msg/CameraInfo"}
_TRANSFORMS = {"geometry_msgs/msg/Transform"}
_REPAIRS = {".bag": "rosbag reindex", ".mcap": "mcap recover"}


def is_bag(path: Path) -> bool:
    """Return whether `path` is named like a bag's file, or is the folder of a ROS 2 bag."""
    if not path.is_dir():
        return path.suffix.lower() in _SUFFIXES
    # Other data sets have a file of this name too.
    with suppress(OSError), (path / "metadata.yaml").open("rb") as file:
        return b"rosbag2_bagfile_information" in file.read(4096)
    return False


def files_of(path: Path) -> list[Path]:
    """Return the files of a ROS 2 bag's folder, or else `path` alone."""
    if not (path.is_dir() and is_bag(path)):
        return [path]
    parts = (each for each in path.iterdir() if _SUFFIXES & set(each.suffixes))
    return [path / "metadata.yaml", *sorted(parts)]


def _reason(error: Exception) -> str:
    return str(error).rstrip(".") or type(error).__name__


class Bag:
    """An open bag. `images`, `infos` and `transforms` count the messages on each topic of those types.

    Those types are the same in every release of ROS 1, and in every release of ROS 2. So the definitions in
    the bag are not parsed, and it does not matter if they are missing or if another topic's is faulty.
    """

    def __init__(self, reader: Any, is_ros1: bool) -> None:
        from rosbags.typesys import Stores, get_typestore

        self._reader = reader
        store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
        self._deserialize = store.deserialize_ros1 if is_ros1 else store.deserialize_cdr
        self.images, self.infos, self.transforms = map(self._counts, (_IMAGES, _INFOS, _TRANSFORMS))

    def _parse(self, data: bytes, connection: Any) -> Any:
        from rosbags.serde import SerdeError

        if connection.topic.endswith("/image/data"):
            with suppress(SerdeError):  # RealSense's recorder may add a float, the unit of depth.
                return self._deserialize(data[:-4], connection.msgtype)
        return self._deserialize(data, connection.msgtype)

    def _counts(self, types: set[str]) -> dict[str, int]:
        counts = Counter[str]()
        for each in self._reader.connections:
            counts[each.topic] += each.msgcount * (each.msgtype in types)
        return dict(sorted((+counts).items()))

    def messages(self, topic: str) -> Iterator[tuple[int, Any]]:
        """Yield the time at which each message of `topic` was received, and the message."""
        kinds = (_IMAGES, self.images), (_INFOS, self.infos), (_TRANSFORMS, self.transforms)
        types, stated = next((types, counts[topic]) for types, counts in kinds if topic in counts)
        chosen = [each for each in self._reader.connections if each.topic == topic and each.msgtype in types]
        count = 0
        try:
            for connection, received, data in self._reader.messages(chosen):
                yield received, self._parse(data, connection)
                count += 1
        except Exception as error:
            raise ValueError(
                f"it is damaged after {count:,} messages of {topic} ({_reason(error)})"
            ) from error
        if count < stated:
            raise ValueError(
                f"it is damaged or cut off after {count:,} of the {stated:,} messages of {topic}"
            )


@contextmanager
def opened(path: Path) -> Iterator[Bag]:
    """Open a bag. Any failure, also within the block, names it."""
    with reading(path):
        (path / "metadata.yaml" if path.is_dir() else path).open("rb").close()
        with extras.importing("bags need rosbags", "bags"):
            from rosbags import rosbag1, rosbag2
        is_ros1 = path.suffix.lower() == ".bag" and not path.is_dir()
        try:
            reader = rosbag1.Reader(path) if is_ros1 else rosbag2.Reader(path)
            reader.open()
        except Exception as error:
            repair = _REPAIRS.get(path.suffix.lower())
            raise ValueError(
                f"it is damaged, cut off or not a ROS bag ({_reason(error)})"
                + (f"; if its recording was interrupted, try '{repair}'" if repair else "")
            ) from error
        with closing(reader):
            yield Bag(reader, is_ros1)
