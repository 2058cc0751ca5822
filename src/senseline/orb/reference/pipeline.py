"""ORB-SLAM3's features: corners spread evenly over an image, each described by 256 bits.

A camera that moves sees the same corner nearer or further, and turned. So corners are sought at several
scales, each is given the direction of its patch's brightness, and its descriptor is taken in that
direction. Descriptors of one corner in two images then differ in few bits.

Steps
-----
1. Take the next level: the first is the image, and each other is the one before, shrunk.
2. Find candidates: FAST corners, cell by cell, less any that the mask forbids.
3. Thin them: a quadtree keeps the level's quota, the best of each neighbourhood.
4. Orient them: each angle comes from the moments of a disc.
5. Describe them: 256 pairs of pixels are compared on the blurred level.
6. Last level? If not, go to step 1.
7. Join the levels: positions are scaled to the image, and the lapping area goes last.
"""

import numpy as np

from senseline.orb.common import levels as plan
from senseline.orb.common.arrays import FeatureArrays, join, lapping_last, of_level
from senseline.orb.common.parameters import Parameters
from senseline.orb.reference.blur import blur
from senseline.orb.reference.cells import allowed, candidates
from senseline.orb.reference.descriptor import describe
from senseline.orb.reference.orientation import angles, moments
from senseline.orb.reference.pyramid import resize
from senseline.orb.reference.quadtree import distribute


def build_pyramid(image: np.ndarray, parameters: Parameters) -> list[np.ndarray]:
    """Return the levels: the image, and then each level shrunk into the next."""
    pyramid: list[np.ndarray] = []
    for level in plan.levels(parameters, image.shape):
        pyramid.append(resize(pyramid[-1], level.width, level.height) if pyramid else image.copy())
    return pyramid


def orient_and_describe(image: np.ndarray, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the angles and the descriptors of a level's keypoints."""
    angle = angles(moments(image, xy))
    return angle, describe(blur(image), xy, angle)


def extract(
    image: np.ndarray, mask: np.ndarray | None, parameters: Parameters, threads: int
) -> FeatureArrays:
    """Return the features of one image."""
    parts = []
    levels = zip(plan.levels(parameters, image.shape), build_pyramid(image, parameters), strict=True)
    for octave, (level, image) in enumerate(levels):
        found = candidates(image, level, parameters.threshold, parameters.min_threshold)
        points = found if mask is None else allowed(found, level, mask)
        points = distribute(points, level, masked=len(points) < len(found))
        parts.append(of_level(level, octave, points, *orient_and_describe(image, points[:, :2])))
    return lapping_last(join(parts), *parameters.lapping_area)
