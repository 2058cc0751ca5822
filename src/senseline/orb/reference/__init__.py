"""The ORB kernels in plain NumPy, on one thread: the specification that the other back ends agree with."""

from typing import TYPE_CHECKING

from senseline.orb.reference.bags import make_bag, score_bags
from senseline.orb.reference.cells import candidates
from senseline.orb.reference.corners import fast
from senseline.orb.reference.matching import nearest
from senseline.orb.reference.nearby import nearby
from senseline.orb.reference.orientation import moments
from senseline.orb.reference.pipeline import build_pyramid, extract, orient_and_describe
from senseline.orb.reference.pose import refine_pose
from senseline.orb.reference.pyramid import resize
from senseline.orb.reference.stereo import extract_stereo
from senseline.orb.reference.words import arrange, descend, link, parse_nodes

__all__ = [
    "arrange",
    "build_pyramid",
    "candidates",
    "descend",
    "extract",
    "extract_stereo",
    "fast",
    "link",
    "make_bag",
    "moments",
    "nearby",
    "nearest",
    "orient_and_describe",
    "parse_nodes",
    "refine_pose",
    "resize",
    "score_bags",
]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.orb import interface, reference

    _backend: interface.AllKernels = reference
