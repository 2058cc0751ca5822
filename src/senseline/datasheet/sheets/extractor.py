"""The sheet of ORB."""

from typing import Any

import numpy as np

from senseline import orb as api
from senseline import specimens
from senseline.datasheet.document import Code, Table
from senseline.datasheet.draw.flowcharts import picture
from senseline.datasheet.extract.functions import Call
from senseline.datasheet.sheet import Module, Sheet, worked
from senseline.datasheet.sheets import stages
from senseline.orb.common import levels as plan
from senseline.orb.reference import (
    blur,
    cells,
    corners,
    descriptor,
    matching,
    orientation,
    pipeline,
    pyramid,
    quadtree,
)
from senseline.pictures import orb as pictures
from senseline.pictures import patches

_TURN = 25  # The second image is turned by this many degrees.
_TESTS_SHOWN = 32


def _interfaces(image: np.ndarray, made: Call) -> tuple[list[Module], Module]:
    """Return the modules of the extractor and of matching, and that of the search behind matching."""
    used, other = Call(made.result, image), specimens.turned(image, _TURN)
    features, others = used.result, made.result(other)
    levels = [
        (str(octave), f"{level.width}x{level.height}", f"{level.scale:.4g}", str(level.quota), str(found))
        for octave, level in enumerate(plan.levels(features.parameters, image.shape))
        for found in [np.count_nonzero(features.octave == octave)]
    ]
    extractor = worked(
        (made, used),
        picture(
            "features",
            pictures.features(image, features, "Level by level", 7),
            f"The features of {specimens.CREDIT}.",
        ),
        Table(("Level", "Size", "Scale", "Quota", "Features"), levels),
    )
    matched = Call(api.match, features.descriptors, others.descriptors, backend="reference")
    ends = np.hstack([features.xy[matched.result.pairs[:, 0]], others.xy[matched.result.pairs[:, 1]]])
    figure = pictures.matches(image, other, ends, f"Turned by {_TURN}°", 9)
    match = worked(matched, picture("matches", figure, "Colour follows x in the first image."))

    usual = api.Extractor(backend="reference")
    sets = [each.descriptors if len(each) else usual(image).descriptors for each in (features, others)]
    searched = Call(matching.nearest, *sets, 1)
    index, least, second, back = searched.result
    found = f"Row 0 is nearest to row {index[0]}, at {least[0]} bits, and the runner-up is at {second[0]}."
    return [extractor, match], worked(
        searched, f"{found} The nearest to row {index[0]} is row {back[index[0]]}."
    )


def _choosing(image: np.ndarray, parameters: api.Parameters) -> list[Module]:
    """Return the modules of the stages that lead from a level to its keypoints."""
    level = plan.levels(parameters, image.shape)[0]
    width, height = (round(side / parameters.scale_factor) for side in image.shape[::-1])
    resized = Call(pyramid.resize, image, width, height)
    columns, weights = plan.resize_taps(level.width, width)
    found = Call(cells.candidates, image, level, parameters.threshold, parameters.min_threshold)
    chosen = Call(quadtree.distribute, found.result, level, False)
    weak = np.count_nonzero(found.result[:, 2] < parameters.threshold)
    return [
        worked(
            resized,
            f"Column 1 of the second level blends columns {columns[1, 0]} and {columns[1, 1]} of the first, "
            f"with weights of {weights[1, 0]} and {weights[1, 1]}. Its top pixel comes to "
            f"{resized.result[0, 1]}.",
        ),
        *stages.scoring(image, 9, 7, *stages.ring(image, 9, 7)),
        worked(
            found,
            f"The first level has cells of {level.cell[0]}x{level.cell[1]}, which give {len(found.result):,} "
            f"candidates. {weak:,} of those are from cells that fell back on the lower threshold.",
        ),
        worked(
            chosen,
            picture(
                "quadtree",
                pictures.thinning(image, found.result, chosen.result),
                f"The first level, whose quota is {level.quota:,}.",
            ),
        ),
    ]


def _describing(image: np.ndarray) -> list[Module]:
    """Return the modules of the stages that lead from one keypoint to its descriptor."""
    x, y = stages.best_corner(corners.scores(image))
    moments, blurred = Call(orientation.moments, image, np.array([[x, y]])), Call(blur.blur, image)
    angles = Call(orientation.angles, moments.result)
    described = Call(descriptor.describe, blurred.result, moments.arguments["xy"], angles.result)
    [[m10, m01]], [angle], [bytes_] = moments.result, angles.result, described.result
    figure = patches.tests(
        blurred.result, x, y, angle, np.unpackbits(bytes_, bitorder="little")[:_TESTS_SHOWN]
    )
    exact = np.degrees(np.arctan2(m01, m10)) % 360
    return [
        worked(moments, *stages.disc(image, x, y)),
        worked(
            angles, f"m10 = {m10:,} and m01 = {m01:,} give {angle:.4f}°. The exact angle is {exact:.4f}°."
        ),
        worked(blurred, f"The corner at ({x}, {y}) goes from {image[y, x]} to {blurred.result[y, x]}."),
        worked(
            described,
            picture("tests", figure, "A dot marks each test's first sample."),
            "All 32 bytes, in hexadecimal:",
            Code(bytes_.tobytes().hex(" ")),
        ),
    ]


def orb(**parameters: Any) -> Sheet:
    image, made = stages.photograph(), Call(api.Extractor, **parameters, backend="reference")
    interfaces, nearest = _interfaces(image, made)
    modules = [*_choosing(image, made.result.parameters), *_describing(image), nearest]
    return Sheet("ORB feature extractor", pipeline, interfaces, modules)
