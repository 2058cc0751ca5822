"""The public kernels, computed by simulating the cores."""

import numpy as np

from senseline import hw
from senseline._base import limits
from senseline.orb.common.arrays import FeatureArrays
from senseline.orb.common.commands import MAX_SIDE
from senseline.orb.common.constants import PATCH_RADIUS
from senseline.orb.common.parameters import Parameters
from senseline.orb.interface import CornerArrays
from senseline.orb.rtl import words
from senseline.orb.rtl.cores import FastCore, MomentsCore
from senseline.orb.rtl.extractor.core import OrbCore, Simulator
from senseline.orb.rtl.extractor.driver import Driver


def fast(image: np.ndarray, threshold: int, arc: int, window: int, nms: bool, threads: int) -> CornerArrays:
    """Return the positions and scores of the corners, in raster order."""
    # Two sizes of line buffer serve every image, so that few simulators are ever built.
    max_width = FastCore.max_width if image.shape[1] <= FastCore.max_width else limits.MAX_SIDE
    core = FastCore(max_width=max_width, arc=arc, window=window, nms=nms)
    verdicts = hw.simulate(core, words.pixels(image, 1, threshold)).output
    return CornerArrays(*words.read_verdicts(verdicts, len(image)))


def moments(image: np.ndarray, xy: np.ndarray, threads: int) -> np.ndarray:
    """Return m10 and m01 of the disc around each position. Only the columns of those discs are sent."""
    span = np.arange(-PATCH_RADIUS, PATCH_RADIUS + 1)
    centres, order = np.unique(xy[:, 1].astype(np.int64) * image.shape[1] + xy[:, 0], return_inverse=True)
    needed = np.zeros(image.size, bool)
    for x in span:
        needed[centres + x] = True
    sent = np.flatnonzero(needed)
    pixels = [image.ravel()[sent + y * image.shape[1]] for y in span]
    flags = np.isin(sent, centres + PATCH_RADIUS) * np.uint8(words.CORNER)
    stimulus = hw.Beats.frame(np.column_stack([*pixels, flags, np.zeros_like(flags)])[None])
    return words.read_moments(hw.simulate(MomentsCore(), stimulus).output.data)[order]


def extract(
    image: np.ndarray, mask: np.ndarray | None, parameters: Parameters, threads: int
) -> FeatureArrays:
    """Return the features, from the driver and the simulated core."""
    # Two sizes of core serve every image, so that few simulators are ever built.
    fits = image.shape[1] <= OrbCore.max_width and image.shape[0] <= OrbCore.max_height
    core = OrbCore() if fits else OrbCore(max_width=MAX_SIDE, max_height=MAX_SIDE)
    core.check_size(image.shape)
    return Driver(Simulator(core), parameters).arrays(image, mask)
