"""Finding a calibration's files, and telling their kinds apart by their contents."""

from pathlib import Path

from senseline.cameras import Camera, Rig
from senseline.files import PathLike
from senseline.io.calibration import data_sets, orb_slam
from senseline.io.calibration.fields import Fields, parse
from senseline.io.errors import reading
from senseline.io.stereo import StereoRecording
from senseline.io.text import read_text

#: The files that a folder may hold a calibration in, as a pair or alone.
_IN_FOLDERS = [
    ["cam{0}/sensor.yaml", "cam{1}/sensor.yaml"],
    ["mav0/cam{0}/sensor.yaml", "mav0/cam{1}/sensor.yaml"],
    ["left.yaml", "right.yaml"],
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
                f"{path} holds no calibration: no cam0/sensor.yaml, calib.txt, or left.yaml and right.yaml"
            )
        files += found
    if len(files) > 2:
        raise ValueError("a calibration is one file or folder, or the files of the left and the right camera")
    return files


def _is_ros(fields: Fields) -> bool:
    return "camera_matrix" in fields or "K" in fields


def _one(fields: Fields, cameras: tuple[int, int]) -> Camera | Rig:
    if "Camera1.fx" in fields or "Camera.fx" in fields or "Camera.type" in fields:
        return orb_slam.read(fields)
    if "cam0" in fields:
        return data_sets.kalibr(fields, cameras)
    if "P0" in fields or "P_rect_00" in fields:
        return data_sets.kitti(fields, cameras)
    if "camera_model" in fields and not _is_ros(fields):
        return data_sets.sensor(fields)
    if _is_ros(fields):
        return data_sets.camera_info(fields)
    raise ValueError("it is not a calibration of ORB-SLAM3, EuRoC, KITTI, Kalibr or ROS")


def _read(files: list[Path], cameras: tuple[int, int], topics: tuple[str, str] | None = None) -> Camera | Rig:
    contents = []
    for file in files:
        with reading(file):
            contents.append(parse(read_text(file)))
    with reading(" and ".join(map(str, files))):
        if len(contents) == 1:
            return _one(contents[0], (topics and data_sets.cameras_on(contents[0], topics)) or cameras)
        if all(map(_is_ros, contents)):
            return data_sets.ros_pair(*contents)
        if all("camera_model" in each for each in contents):
            return data_sets.euroc(*contents)
        raise ValueError(
            "two files must both be EuRoC's sensor.yaml or ROS's camera_info; any other kind has the pair, "
            "with the pose between its cameras, in one file"
        )


def read_calibration(
    path: PathLike, right: PathLike | None = None, *, cameras: tuple[int, int] = (0, 1)
) -> Camera | Rig:
    """Return the camera, or the pair of cameras, in a calibration.

    Parameters
    ----------
    path
        ORB-SLAM3's settings, EuRoC's ``sensor.yaml``, KITTI's ``calib.txt``, a Kalibr chain or a ROS
        ``camera_info`` file. Or a folder that holds them, such as ``mav0``.
    right
        The right camera's ``sensor.yaml`` or ``camera_info``, if `path` is the left one's.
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
    if len(cameras) != 2 or cameras[0] == cameras[1] or min(cameras) < 0:
        raise ValueError(f"cameras must be two different numbers from 0, not {cameras}")
    return _read(calibration_files(path, *filter(None, [right]), cameras=cameras), cameras)


def calibration_of(recording: StereoRecording, *paths: PathLike) -> Rig:
    """Return the pair of cameras in the files `paths`, or by default the one that lies with `recording`.

    The cameras are chosen by the numbers of the recording's folders, or in a Kalibr chain by a bag's topics.

    Raises
    ------
    OSError, ValueError
        As `read_calibration` does, or if there is no calibration, or it is of one camera.

    Examples
    --------
    >>> from senseline import io
    >>> io.calibration_of(io.open_stereo(["left.png", "right.png"]), "EuRoC.yaml")
    <Rig: two pinhole cameras, 0.11 apart>
    """
    if not paths and recording.camera_info:
        with reading("the bag's CameraInfo"):
            return data_sets.ros_pair(*map(Fields, recording.camera_info))
    if not (
        files := calibration_files(*paths or filter(None, [recording.calibration]), cameras=recording.cameras)
    ):
        raise ValueError("no calibration lies with these images; give --calibration")
    if not isinstance(found := _read(files, recording.cameras, recording.topics), Rig):
        raise ValueError(
            f"{files[0]} is of one camera, and depth needs a pair; give a stereo calibration, or for EuRoC's "
            "and ROS's files --calibration once for each camera"
        )
    return found
