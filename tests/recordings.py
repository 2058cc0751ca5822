"""Writers of small bags and data sets, for the tests of their readers."""

from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

#: A time that no float holds exactly, and a frame period.
START, PERIOD = 1403636579763555585, 50_000_000
#: How long after its stamp a message is received.
DELAY = 3_000_001


def image(pixels, encoding="mono8", padding=0, big=False, **changes):
    """The type and fields of an Image message."""
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">" if big else "<"))
    rows = np.pad(rows.reshape(len(rows), -1).view(np.uint8), ((0, 0), (0, padding)), constant_values=99)
    size = {"height": len(rows), "width": pixels.shape[1], "step": rows.shape[1]}
    return "Image", size | {"encoding": encoding, "is_bigendian": int(big), "data": rows.ravel()} | changes


def compressed(data, kind):
    return "CompressedImage", {"format": kind, "data": np.frombuffer(data, np.uint8)}


def camera_info(focal=400.0, baseline=0.0):
    k = np.array([[focal, 0, 30], [0, focal, 20], [0, 0, 1.0]])
    p = np.array([[0.9 * focal, 0, 31, -0.9 * focal * baseline], [0, 0.9 * focal, 21, 0], [0, 0, 1, 0]])
    matrices = {"d": np.array([-0.2, 0.05, 0, 0, 0]), "k": k.ravel(), "r": np.eye(3).ravel(), "p": p.ravel()}
    plain = {"height": 40, "width": 60, "distortion_model": "plumb_bob", "binning_x": 0, "binning_y": 0}
    return "CameraInfo", plain | matrices


@cache
def _store(is_ros1):
    return get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)


def _serialised(is_ros1, stamp, kind, fields):
    store, name = _store(is_ros1), f"sensor_msgs/msg/{kind}"
    time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
    header = store.types["std_msgs/msg/Header"](*[0] * is_ros1, time, "camera")
    if kind == "CameraInfo":
        fields = {key.upper() if is_ros1 and len(key) == 1 else key: value for key, value in fields.items()}
        fields["roi"] = store.types["sensor_msgs/msg/RegionOfInterest"](*fields.get("roi", [0] * 4), False)
    message = store.types[name](header=header, **fields)
    return (store.serialize_ros1 if is_ros1 else store.serialize_cdr)(message, name)


def write_bag(path, messages, storage="sqlite3", compression=None):
    """Write (topic, stamp, message) triples: as ROS 1 if `path` ends in .bag, and otherwise as a folder."""
    path, connections = Path(path), {}
    if is_ros1 := path.suffix == ".bag":
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic, stamp, (kind, fields) in messages:
            if topic not in connections:
                name = f"sensor_msgs/msg/{kind}"
                connections[topic] = writer.add_connection(topic, name, typestore=_store(is_ros1))
            writer.write(
                connections[topic], (stamp or START) + DELAY, _serialised(is_ros1, stamp, kind, fields)
            )
    return path


def write_images(folder, names, first=0):
    """Write a tiny image under each name. Its first pixel counts up from `first`."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for value, name in enumerate(names, first):
        Image.fromarray(np.full((4, 6), value, np.uint8)).save(Path(folder, f"{name}.png"))
    return Path(folder)


def write_euroc(root, *cameras):
    """Write a sequence in which each camera has frames at the given times."""
    for number, times in enumerate(cameras):
        camera = write_images(Path(root, f"mav0/cam{number}/data"), times, 100 * number).parent
        rows = "".join(f"{time},{time}.png\r\n" for time in times)
        (camera / "data.csv").write_text(f"#timestamp [ns],filename\r\n{rows}")
        (camera / "sensor.yaml").write_text("sensor_type: camera\n")
    return Path(root)
