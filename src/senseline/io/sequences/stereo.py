"""The recordings of two cameras, as pairs of frames."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from senseline._base.files import PathLike
from senseline._base.ownership import identity
from senseline.io.errors import reading
from senseline.io.images.bit_depth import Depth
from senseline.io.sequences import bags, data_sets, frames, pairing, times
from senseline.io.sequences.folders import find_inputs
from senseline.io.sequences.frame import Shot
from senseline.io.sequences.pairing import Pair


@dataclass(frozen=True, eq=False)
class StereoRecording:
    """The frames of a left and a right camera, from `open_stereo`.

    Iterating over it yields ``(left, right)``, each a `Shot`. One is None for a frame that has no partner.
    A video or a bag that is damaged raises ValueError after the pairs before the damage.

    Attributes
    ----------
    files
        Every file that is read, so that no output need replace one.
    length
        About how many pairs there are, if that is known.
    sources
        The left camera's images, or its video or bag.
    is_lone_pair
        Whether it is just two images, that were given by name.
    calibration
        The calibration that lies with the images: EuRoC's ``mav0`` folder, or KITTI's file.
    cameras
        The numbers of the two cameras, as given or from folders such as ``image_2`` and ``cam2``, and
        otherwise (0, 1).
    cameras_from
        Whether those are known from the ``"names"`` of folders or topics, or only from the ``"option"``.
    camera_info
        The CameraInfo messages beside a bag's two topics, in the form of ROS's ``camera_info`` YAML files.
        For a topic that is named as rectified, such as ``image_rect``, it describes the rectified camera.
    topics
        The left and right topics of a bag.
    other_topics
        Its other topics of images.

    Examples
    --------
    >>> from senseline import io
    >>> recording = io.open_stereo(["left.png", "right.png"])
    >>> recording.length, recording.calibration, recording.cameras
    (1, None, (0, 1))
    """

    _pairs: Callable[[], Iterator[Pair]] = field(repr=False)
    files: list[Path] = field(repr=False)
    length: int | None
    sources: list[Path] = field(repr=False)
    is_lone_pair: bool = False
    calibration: Path | None = None
    cameras: tuple[int, int] = (0, 1)
    cameras_from: Literal["names", "option"] | None = None
    camera_info: tuple[dict[str, Any], dict[str, Any]] | None = None
    topics: tuple[str, str] | None = None
    other_topics: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Pair]:
        return self._pairs()


def check_cameras(cameras: tuple[int, int]) -> None:
    """Raise ValueError unless `cameras` can be the numbers of a left and a right camera."""
    if len(cameras) != 2 or cameras[0] == cameras[1] or min(cameras) < 0:
        raise ValueError(f"cameras must be two different numbers from 0, not {cameras}")


def _of_bags(
    left: Path, right: Path, topics: Sequence[str], cameras: tuple[int, int] | None, depth: Depth
) -> StereoRecording:
    if left == right and not topics:
        with bags.opened(left) as bag:
            topics = bags.topics.evident_pair(bag.images, cameras)
    names, counts, sources, infos = [], [], [], []
    for path, topic in zip((left, right), topics or (None, None), strict=True):
        with bags.opened(path) as bag:
            names.append(name := bags.topics.choose(bag.images, topic))
            counts.append(bag.images[name])
            sources.append((path, bags.topics.beside(name, bag.infos)))
            infos.append(bags.camera_info(bag, name))
    if (left, names[0]) == (right, names[1]):
        raise ValueError(f"the left and right topics are both {names[0]}")

    def pairs() -> Iterator[Pair]:
        # Each camera has a reader of its own, so nothing piles up while the other is silent.
        return pairing.by_time(bags.shots(left, names[0], depth), bags.shots(right, names[1], depth))

    files = list(dict.fromkeys([*bags.files_of(left), *bags.files_of(right)]))
    both = (infos[0], infos[1]) if infos[0] and infos[1] and sources[0] != sources[1] else None
    found = StereoRecording(pairs, files, max(counts), [left], camera_info=both, topics=(names[0], names[1]))
    found.other_topics.extend(name for name in bag.images if name not in names)
    if not cameras:
        return found
    is_named = found.topics in bags.topics.numbered_pairs(dict.fromkeys(names, 1), cameras)
    return replace(found, cameras=cameras, cameras_from="names" if is_named else "option")


class _Camera:
    """The frames of an image, a stack, a video or a folder of images, which can be gone through again."""

    def __init__(self, path: Path, depth: Depth, leave_out: Sequence[PathLike]) -> None:
        self.path, self._depth = data_sets.first_camera(path), depth
        self.stills = None
        if path.is_dir() or not frames.is_sequence(path):
            self.stills = frames.stills(self.path, depth, leave_out)
            self.files = [shot.path for shot in self.stills]
            self.files += filter(None, map(times.index_of, {file.parent for file in self.files}))
            self.timed = all(shot.time_ns is not None for shot in self.stills)
        else:
            self.files, self.timed = [path], next(iter(self)).time_ns is not None

    def __iter__(self) -> Iterator[Shot]:
        return iter(self.stills or frames.shots(self.path, bits=self._depth.bits, range=self._depth.range))

    def count(self) -> int:
        return sum(1 for _ in self)


def _pairing(left: _Camera, right: _Camera) -> tuple[Callable[[], Iterator[Pair]], int | None]:
    """Return the surest way to pair two cameras' frames, and about how many pairs that gives."""
    length = max(len(left.stills or ()), len(right.stills or ())) or None
    two_images = left.stills and right.stills and not (left.path.is_dir() or right.path.is_dir())
    if left.timed and right.timed and not two_images:
        return partial(pairing.by_time, left, right), length
    if left.stills and right.stills:
        try:
            keyed = pairing.keys_in_common(left.stills, right.stills)
        except ValueError as error:
            raise ValueError(f"cannot pair the frames of {left.path} and {right.path}: {error}") from error
        if keyed:
            return partial(pairing.by_key, *keyed), length
    if (here := left.count()) != (there := right.count()):
        raise ValueError(
            f"cannot pair the {here:,} frames of {left.path} with the {there:,} of {right.path}: they have "
            "neither times nor names in common; give partners the same name, or remove the frames with none"
        )
    return lambda: zip(left, right, strict=True), here


def _bag_in(path: Path) -> Path | None:
    """Return `path` if it is a bag, or the bag that is all that the folder `path` holds."""
    found = [path] if data_sets.first_camera(path) != path else find_inputs(path)
    return found[0] if len(found) == 1 and bags.is_bag(found[0]) else None


def open_stereo(
    inputs: PathLike | Sequence[PathLike],
    *,
    topics: Sequence[str] = (),
    cameras: tuple[int, int] | None = None,
    leave_out: Sequence[PathLike] = (),
    bits: int | None = None,
    range: tuple[float, float] | None = None,
) -> StereoRecording:
    """Open the recording of two cameras, whose frames are read as they are asked for.

    Frames that have times are partners if they lie within a quarter of the frame period and within 25 ms.
    Frames without times are paired by their files' names or the numbers in those, and otherwise in order.

    Parameters
    ----------
    inputs
        The left and the right image, folder, video or bag; or one EuRoC sequence, KITTI sequence or bag.
    topics
        A bag's left and right topics. They may be left out if just one pair is evident from their names.
    cameras
        The numbers of the left and the right camera, in a sequence, bag or calibration that has more.
    leave_out
        Files in the folders that are no frames, such as a mask.
    bits, range
        As for `read_image`.

    Raises
    ------
    OSError
        If an input cannot be opened.
    ValueError
        If the inputs are not of two cameras, or are damaged; if the choice of topics is open; or if frames
        that can only be paired in order differ in number.

    Examples
    --------
    >>> from senseline import io
    >>> for left, right in io.open_stereo(["left.png", "right.png"]):
    ...     print(left.path, right.path, left.read().shape)
    left.png right.png (200, 320)
    """
    paths = list(map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs))
    depth = Depth(bits, range)
    if len(paths) not in {1, 2}:
        raise ValueError(f"give a left and a right input, or one sequence or bag, not {len(paths)} inputs")
    if isinstance(topics, str) or len(topics) not in {0, 2}:
        raise ValueError("give `topics=`, for the left camera and then the right")
    if cameras is not None:
        check_cameras(cameras)
        cameras = cameras[0], cameras[1]
    for path in paths:
        with reading(path):
            path.stat()
    found = [bag for path in paths if (bag := _bag_in(path))]
    if len(found) == len(paths):
        return _of_bags(found[0], found[-1], topics, cameras, depth)
    if found:
        raise ValueError(f"the bag {found[0]} can be given alone or with another bag, but not with images")
    if topics:
        raise ValueError(f"`topic=` is for bags, and {paths[0]} is not one")
    if not (sides := paths if len(paths) == 2 else data_sets.stereo_cameras(paths[0], cameras)):
        raise ValueError(
            f"{paths[0]} is not a bag, or a sequence with cam0 and cam1, image_0 and image_1, image_2 and "
            "image_3, or left and right; give the left and the right input"
        )
    left, right = (_Camera(path, depth, leave_out) for path in sides)
    if left.path.is_dir() and identity(left.path) == identity(right.path):
        raise ValueError(f"the left and right folders are both {left.path}")
    pairs, length = _pairing(left, right)
    files = list(dict.fromkeys(left.files + right.files))
    sources = [shot.path for shot in left.stills] if left.stills else [left.path]
    recording = StereoRecording(pairs, files, length, sources, bool(left.stills) and not left.path.is_dir())
    calibration, numbers = data_sets.calibration_of(left.path, right.path)
    if cameras and numbers and cameras != numbers and len(paths) == 1:
        raise ValueError(f"{paths[0]} has no folders for the cameras {cameras[0]} and {cameras[1]}")
    if cameras and cameras != numbers:  # The folders' own calibration is for their own numbers.
        return replace(recording, cameras=cameras, cameras_from="option")
    if numbers:
        return replace(recording, calibration=calibration, cameras=numbers, cameras_from="names")
    return recording
