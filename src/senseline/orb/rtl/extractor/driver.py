"""The host's side of the ``orb`` core: it sends commands, runs the quadtree, and assembles the features."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from senseline.orb.common import checks
from senseline.orb.common import levels as plan
from senseline.orb.common.arrays import FeatureArrays, join, lapping_last, of_level
from senseline.orb.common.constants import BORDER
from senseline.orb.common.parameters import Parameters
from senseline.orb.features.result import Features
from senseline.orb.interface import THINNING
from senseline.orb.rtl.extractor import commands
from senseline.orb.rtl.extractor.commands import FEATURE, MOST_KEYPOINTS, RECORD, WORD_BYTES, Command

_FAULTS = {
    1: "a packet had the wrong length",
    2: "it refused the header; is the image over the core's limits?",
}


class Transport(Protocol):
    """Whatever carries packets to the core and back, such as a DMA engine or a simulator."""

    def exchange(self, head: np.ndarray, pixels: np.ndarray, most_reply_bytes: int) -> bytes | np.ndarray:
        """Be ready to receive, send the two arrays' bytes as a packet each, and return the reply's bytes.

        The reply is kept until the frame is done, so it must not be overwritten by the next one.
        """


def _candidates(records: np.ndarray, level: plan.Level, parameters: Parameters) -> np.ndarray:
    """Return x, y and score of each cell's peaks that reach the threshold, or of all where none does."""
    row, lane = np.nonzero(records["scores"])
    x, y, score = records["x"][row] + lane, records["y"][row].astype(int), records["scores"][row, lane]
    width, height = level.cell
    cell = (y - BORDER) // height * (level.width // width + 1) + (x - BORDER) // width
    strong = score >= parameters.threshold
    keep = strong | (np.bincount(cell, strong)[cell] == 0)
    return np.column_stack([x, y, score])[keep][np.argsort(cell[keep], kind="stable")]


class Driver:
    """Extracts ORB-SLAM3's features with the ``orb`` core, exactly as `orb.Extractor` does.

    Parameters
    ----------
    transport
        The way to the core.
    parameters
        The extractor's settings; by default, ORB-SLAM3's usual ones.

    Examples
    --------
    >>> from senseline import io, orb
    >>> from senseline.orb.rtl import Driver, OrbCore, Simulator
    >>> image = io.read_image("left.png")
    >>> Driver(Simulator(OrbCore()))(image) == orb.extract(image)
    True
    """

    def __init__(self, transport: Transport, parameters: Parameters | None = None) -> None:
        self.transport, self.parameters = transport, parameters or Parameters()

    def __call__(self, image: ArrayLike, mask: ArrayLike | None = None) -> Features:
        """Return the features of a (height, width) uint8 image, within any `mask`.

        Raises
        ------
        TypeError, ValueError
            As for `orb.Extractor`.
        OSError
            If the core reports a fault.
        """
        pixels = checks.image(image)
        allowed = None if mask is None else checks.mask(mask, pixels.shape, "cpu")
        return Features(*self.arrays(pixels, allowed), self.parameters)

    def _ask(self, command: Command) -> np.ndarray:
        reply = np.frombuffer(self.transport.exchange(*command), np.uint8)
        if len(reply) < WORD_BYTES or len(reply) % WORD_BYTES or reply[-WORD_BYTES:].any():
            fault = _FAULTS.get(
                int(reply[-WORD_BYTES]) if len(reply) >= WORD_BYTES else 0, "its reply is cut short"
            )
            raise OSError(
                f"the orb core failed to {commands.Operation(command.head[0, 0]).name.lower()}: {fault}"
            )
        return reply[:-WORD_BYTES]

    def _describe(self, level: plan.Level, pixels: np.ndarray, xy: np.ndarray) -> np.ndarray:
        found, downwards = np.empty(len(xy), FEATURE), np.argsort(xy[:, 1], kind="stable")
        for first in range(0, len(xy), MOST_KEYPOINTS):
            rows = downwards[first : first + MOST_KEYPOINTS]
            found[rows] = self._ask(commands.describe(level, pixels, xy[rows])).view(FEATURE)
        return found

    def arrays(self, image: np.ndarray, mask: np.ndarray | None) -> FeatureArrays:
        """Return the arrays of the features of an image and a mask that have been checked."""
        parameters, parts = self.parameters, []
        levels, pixels = plan.levels(parameters, image.shape), commands.padded(image)
        for octave, level in enumerate(levels):
            if octave:
                pixels = self._ask(commands.resize(levels[octave - 1], pixels, level)).reshape(
                    level.height, -1
                )
            lowest = min(parameters.threshold, parameters.min_threshold)
            found = _candidates(
                self._ask(commands.detect(level, pixels, lowest)).view(RECORD), level, parameters
            )
            points = THINNING.on("cpu").thin(found, mask, parameters, image.shape, octave)
            features = self._describe(level, pixels, points[:, :2])
            angle, descriptors = features["angle"].copy(), features["descriptor"].copy()
            parts.append(of_level(level, octave, points, angle, descriptors))
        return lapping_last(join(parts), *parameters.lapping_area)
