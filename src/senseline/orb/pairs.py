"""Depths for a whole stereo recording as a stream, in constant memory, and the files that they go to."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from senseline import io, parallel
from senseline.cameras import Rig
from senseline.files import PathLike
from senseline.orb.stereo import StereoExtractor, StereoFeatures
from senseline.ownership import Guard


class Pair(NamedTuple):
    """One moment of a stereo recording.

    Attributes
    ----------
    left, right
        Where its frames came from. One is None if the other has no partner.
    images, stereo
        The two rectified images and their features. Both are None without a partner, or after an error.
    error
        Why the frames could not be used, or None.
    """

    left: io.Shot | None
    right: io.Shot | None
    images: tuple[np.ndarray, np.ndarray] | None = None
    stereo: StereoFeatures | None = None
    error: Exception | None = None


def extract_pairs(
    recording: io.StereoRecording,
    rig: Rig,
    *,
    backend: str = "cpu",
    threads: int | None = None,
    **options: Any,
) -> Iterator[Pair]:
    """Decode, rectify, extract and match every pair of a recording, and yield them in order.

    `options` are those of `Extractor`, and replace any that the calibration gave. Threads take a pair each.

    Raises
    ------
    TypeError, ValueError
        If an option is bad, or `rig` cannot be rectified. Iterating raises ValueError at the damage in a
        video or a bag, or if the first images have another size than the calibration's.

    Examples
    --------
    >>> from senseline import io, orb
    >>> recording, rig = io.open_stereo(["left.png", "right.png"]), io.read_calibration("EuRoC.yaml")
    >>> [(pair.stereo.depth > 0).sum() > 100 for pair in orb.extract_pairs(recording, rig)]
    [np.True_]
    """
    extractor = StereoExtractor(rig.bf, rig.fx, **rig.extractor_settings | options, backend=backend)
    count = parallel.thread_count(threads)

    def extract(shots: tuple[io.Shot | None, io.Shot | None], is_first: bool = False) -> Pair:
        if not (shots[0] and shots[1]):
            return Pair(*shots)
        (left, right), raw = (shots[0], shots[1]), None
        try:
            raw = left.read(), right.read()
            images = rig.rectify(*raw, backend=backend, threads=1)
            found = extractor(*images, threads=1)
        except (OSError, ValueError) as error:
            names = " and ".join(dict.fromkeys([str(left.path), str(right.path)]))
            named = error if raw is None else ValueError(f"{names}: {error}")
            if is_first and raw:  # The calibration is of another camera, so every pair would fail alike.
                raise named from error
            return Pair(*shots, error=named)
        timed = replace(found.left, time_ns=left.time_ns), replace(found.right, time_ns=right.time_ns)
        return Pair(*shots, images, StereoFeatures(*timed, found.u_right, found.depth))

    def pairs() -> Iterator[Pair]:
        remaining = iter(recording)
        for shots in remaining:  # The kernels compile on this thread, where Ctrl-C can stop them.
            yield (pair := extract(shots, is_first=True))
            if pair.stereo:
                break
        yield from parallel.stream(extract, remaining, count)

    return pairs()


class PairDestination:
    """Saves pairs in the folder `output`, named after their left frames, or one pair in an ``.npz`` file.

    Attributes
    ----------
    earlier
        The files in the folder that could pass for this recording's, and have not been replaced so far.

    Raises
    ------
    OSError, ValueError
        If a result would replace an input or a file that senseline did not write, or `output` is unfit.

    Examples
    --------
    >>> from senseline import io, orb
    >>> recording, rig = io.open_stereo(["left.png", "right.png"]), io.read_calibration("EuRoC.yaml")
    >>> destination = orb.PairDestination("depths", recording)
    >>> [destination.save(pair).as_posix() for pair in orb.extract_pairs(recording, rig)]
    ['depths/left.npz']
    """

    def __init__(self, output: PathLike, recording: io.StereoRecording, guard: Guard | None = None) -> None:
        self._output, self._guard = Path(output), guard or Guard(recording.files)
        self._is_file = self._output.suffix.lower() == ".npz" and not self._output.is_dir()
        self._saved: set[str] = set()
        self.earlier: set[Path] = set()
        if self._is_file:
            if recording.length != 1:
                raise ValueError(f"{output} can hold one pair, and there are more; give -o a folder")
            self._guard.check(self._output)
            return
        if self._output.suffix.lower() in {".csv", ".json", ".png", ".txt"} and not self._output.is_dir():
            raise ValueError(f"-o takes a folder, or a name ending in .npz, not {output}")
        self._guard.check_folder(self._output)
        names = {name for file in recording.files for name in (file.stem, file.name)}
        taken = self._output.glob("*.npz")
        self.earlier = {path for path in taken if path.stem in names or re.fullmatch(r"\d{6,}", path.stem)}
        self._guard.check(*sorted(self.earlier))

    def save(self, pair: Pair) -> Path | None:
        """Save a pair's features and depths, and return the file, or None if it has none."""
        if not (pair.left and pair.stereo):
            return None
        name = pair.left.path.stem if pair.left.number is None else f"{pair.left.number:06}"
        if name.casefold() in self._saved:  # Two frames differ only in their suffix or their letter case.
            name = f"{pair.left.path.name}-{len(self._saved)}"
        if pair.left.number is None:
            self._saved.add(name.casefold())
        self._guard.check(path := self._output if self._is_file else self._output / f"{name}.npz")
        pair.stereo.save(path)
        self.earlier.discard(path)
        return path
