"""The ORB kernels on an NVIDIA GPU. Results are in the same memory as the input: the host's or the GPU's."""

from typing import TYPE_CHECKING

from senseline.orb.cuda.corners import fast
from senseline.orb.cuda.matching import nearest, nearest_in_pairs
from senseline.orb.cuda.orientation import moments
from senseline.orb.cuda.pipeline import extract, extract_stack

__all__ = ["extract", "extract_stack", "fast", "moments", "nearest", "nearest_in_pairs"]

if TYPE_CHECKING:  # This has mypy hold the package to its protocols.
    from senseline.orb import cuda, interface

    _detection: interface.Detection = cuda
    _extraction: interface.Extraction = cuda
    _stack_extraction: interface.StackExtraction = cuda
    _matching: interface.Matching = cuda
    _batch_matching: interface.BatchMatching = cuda
