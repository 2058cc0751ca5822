"""Finding the frames of a sequence that show a place which the camera has seen before, and left."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from senseline import arguments, io, parallel
from senseline.files import PathLike, atomic_write
from senseline.orb.extractor import Extractor
from senseline.orb.features import Features
from senseline.orb.interface import WORDS
from senseline.orb.matching import match
from senseline.orb.places import Places
from senseline.orb.tables import DESCRIPTOR_BYTES
from senseline.orb.vocabulary import Vocabulary
from senseline.ownership import REVISITS_HEADER

_ROW = np.dtype([("descriptor", "u1", DESCRIPTOR_BYTES), ("angle", "f4")])
_CANDIDATES = 3  # This many of the best scores are checked by matching.
_AWAY = 4  # The camera has left a place when this many frames in a row do not show it.
_MOST_DISTANCE, _MOST_TURN = 50, 25
_TRAINING_FEATURES, _FEATURES_PER_WORD = 200_000, 3


class Revisit(NamedTuple):
    """A `frame` that shows the place of an `earlier` one, with their L1 score and their matches."""

    frame: int
    earlier: int
    score: float
    matches: int


class Journey:
    """The features of a sequence, in which to find revisits. They wait in a temporary file, not in memory.

    Parameters
    ----------
    gap
        A revisit comes at least this many frames after the earlier one.
    least_matches
        It has this many matches with that one, which all turn alike.
    backend, threads
        As for `Vocabulary`.

    Attributes
    ----------
    left_behind
        How many frames the camera has left, as far as `revisits` has gone. Only those can be revisited.

    Raises
    ------
    TypeError, ValueError
        If an option is not a positive integer.

    Examples
    --------
    >>> from senseline import io, orb
    >>> image = io.read_image("left.png")
    >>> with orb.Journey(gap=1) as journey:
    ...     for frame in (image, 255 - image, image):
    ...         journey.add(orb.extract(frame))
    ...     [found[:2] for found in journey.revisits(journey.vocabulary())]
    [(2, 0)]
    """

    def __init__(
        self, gap: int = 5, least_matches: int = 30, *, backend: str = "cpu", threads: int | None = None
    ) -> None:
        self.gap = arguments.integer("gap", gap, 1, 2**31)
        self.least_matches = arguments.integer("least_matches", least_matches, 1, 2**31)
        WORDS.on(backend)  # A back end without vocabularies is refused before any frame is read.
        self._backend, self._threads, self._ends = backend, threads, [0]
        self.left_behind = 0
        self._origins: list[tuple[Path | None, int | None]] = []
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._ends) - 1

    def read(
        self,
        shots: Iterable[io.Shot],
        extractor: Extractor,
        mask: np.ndarray | None = None,
        *,
        on_error: Callable[[Path, Exception], None] | None = None,
    ) -> None:
        """Decode and extract the next frames on several threads, and take them in.

        A `mask` should hide whatever travels with the camera, such as a car's bonnet.

        A frame that cannot be decoded raises OSError or ValueError. If `on_error` is given, that gets the
        file and the error instead, and the frame keeps its number but has no features.
        """
        # The kernel compiles on this thread, where Ctrl-C can stop it.
        blank = extractor(np.zeros((100, 100), np.uint8))

        def extract(shot: io.Shot) -> tuple[io.Shot, Features, Exception | None]:
            try:
                image = shot.read()
            except (OSError, ValueError) as error:
                return shot, blank, error
            return shot, extractor(image, mask, threads=1), None

        for shot, features, error in parallel.stream(extract, shots, parallel.thread_count(self._threads)):
            if error:
                if not on_error:
                    raise error
                on_error(shot.path, error)
            self.add(replace(features, time_ns=shot.time_ns), shot.path)

    def add(self, features: Features, path: Path | None = None) -> None:
        """Take in the next frame, which may have come from the file `path`."""
        self._origins.append((path, features.time_ns))
        host = features.to_host()
        self._file.seek(self._ends[-1] * _ROW.itemsize)
        self._file.write(np.rec.fromarrays([host.descriptors, host.angle], dtype=_ROW).tobytes())
        self._ends.append(self._ends[-1] + len(features))

    def _frame(self, number: int) -> np.ndarray:
        self._file.seek(self._ends[number] * _ROW.itemsize)
        return np.frombuffer(
            self._file.read((self._ends[number + 1] - self._ends[number]) * _ROW.itemsize), _ROW
        )

    def vocabulary(self) -> Vocabulary:
        """Train a vocabulary on an even sample of these frames, as deep as their features allow."""
        frames = [
            self._frame(number)["descriptor"]
            for number in range(0, len(self), self._ends[-1] // _TRAINING_FEATURES + 1)
        ]
        levels = max(round(np.log10(max(sum(map(len, frames)), 1) / _FEATURES_PER_WORD)), 1)
        return Vocabulary.train(frames, levels=levels, backend=self._backend, threads=self._threads)

    def _matches(self, ours: np.ndarray, number: int) -> int:
        """Return how many features of a frame match those of frame `number`, and turn alike."""
        theirs = self._frame(number)
        found = match(
            ours["descriptor"],
            theirs["descriptor"],
            max_distance=_MOST_DISTANCE,
            backend=self._backend,
            threads=1,
        )
        turns = np.sort((ours["angle"][found.pairs[:, 0]] - theirs["angle"][found.pairs[:, 1]]) % 360)
        reached = np.searchsorted(np.append(turns, turns + 360), turns + 2 * _MOST_TURN)
        return int((reached - np.arange(len(turns))).max(initial=0))

    def revisits(self, vocabulary: Vocabulary) -> Iterator[Revisit]:
        """Yield each frame that is a revisit, in order.

        A frame can be revisited only once it has been *left*, which is when four later ones in a row each
        have under half of `least_matches` with it, or fewer than four if `gap` has no room for them. So a
        camera that lingers or creeps along revisits nothing, even if a frame is blurred. A frame with fewer
        features than `least_matches`, such as a dark one, does not count among the four.
        """
        places, left, away = Places(vocabulary), 0, min(max(self.gap - 1, 1), _AWAY)
        recent = deque[tuple[int, np.ndarray]](maxlen=away)

        def has_left(earlier: int) -> bool:
            return (len(recent) == away and earlier < recent[0][0]) and all(
                2 * self._matches(later, earlier) < self.least_matches for _, later in recent
            )

        for number in range(len(self)):
            if len(frame := self._frame(number)) >= self.least_matches:
                recent.append((number, frame))
            while has_left(left):
                left += 1
            self.left_behind = left
            bag, before = vocabulary.transform(frame["descriptor"]), min(left, number + 1 - self.gap)
            checked = [
                Revisit(number, earlier, score, self._matches(frame, earlier))
                for earlier, score in zip(
                    *(each.tolist() for each in places.query(bag, _CANDIDATES, before)), strict=True
                )
            ]
            places.add(bag)
            if (
                checked
                and (best := max(checked, key=lambda each: each.matches)).matches >= self.least_matches
            ):
                yield best

    def describe(self, revisit: Revisit) -> dict[str, Any]:
        """Return a revisit's fields, with the files and the times of its two frames."""
        (path, time_ns), (earlier_path, earlier_ns) = (
            self._origins[revisit.frame],
            self._origins[revisit.earlier],
        )
        times = {"time_ns": time_ns, "earlier_time_ns": earlier_ns}
        return revisit._asdict() | times | {"input": path, "earlier_input": earlier_path}

    def save(self, path: PathLike, revisits: Iterable[Revisit]) -> None:
        """Write `revisits` to exactly `path` as CSV, atomically."""
        rows = (
            [described[name] for name in REVISITS_HEADER.split(",")]
            for described in map(self.describe, revisits)
        )
        lines = [
            REVISITS_HEADER,
            *(",".join("" if cell is None else str(cell) for cell in row) for row in rows),
        ]
        with atomic_write(path) as file:
            file.write("".join(f"{line}\n" for line in lines).encode())
