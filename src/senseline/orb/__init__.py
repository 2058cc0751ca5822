"""ORB-SLAM3's feature front end: FAST corners, patch moments, the extractor, and matching."""

from senseline.orb.corners import Corners, fast, moments
from senseline.orb.destination import Destination
from senseline.orb.extractor import Extractor, extract
from senseline.orb.features import Features
from senseline.orb.files import Frame, extract_files
from senseline.orb.matching import Matches, match
from senseline.orb.parameters import Parameters

__all__ = [
    "Corners",
    "Destination",
    "Extractor",
    "Features",
    "Frame",
    "Matches",
    "Parameters",
    "extract",
    "extract_files",
    "fast",
    "match",
    "moments",
]
