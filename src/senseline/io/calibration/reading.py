"""Finding a calibration's files, and telling their kinds apart by their contents."""

import re
from collections.abc import Sequence
from pathlib import Path

from senseline._base.files import PathLike
from senseline.cameras import Camera, Rig
from senseline.io.calibration import data_sets, opencv, orb_slam, ros
from senseline.io.calibration.fields import Fields, parse
from senseline.io.errors import reading
from senseline.io.sequences.bags.topics import is_rectified_later
from senseline.io.sequences.stereo import StereoRecording, check_cameras
from senseline.io.text.reading import read_text

#: The files that a folder may hold a calibration in, as a pair or alone.
_IN_FOLDERS = [
    ["cam{0}/sensor.yaml", "cam{1}/sensor.yaml"],
    ["mav0/cam{0}/sensor.yaml", "mav0/cam{1}/sensor.yaml"],
    ["left.yaml", "right.yaml"],
    ["intrinsics.yml", "extrinsics.yml"],
    *(
        [name]
        for name in (
            "calib.txt",
            "calib_cam_to_cam.txt",
            "sensor.yaml",
            "cam0/sensor.yaml",
            "mav0/cam0/sensor.yaml",
        )
    ),
]


def calibration_files(*paths: PathLike, cameras: tuple[int, int] = (0, 1)) -> list[Path]:
    """Return the one or two files that `read_calibration` would read."""
    files = []
    for path in map(Path, paths):
        choices = ([path / name.format(*cameras) for name in names] for names in _IN_FOLDERS)
        if not (
            found := next((each for each in choices if all(map(Path.is_file, each))), None)
            if path.is_dir()
            else [path]
        ):
            raise ValueError(
                f"{path} holds no calibration: no cam0/sensor.yaml, calib.txt, left.yaml and right.yaml, "
                "or intrinsics.yml and extrinsics.yml"
            )
        files += found
    if len(files) > 2:
        raise ValueError("a calibration is one file or folder, or the files of the left and the right camera")
    return files


def _contents(files: list[Path]) -> list[Fields]:
    contents = []
    for file in files:
        with reading(file):
            contents.append(parse(read_text(file)))
    return contents


def _is_kitti(fields: Fields) -> bool:
    return "P0" in fields or "P_rect_00" in fields


def _one(fields: Fields, cameras: tuple[int, int]) -> Camera | Rig:
    if "Camera1.fx" in fields or "Camera.fx" in fields or "Camera.type" in fields:
        return orb_slam.read(fields)
    if "cam0" in fields:
        return data_sets.kalibr(fields, cameras)
    if _is_kitti(fields):
        return data_sets.kitti(fields, cameras)
    if ros.is_camera(fields):
        return ros.one(fields)
    if "camera_model" in fields:
        return data_sets.sensor(fields)
    if opencv.is_pair(fields):
        return opencv.pair(fields)
    raise ValueError("it is not a calibration of ORB-SLAM3, EuRoC, KITTI, Kalibr, ROS or OpenCV")


def _described(contents: list[Fields], cameras: tuple[int, int]) -> Camera | Rig:
    """Return what one file describes, or two together."""
    if len(contents) == 1:
        return _one(contents[0], cameras)
    if all(map(ros.is_camera, contents)):
        return ros.pair(*contents)
    if all("camera_model" in each for each in contents):
        return data_sets.euroc(*contents)
    if all(map(opencv.is_pair, contents)):
        return opencv.pair(contents[0] | contents[1])
    raise ValueError(
        "two files must both be EuRoC's sensor.yaml or ROS's camera_info, or be OpenCV's intrinsics and "
        "extrinsics; any other kind has the pair, with the pose between its cameras, in one file"
    )


def _names_others(recording: StereoRecording, fields: Fields) -> bool:
    """Return whether a Kalibr chain seems to be of other cameras in the bag than the two that were chosen."""
    is_higher = any(re.search(r"cam(era)?[2-9]", topic) for topic in recording.topics or ())
    has_others = any(each is not None for each in data_sets.numbers_on(fields, recording.other_topics))
    # Its raw topics may lie beside rectified ones, which are judged later.
    is_raw = not any(map(is_rectified_later, recording.topics or ()))
    return "cam1" in fields and (is_higher or (has_others and is_raw))


def _cameras_of(recording: StereoRecording, fields: Fields, paths: Sequence[PathLike]) -> tuple[int, int]:
    """Return the numbers of the recording's cameras in a calibration, or raise if they are not sure."""
    left, right = data_sets.numbers_on(fields, recording.topics) if recording.topics else (None, None)
    if left is not None and right is not None:
        if recording.cameras_from and recording.cameras != (left, right):
            raise ValueError(
                f"it has these topics as the cameras {left} and {right}, which `cameras=` denies"
            )
        return left, right
    folders = [Path(path, inner) for path in paths for inner in ("", "mav0") if Path(path).is_dir()]
    in_folders = max((len(list(each.glob("cam*/sensor.yaml"))) for each in folders), default=0)
    count = max(len(data_sets.chain_of(fields)), in_folders)
    if (
        recording.cameras_from == "option"
        and recording.cameras != (0, 1)
        and not (count or _is_kitti(fields))
    ):
        raise ValueError("it does not number its cameras, so `cameras=` has nothing to choose from")
    is_open = (
        count > 2
        or left != right
        or _names_others(recording, fields)
        or (_is_kitti(fields) and data_sets.kitti_pairs_differ(fields))
    )
    if is_open and count != 1 and not recording.cameras_from:
        raise ValueError(
            "nothing shows which two of its cameras took these images; give their numbers, as in "
            "`cameras=(0, 1)`"
        )
    return recording.cameras


def _for_topics(rig: Rig, topics: tuple[str, str], fields: Fields) -> Rig:
    """Return `rig` for the images on `topics`, which ROS may have rectified since the calibration."""
    left, right = (
        is_rectified_later(topic) and number is None  # A chain that names the topic was calibrated on it.
        for topic, number in zip(topics, data_sets.numbers_on(fields, topics), strict=True)
    )
    try:
        return rig.after_rectifying((left, right)) if left or right else rig
    except ValueError as error:
        raise ValueError(
            f"{topics[not left]} is rectified already, and {error}; take the raw topics, or the "
            "bag's CameraInfo"
        ) from error


def read_calibration(
    path: PathLike, right: PathLike | None = None, *, cameras: tuple[int, int] = (0, 1)
) -> Camera | Rig:
    """Return the camera, or the pair of cameras, in a calibration.

    Parameters
    ----------
    path
        ORB-SLAM3's settings, EuRoC's ``sensor.yaml``, KITTI's ``calib.txt``, a Kalibr chain, a ROS
        ``camera_info`` file or one that OpenCV saved. Or a folder that holds them, such as ``mav0``.
    right
        The right camera's ``sensor.yaml`` or ``camera_info``, if `path` is the left one's; or OpenCV's
        extrinsics, if `path` has the intrinsics.
    cameras
        The numbers of the left and the right camera, where there are more than two.

    Raises
    ------
    OSError, ValueError
        If a file cannot be opened, is malformed, or has a camera model that is not supported.

    Examples
    --------
    >>> from senseline import io
    >>> rig = io.read_calibration("EuRoC.yaml")
    >>> rig.left.size, round(rig.baseline, 2), rig.extractor_settings
    ((320, 200), 0.11, {'n_features': 600})
    """
    check_cameras(cameras)
    files = calibration_files(path, *filter(None, [right]), cameras=cameras)
    contents = _contents(files)
    with reading(" and ".join(map(str, files))):
        return _described(contents, cameras)


def _require_pair(found: Camera | Rig, path: PathLike) -> Rig:
    if not isinstance(found, Rig):
        raise ValueError(
            f"{path} is of one camera, and depth needs a pair; give a stereo calibration, or both cameras' "
            "files of EuRoC's or ROS's kind"
        )
    return found


def read_rig(path: PathLike, right: PathLike | None = None, *, cameras: tuple[int, int] = (0, 1)) -> Rig:
    """Return the pair of cameras in a calibration. The arguments are those of `read_calibration`.

    Raises
    ------
    OSError, ValueError
        As `read_calibration` does, or if the calibration is of one camera.

    Examples
    --------
    >>> from senseline import io
    >>> io.read_rig("EuRoC.yaml")
    <Rig: two pinhole cameras, 0.11 apart>
    """
    return _require_pair(read_calibration(path, right, cameras=cameras), path)


def calibration_of(recording: StereoRecording, *paths: PathLike) -> Rig:
    """Return the pair of cameras in the files `paths`, or by default the one that lies with `recording`.

    The cameras are chosen by the numbers of the recording's folders, or in a Kalibr chain by a bag's topics,
    or by the `cameras` that it was opened with. Topics such as ``image_rect`` are not rectified again.

    Raises
    ------
    OSError, ValueError
        As `read_calibration` does, or if there is no calibration, it is of one camera, or it is not sure
        which of its cameras took the images.

    Examples
    --------
    >>> from senseline import io
    >>> io.calibration_of(io.open_stereo(["left.png", "right.png"]), "EuRoC.yaml")
    <Rig: two pinhole cameras, 0.11 apart>
    """
    if not paths and recording.camera_info:
        if recording.cameras_from == "option" and recording.cameras != (0, 1):
            raise ValueError(
                "no topics are named after the numbers in `cameras=`; choose them with `topics=`"
            )
        with reading("the bag's CameraInfo"):
            return ros.pair(*map(Fields, recording.camera_info))
    if not (
        files := calibration_files(*paths or filter(None, [recording.calibration]), cameras=recording.cameras)
    ):
        raise ValueError("no calibration lies with these images; give `calibration=`")
    contents = _contents(files)
    with reading(" and ".join(map(str, files))):
        found = _described(contents, _cameras_of(recording, contents[0], paths))
        if isinstance(found, Rig) and recording.topics:
            found = _for_topics(found, recording.topics, contents[0])
    return _require_pair(found, files[0])
