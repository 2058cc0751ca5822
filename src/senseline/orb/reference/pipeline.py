"""The extractor's stages, in order."""

import numpy as np

from senseline.orb import plan
from senseline.orb.arrays import join, lapping_last
from senseline.orb.parameters import Parameters
from senseline.orb.reference.blur import blur
from senseline.orb.reference.cells import allowed, candidates
from senseline.orb.reference.descriptor import describe
from senseline.orb.reference.orientation import angles, moments
from senseline.orb.reference.pyramid import resize
from senseline.orb.reference.quadtree import distribute


def extract(
    image: np.ndarray, mask: np.ndarray | None, parameters: Parameters, threads: int
) -> list[np.ndarray]:
    """The six arrays of `Features`."""
    parts = []
    for octave, level in enumerate(plan.levels(parameters, image.shape)):
        if octave:
            image = resize(image, level.width, level.height)
        found = candidates(image, level, parameters.threshold, parameters.min_threshold)
        points = found if mask is None else allowed(found, level, mask)
        points = distribute(points, level, masked=len(points) < len(found))
        xy, score = points[:, :2], points[:, 2]
        angle = angles(moments(image, xy))
        parts.append(
            [
                xy.astype(np.float32) * level.scale,
                angle,
                score.astype(np.float32),
                np.full(len(xy), level.keypoint_size, np.float32),
                np.full(len(xy), octave, np.int32),
                describe(blur(image), xy, angle),
            ]
        )
    return lapping_last(join(parts), *parameters.lapping_area)
