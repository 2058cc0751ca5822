"""Finding the frames of a sequence that show a place which the camera has seen before, and left."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from senseline import io
from senseline._base import arguments, parallel
from senseline._base.files import PathLike
from senseline._base.ownership import Stamp
from senseline.backends import Backend
from senseline.orb.features.extractor import Extractor
from senseline.orb.features.result import Features
from senseline.orb.features.streaming import outcomes
from senseline.orb.interface import WORDS
from senseline.orb.places.database import Places, best_of
from senseline.orb.places.views import ROW, Comparer, view_of
from senseline.orb.places.vocabulary import Vocabulary

_HEADER = "frame,earlier,score,matches,time_ns,earlier_time_ns"
REVISITS = Stamp("a table of revisits", _HEADER)
_CANDIDATES = 3  # This many of the best scores are checked by matching.
_AWAY = 4  # The camera has left a place when this many frames in a row do not show it.
_SURVEYED = 24  # This many frames are compared to find what never moves.
_MOST_SCORES = 512  # The table of scores has at most this many rows and columns.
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
        It has this many matches with that one, which fit one rigid scene.
    backend, threads
        As for `Vocabulary`.

    Attributes
    ----------
    left_behind
        How many frames the camera has left, as far as `revisits` has gone. Only those can be revisited.
    scores
        The L1 score of each frame (a row) against each earlier one, as far as `revisits` has gone. Past 512
        frames, a cell has the best of several.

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
        self, gap: int = 5, least_matches: int = 30, *, backend: Backend = "cpu", threads: int | None = None
    ) -> None:
        self.gap = arguments.integer("gap", gap, 1, 2**31)
        self.least_matches = arguments.integer("least_matches", least_matches, 1, 2**31)
        WORDS.on(backend)  # A back end without vocabularies is refused before any frame is read.
        self._backend, self._threads, self._ends = backend, threads, [0]
        self.left_behind, self.scores = 0, np.zeros((0, 0))
        self._extent = np.ones(2)
        self._origins: list[tuple[Path | None, int | None]] = []
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __repr__(self) -> str:
        return f"<Journey: {len(self):,} frames, gap={self.gap}, least_matches={self.least_matches}>"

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

        A frame that cannot be decoded or does not fit the `mask` raises OSError or ValueError. If `on_error`
        is given, that gets the file and the error, and the frame keeps its number but has no features.
        """
        blank, extract = extractor(np.zeros((100, 100), np.uint8)), partial(extractor, mask=mask, threads=1)
        for (shot,), features, error in outcomes(zip(shots), extract, parallel.thread_count(self._threads)):
            if error:
                if not on_error:
                    raise error
                on_error(shot.path, error)
            self.add(replace(features or blank, time_ns=shot.time_ns), shot.path)

    def add(self, features: Features, path: Path | None = None) -> None:
        """Take in the next frame, which may have come from the file `path`."""
        self._origins.append((path, features.time_ns))
        view = view_of(features)
        self._file.seek(self._ends[-1] * ROW.itemsize)
        self._file.write(view.tobytes())
        self._ends.append(self._ends[-1] + len(view))
        self._extent = np.maximum(self._extent, [each.max(initial=0) for each in view["xy"].T])

    def _stored(self, number: int) -> np.ndarray:
        start, stop = (ROW.itemsize * end for end in self._ends[number : number + 2])
        self._file.seek(start)
        return np.frombuffer(self._file.read(stop - start), ROW)

    def _scenes(self) -> tuple[Comparer, Callable[[int], np.ndarray]]:
        """Return a comparer, and a function that gives a frame's view without what never moves."""
        comparer = Comparer(self._extent, self._backend)
        sample = range(0, len(self), len(self) // (_SURVEYED + 1) + 1)
        overlay = comparer.overlay(list(map(self._stored, sample)))
        return comparer, lru_cache(4 * _AWAY)(lambda number: comparer.without(self._stored(number), overlay))

    def vocabulary(self) -> Vocabulary:
        """Train a vocabulary on an even sample of these frames, as deep as their features allow."""
        sample = range(0, len(self), self._ends[-1] // _TRAINING_FEATURES + 1)
        frames = [self._stored(number)["descriptor"] for number in sample]
        levels = max(round(np.log10(max(sum(map(len, frames)), 1) / _FEATURES_PER_WORD)), 1)
        return Vocabulary.train(frames, levels=levels, backend=self._backend, threads=self._threads)

    def _note_scores(self, number: int, scores: np.ndarray) -> None:
        cells = np.arange(number + 1) * len(self.scores) // len(self)
        np.maximum.at(self.scores[cells[-1]], cells[:-1], scores)

    def revisits(self, vocabulary: Vocabulary) -> Iterator[Revisit]:
        """Yield each frame that is a revisit, in order.

        A frame can be revisited only once it has been *left*, which is when four later ones in a row each
        have under half of `least_matches` with it, or fewer than four if `gap` has no room for them. So a
        camera that lingers or creeps along revisits nothing, even if a frame is blurred. A frame with fewer
        features than `least_matches`, such as a dark one, does not count among the four. Whatever travels
        with the camera, such as a bonnet or a caption, is left out.
        """
        places, left, away = Places(vocabulary), 0, min(max(self.gap - 1, 1), _AWAY)
        recent, (comparer, view) = deque[int](maxlen=away), self._scenes()
        self.scores = np.zeros((min(len(self), _MOST_SCORES),) * 2)

        @lru_cache(4 * _AWAY)
        def shows(later: int, earlier: int) -> bool:
            return comparer.overlaps(
                comparer.of_scene(view(later), view(earlier)), (self.least_matches + 1) // 2
            )

        def has_left(earlier: int) -> bool:
            is_behind = len(recent) == away and earlier < recent[0]
            return is_behind and not any(shows(later, earlier) for later in recent)

        for number in range(len(self)):
            if len(view(number)) >= self.least_matches:
                recent.append(number)
            while has_left(left):
                left += 1
            self.left_behind = left
            scores = places.scores(bag := vocabulary.transform(view(number)["descriptor"]))
            places.add(bag)
            self._note_scores(number, scores)
            candidates = best_of(scores[: max(min(left, number + 1 - self.gap), 0)], _CANDIDATES).frames
            matched = {each: comparer.of_scene(view(number), view(each)) for each in candidates.tolist()}
            for earlier in sorted(matched, key=lambda each: -len(matched[each].scale)):
                if inliers := comparer.verified(matched[earlier], self.least_matches):
                    yield Revisit(number, earlier, float(scores[earlier]), inliers)
                    break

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
            [described[name] for name in _HEADER.split(",")] for described in map(self.describe, revisits)
        )
        lines = [
            _HEADER,
            *(",".join("" if cell is None else str(cell) for cell in row) for row in rows),
        ]
        with REVISITS.writing(path) as file:
            file.write("".join(f"{line}\n" for line in lines).encode())
