"""The ORB kernels in explicit vectors, on threads."""

from typing import TYPE_CHECKING

from senseline.orb.cpu.bags import make_bag, score_bags
from senseline.orb.cpu.corners import fast
from senseline.orb.cpu.hosting import host_frame
from senseline.orb.cpu.linking import link
from senseline.orb.cpu.matching import nearest
from senseline.orb.cpu.nearby import nearby
from senseline.orb.cpu.nodes import parse_nodes
from senseline.orb.cpu.orientation import moments
from senseline.orb.cpu.pipeline import build_pyramid, extract
from senseline.orb.cpu.pose import refine_pose
from senseline.orb.cpu.stereo import extract_stereo
from senseline.orb.cpu.words import arrange, descend

__all__ = [
    "arrange",
    "build_pyramid",
    "descend",
    "extract",
    "extract_stereo",
    "fast",
    "host_frame",
    "link",
    "make_bag",
    "moments",
    "nearby",
    "nearest",
    "parse_nodes",
    "refine_pose",
    "score_bags",
]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.orb import cpu, interface

    _backend: interface.AllKernels = cpu
